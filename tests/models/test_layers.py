"""Each member of a member-axis layer against Keras's own layer with that member's weights."""

import keras
import numpy as np
import pytest

from models.branches.sequence import MemberLSTM
from models.formulas import softplus
from models.layers import MemberBatchNorm, MemberDense


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


@pytest.mark.parametrize(
    ("ours", "theirs", "shape"),
    [
        (lambda: MemberDense(4, 3, "silu"), lambda: keras.layers.Dense(4, "silu"), (6, 5)),
        (lambda: MemberLSTM(4, 3), lambda: keras.layers.LSTM(4), (6, 7, 2)),
        (lambda: MemberLSTM(4, 3), lambda: keras.layers.LSTM(4), (1, 7, 2)),
    ],
)
def test_members_equal_plain_layers(ours, theirs, shape):
    inputs, layer, plain = normal(*shape), ours(), theirs()
    layer(inputs), plain(inputs)
    layer.bias.assign(normal(*layer.bias.shape))
    outputs = layer(inputs)
    for member in range(3):
        *kernels, bias = (weights[member] for weights in layer.get_weights())
        plain.set_weights([*kernels, bias[0]])
        np.testing.assert_allclose(outputs[member], plain(inputs), atol=1e-5)
    assert not np.allclose(outputs[0], outputs[1])


def test_batch_norm_keeps_members_apart():
    inputs = normal(3, 20, 4) * np.array([1, 10, 100], "float32")[:, None, None]
    outputs = MemberBatchNorm()(inputs, training=True)
    for member in range(3):
        plain = keras.layers.BatchNormalization()(inputs[member], training=True)
        np.testing.assert_allclose(outputs[member], plain, atol=1e-4)


def test_softplus_is_finite_far_out():
    values = np.array([-30, -1, 0, 2, 1e6], "float32")
    np.testing.assert_allclose(softplus(values), np.logaddexp(0, values), rtol=1e-5)
