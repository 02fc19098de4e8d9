"""Each member of a member-axis layer against Keras's own layer with that member's weights."""

import keras
import numpy as np
import pytest

from deepsplit import build_deep_split, build_den
from models.arrays import ACTIVATIONS, activate
from models.formulas import softplus
from models.layers import MemberBatchNorm, MemberDense, MemberLSTM
from models.network import KerasNetwork, Network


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


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_are_kerass(name):
    values = np.array([-800, -3, -0.5, 0, 0.7, 4, 800])
    wanted = keras.activations.get(name)(values.astype("float32"))
    np.testing.assert_allclose(activate(name, values), wanted, atol=1e-6)


@pytest.mark.parametrize(
    "build",
    [
        lambda: build_deep_split({"b": (5, 2), "a": (3,)}, 2, preset="paper"),
        lambda: build_deep_split(
            {"b": (2,), "a": (3,)}, 2, n_classes=3, settings={"network": {"bins": 4}}
        ),
        lambda: build_den((9, 8), 3, 2, trunk="conv"),
        lambda: build_den((6,), None, 2, preset="paper"),
    ],
)
def test_numpy_repeats_a_keras_model_with_any_weights(build):
    model, rng = build(), np.random.default_rng(0)
    model.set_weights([rng.uniform(0, 0.1, w.shape) + w for w in model.get_weights()])
    inputs = keras.tree.map_structure(lambda x: normal(4, *x.shape[1:]), model.input)
    network = Network.of(model)
    assert not isinstance(network, KerasNetwork)
    for found in (network(inputs), network.keras(inputs)):
        np.testing.assert_allclose(found, model(inputs), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("layer", [keras.layers.LayerNormalization(), keras.layers.Dense(2, "elu")])
def test_a_layer_that_numpy_lacks_runs_through_keras(layer):
    model = keras.Model(inputs := keras.Input((3,)), layer(inputs))
    np.testing.assert_allclose(Network.of(model)(normal(5, 3)), model(normal(5, 3)), atol=1e-6)
