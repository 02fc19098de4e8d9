import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import stats

from configs.errors import InputError
from deepsplit import BranchCrossentropy, BranchMSE, BranchNLL, build_den
from models.divergent.convolution import PatchConv2D, RandomWarp
from models.divergent.cost import multiply_adds, parameters
from models.divergent.diversity import HashedDropout, MemberViews

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("size", "stride", "padding"), [(4, 2, "same"), (3, 1, "same"), (3, 2, "valid"), (1, 3, "same")]
)
def test_patches_give_what_a_convolution_gives(size, stride, padding):
    layer = PatchConv2D(3, size, stride, padding, activation="tanh", bias_initializer="ones")
    images = RNG.normal(size=(2, 7, 8, 2)).astype("float32")
    np.testing.assert_allclose(layer(images, training=True), layer(images), atol=1e-5)


def test_dropout_is_independent_across_units_and_calls():
    layer, ones = HashedDropout(0.25, seed=1), np.ones((500, 200), "float32")
    first, second = (np.asarray(layer(ones, training=True)) for _ in range(2))
    assert np.mean(first == 0) == pytest.approx(0.25, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.01)
    for other in (second, np.roll(first, 1, 0), np.roll(first, 1, 1)):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.015
    np.testing.assert_array_equal(layer(ones), ones)


def test_views_are_spread_evenly():
    seen = MemberViews(0.5, 3)(np.arange(6.0)[None])
    np.testing.assert_array_equal(seen[:, 0], [[0, 1, 2], [2, 3, 4], [4, 5, 0]])


def test_warps_move_each_image_and_mix_none():
    images = (
        RNG.random((21, 9, 8, 2), "float32")
        + 10 * np.arange(21, dtype="float32")[:, None, None, None]
    )
    np.testing.assert_allclose(RandomWarp(0, 0, 0)(images, training=True), images, atol=0.003)
    warp = RandomWarp(0.1, 0.1, 0.02, seed=0)
    change = np.abs(warp(images, training=True) - images).max(axis=(1, 2, 3))
    assert (change > 0.1).all() and (change < 1).all()
    np.testing.assert_array_equal(warp(images), images)


def test_under_the_paper_preset_branches_learn_in_turn():
    network = build_den((4,), 3, 3, preset="paper", seed=0)
    kernels = [network.get_layer(name).kernel for name in ("branch_0", "trunk_0")]
    for turn in (0, 1, 2, 0):
        with tf.GradientTape() as tape:
            loss = BranchCrossentropy()(
                np.zeros(8), network(RNG.normal(size=(8, 4)), training=True)
            )
        branches, trunk = tape.gradient(loss, kernels)
        assert np.flatnonzero(np.any(branches, axis=(1, 2))).tolist() == [turn]
        assert np.any(trunk)


def test_losses_score_each_branch():
    outputs, y = RNG.uniform(0.5, 2, (6, 3, 2)), RNG.integers(2, size=(6, 1))
    nll = -stats.norm.logpdf(y, outputs[..., 0], outputs[..., 1]).mean()
    entropy = keras.losses.sparse_categorical_crossentropy(np.tile(y, 3), outputs, from_logits=True)
    assert float(BranchNLL()(y, outputs)) == pytest.approx(nll, rel=1e-5)
    assert float(BranchMSE()(y, outputs)) == pytest.approx(
        np.mean((y - outputs[..., 0]) ** 2), rel=1e-5
    )
    assert float(BranchCrossentropy()(y, outputs)) == pytest.approx(np.mean(entropy), rel=1e-5)


@pytest.mark.parametrize(("n_classes", "loss"), [(2, BranchCrossentropy), (None, BranchNLL)])
def test_plain_keras_trains_saves_and_loads(n_classes, loss, tmp_path):
    x = RNG.normal(size=(256, 8, 8)).astype("float32")
    y = (x[:, :4].mean(axis=(1, 2)) > 0).astype("float32")
    trunk = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(16, "tanh")])
    network = build_den((8, 8), n_classes, 3, trunk=trunk, seed=0)
    network.compile(keras.optimizers.Adam(0.01), loss())
    losses = network.fit(x, y, epochs=8, verbose=0).history["loss"]
    assert losses[-1] < 0.7 * losses[0]
    network.save(tmp_path / "den.keras")
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "den.keras")(x), network(x))


def test_costs_by_hand():
    shape = {"filters": [2], "trunk_units": [10], "branch_units": [4], "masking": 0.5}
    network = build_den((8, 8), 3, 5, trunk="conv", settings={"network": shape})
    assert multiply_adds(network) == 16 * 16 * 2 + 32 * 10 + 5 * (5 * 4 + 4 * 3)
    assert parameters(network) == 17 * 2 + 33 * 10 + 5 * (6 * 4 + 5 * 3)


def test_the_default_needs_under_a_quarter_of_five_networks():
    den, one = (multiply_adds(build_den((28, 28), 10, members)) for members in (5, 1))
    assert 4 * den < 5 * one


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"input_shape": 4}, "input_shape is 4"),
        ({"n_classes": 1}, "n_classes must"),
        ({"n_members": 0}, "n_members must"),
        ({"trunk": "resnet"}, "trunk must be"),
        ({"trunk": "conv"}, "needs images"),
        ({"trunk": keras.Sequential([keras.Input((9,)), keras.layers.Dense(2)])}, "does not take"),
        ({"settings": {"network": {"trunk_unit": [3]}}}, "Did you mean 'trunk_units'"),
        ({"settings": {"network": {"warp": {"shif": 0.1}}}}, "shif"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        build_den(**{"input_shape": (4,)} | arguments)
