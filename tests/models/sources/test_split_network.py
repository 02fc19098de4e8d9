import keras
import numpy as np
import pytest
from scipy import stats

from configs.settings import load_settings
from deepsplit import InputError, SplitNLL, as_distribution, build_deep_split
from models.folds import Seeds
from models.heads.classes.head import Classes
from models.heads.numbers.head import Numbers
from models.layers import Builder
from models.networks.source_layers import SourceDropout
from models.networks.split import build_network, build_stacked, taking_sources

pytestmark = pytest.mark.slow

SHAPES = {"turn taking": (6, 3), "gate": (4,), "acoustic": (4,)}


def inputs(rows, seed=0):
    rng = np.random.default_rng(seed)
    return {name: rng.normal(size=(rows, *shape)).astype("f") for name, shape in SHAPES.items()}


@pytest.fixture(scope="module", params=["default", "paper"])
def network(request):
    return build_deep_split(SHAPES, n_members=2, preset=request.param, seed=0)


def test_the_loss_is_the_papers_diagonal_gaussian(network):
    outputs, y = np.asarray(network(inputs(5))), np.linspace(-1, 1, 5, dtype="f")
    densities = stats.norm.logpdf(y[:, None, None], outputs[..., :1], outputs[..., 2:])
    assert float(SplitNLL()(y, outputs)) == pytest.approx(-densities.sum(axis=2).mean(), rel=1e-5)
    distribution = as_distribution(outputs)
    assert type(distribution).__name__ == "MultivariateNormalDiag"
    assert (distribution.batch_shape, distribution.event_shape) == ((5, 2), (3,))


def test_a_sources_sigma_sees_its_own_branch_only(network):
    first = inputs(5)
    changed = np.asarray(network(first) != network(first | {"gate": inputs(5, 1)["gate"]}))
    assert changed.any(axis=(0, 1)).tolist() == [True, True, False, True, False]


def test_plain_keras_fits_saves_and_loads(tmp_path):
    network, X = build_deep_split(SHAPES, n_members=2, seed=0), inputs(256)
    y = X["gate"][:, 0] + X["acoustic"][:, 1]
    network.compile(optimizer=keras.optimizers.Adam(0.02), loss=SplitNLL())
    network.fit(X, y, epochs=12, verbose=0)
    outputs = np.asarray(network(X))
    assert np.std(outputs[..., 0].mean(axis=1) - y) < 0.4
    network.save(tmp_path / "network.keras")
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "network.keras")(X), outputs)


def test_source_dropout_keeps_its_rate_and_never_drops_everything():
    present = np.ones((4000, 3), "float32")
    present[:500, 1:] = 0
    layer = SourceDropout(0.3, n_members=2, seed=0)
    usable = np.asarray(layer(present, training=True))
    assert usable.sum(axis=2).min() == 1
    assert (usable <= present).all()
    assert np.mean(usable[:, 500:].min(axis=2) == 0) == pytest.approx(0.3, abs=0.03)
    np.testing.assert_array_equal(layer(present)[0], present)


@pytest.mark.parametrize("shapes", [{}, {"a": 3}, {"a": (2, 2, 2)}, {"a/b": (2,)}])
def test_bad_shapes_are_refused(shapes):
    with pytest.raises(InputError):
        build_deep_split(shapes)


@pytest.mark.parametrize(
    ("head", "own"), [(Numbers(), "sigma"), (Classes(np.arange(3)), "own_logits")]
)
def test_stacked_sources_answer_as_separate_branches_with_the_same_weights(head, own):
    rng, shapes = np.random.default_rng(0), {"a": (1,), "b": (4,), "c": (3,)}
    sizes = {"network": {"branch_units": [6], "source_dropout": 0.1, "bins": 0}}
    build = Builder(2, load_settings("default", "usual", sizes).network, Seeds(0))
    apart = build_network(shapes, build, head)
    stacked = build_stacked({"stacked": (3, 4), "present": (3,)}, build, head, "split", 0)
    stacked.set_weights([rng.normal(size=w.shape) for w in stacked.get_weights()])
    for layer in (layer for layer in apart.layers if layer.weights):
        source, _, rest = layer.name.partition("_")
        if source in shapes:
            kernel, bias = stacked.get_layer(f"sources_{rest}").get_weights()
            at = list(shapes).index(source)
            layer.set_weights([kernel[:, at, : layer.kernel.shape[1]], bias[:, :, at]])
        else:
            layer.set_weights(stacked.get_layer(layer.name).get_weights())
    assert apart.get_layer(f"b_{own}").weights
    X = {name: rng.normal(size=(9, *shape)).astype("float32") for name, shape in shapes.items()}
    X["b"][:3] = X["c"][5, 0] = np.nan
    np.testing.assert_allclose(taking_sources(stacked, shapes)(X), apart(X), rtol=1e-4, atol=1e-4)
