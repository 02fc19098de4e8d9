import numpy as np
import pytest

from configs.settings import load_settings
from deepsplit import DeepSplitRegressor
from models.branches.builder import Builder
from models.heads.classes.head import Classes
from models.heads.numbers.head import Numbers
from models.layers import Seeds
from models.networks.split import build_network, build_stacked, taking_sources
from models.trainer import program

RNG = np.random.default_rng(0)
SHAPES = {"a": (1,), "b": (4,), "c": (3,)}


@pytest.mark.parametrize(
    ("head", "own"), [(Numbers(), "sigma"), (Classes(np.arange(3)), "own_logits")]
)
def test_it_answers_as_separate_branches_with_the_same_weights(head, own):
    sizes = {"network": {"branch_units": [6], "hiding": 0.1, "ramps": 0}}
    build = Builder(2, load_settings("default", "table", sizes).network, Seeds(0))
    apart = build_network(SHAPES, build, head)
    stacked = build_stacked({"stacked": (3, 4), "present": (3,)}, build, head, "split", 0)
    stacked.set_weights([RNG.normal(size=w.shape) for w in stacked.get_weights()])
    for layer in (layer for layer in apart.layers if layer.weights):
        source, _, rest = layer.name.partition("_")
        if source in SHAPES:
            kernel, bias = stacked.get_layer(f"sources_{rest}").get_weights()
            at = list(SHAPES).index(source)
            layer.set_weights([kernel[:, at, : layer.kernel.shape[1]], bias[:, :, at]])
        else:
            layer.set_weights(stacked.get_layer(layer.name).get_weights())
    assert apart.get_layer(f"b_{own}").weights
    X = {name: RNG.normal(size=(9, *shape)).astype("float32") for name, shape in SHAPES.items()}
    X["b"][:3] = X["c"][5, 0] = np.nan
    np.testing.assert_allclose(taking_sources(stacked, SHAPES)(X), apart(X), rtol=1e-4, atol=1e-4)


def test_tables_that_divide_their_columns_differently_share_a_program():
    X, known = RNG.normal(size=(120, 7)), set(program._programs)
    for cut in (3, 4):
        sources = {"a": range(cut), "b": range(cut, 7)}
        DeepSplitRegressor(sources, 3, epochs=2, trust=False).fit(X, X[:, 0])
    assert len(set(program._programs) - known) == 1


def test_one_row_gets_the_same_answer_however_often_it_is_asked(fitted, draw):
    X = draw(1, 3)[0]
    forecasts = [fitted.predict_dist(X) for _ in range(6)]
    assert {fitted.predict(X)[0] for _ in range(6)} == {each.mean[0] for each in forecasts}
    assert len({(each.mean[0], each.sigma[0]) for each in forecasts}) == 1
