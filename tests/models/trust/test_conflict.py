import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import kstest, multivariate_t
from sklearn.metrics import roc_auc_score

from features.schema import Schema
from models.trust.conflict import MOST_COLUMNS, Conflict, fit_conflict
from models.trust.mixture import FREEDOM, conditional_log_density, fit_mixtures

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def draw(rows, seed):
    """`bowl` has no linear relation to anything, and `load` depends on a category alone."""
    rng = np.random.default_rng(seed)
    x, noise = rng.uniform(-2, 2, rows), 0.1 * rng.normal(size=(3, rows))
    large = rng.random(rows) < 0.4
    columns = {"x": x, "twin": x + noise[0], "bowl": x**2 + noise[1], "load": large + noise[2]}
    return pd.DataFrame(columns).assign(size=np.where(large, "large", "small"))


def fitted(frame, **options):
    schema = Schema.infer(frame, "each")
    conflict, held_out = fit_conflict(schema.sources, schema.encode(frame), **options)
    return conflict, held_out, schema.encode


@pytest.fixture(scope="module")
def plant():
    return fitted(draw(1500, 0))


def test_conditional_density_is_scipys_with_and_without_gaps():
    rng = np.random.default_rng(0)
    values = draw(200, 0).drop(columns="size").to_numpy()
    mixtures = fit_mixtures(values, [3], rng)
    rows = values[:6] + 0.3 * rng.normal(size=(6, 4))
    rows[[1, 2, 3, 3, 4, 4], [0, 2, 0, 1, 1, 3]] = np.nan
    shapes = np.linalg.inv(mixtures.precisions.astype(float))
    log_weights = mixtures.log_weights + 0.5 * np.linalg.slogdet(shapes)[1]

    def log_density(row, at):
        parts = [
            multivariate_t(mean[at], shape[np.ix_(at, at)], FREEDOM).logpdf(row[at])
            for mean, shape in zip(mixtures.means, shapes, strict=True)
        ]
        return logsumexp(log_weights + parts)

    wanted = np.full(rows.shape, np.nan)
    for index, row in enumerate(rows):
        known = np.flatnonzero(~np.isnan(row))
        for cell in known:
            wanted[index, cell] = log_density(row, known) - log_density(row, known[known != cell])
    np.testing.assert_allclose(conditional_log_density(mixtures, rows), wanted, atol=2e-3)


def test_clean_rows_are_uniform_and_rarely_flagged(plant):
    conflict, held_out, encode = plant
    scores = conflict.score(encode(draw(3000, 1)))
    assert conflict.columns == ["x", "twin", "bowl", "load"]
    assert kstest(scores, "uniform").statistic.max() < 0.08
    assert kstest(held_out, "uniform").statistic.max() < 0.02
    assert np.mean(conflict.suspect_column(scores) != "") < 0.02


def test_a_swapped_cell_shows_where_no_linear_model_would_see_it(plant):
    conflict, _, encode = plant
    clean = draw(500, 2)
    both = pd.concat([clean, clean.assign(bowl=draw(500, 3).bowl)])
    assert roc_auc_score(np.repeat([0, 1], 500), conflict.score(encode(both))[:, 2]) > 0.88


def test_a_value_that_is_usual_in_another_category_is_named(plant):
    conflict, _, encode = plant
    stuck = draw(300, 2).query("size == 'small'").assign(load=1.0)
    assert np.mean(conflict.suspect_column(conflict.score(encode(stuck))) == "load") > 0.9


@pytest.mark.parametrize("shift", [8, 1e30])
def test_the_shifted_column_is_named_and_not_its_twin(plant, shift):
    conflict, _, encode = plant
    clean = draw(200, 2)
    scores = conflict.score(encode(clean.assign(twin=clean.twin + shift)))
    assert np.mean(conflict.suspect_column(scores) == "twin") > 0.98


def test_empty_cells_have_no_conflict_and_cause_none(plant):
    conflict, _, encode = plant
    rows = draw(1000, 4).assign(x=np.nan)
    rows.iloc[0] = np.nan
    scores = conflict.score(encode(rows))
    assert np.isnan(scores[:, 0]).all()
    assert np.isnan(scores[0]).all()
    assert np.mean(conflict.suspect_column(scores) != "") < 0.02


def test_repeated_training_rows_do_not_raise_the_false_alarms():
    conflict, _, encode = fitted(pd.concat([draw(300, 0)] * 4))
    assert np.mean(conflict.suspect_column(conflict.score(encode(draw(2000, 1)))) != "") < 0.03


def test_a_row_is_not_stored_though_it_has_copies():
    rows = np.random.default_rng(0).normal(size=(100, 4))
    means = fit_mixtures(np.tile(rows, (3, 1)), [50], np.random.default_rng(0)).means
    assert np.abs(means[:, None] - rows).max(axis=2).min() > 1e-3


def test_constant_and_empty_columns_and_saving(tmp_path):
    frame = draw(40, 0).assign(volts=5.0, dead=np.nan)
    schema = Schema.infer(frame, {"all": list(frame)})
    conflict, _ = fit_conflict(schema.sources, schema.encode(frame))
    np.savez(tmp_path / "conflict.npz", allow_pickle=False, **conflict.arrays)
    loaded = Conflict(dict(np.load(tmp_path / "conflict.npz")))
    new = schema.encode(frame.assign(volts=6.0))
    np.testing.assert_array_equal(loaded.score(new), conflict.score(new))
    assert set(loaded.suspect_column(loaded.score(new))) == {"volts"}


@pytest.mark.parametrize("shape", [(9, 2), (20, MOST_COLUMNS + 1)])
def test_too_few_rows_or_too_many_columns_give_no_columns(shape):
    X = {"x": np.random.default_rng(0).normal(size=shape)}
    schema = Schema.infer(X)
    conflict, held_out = fit_conflict(schema.sources, schema.encode(X))
    assert held_out.shape == conflict.score(schema.encode(X)).shape == (shape[0], 0)
    assert conflict.suspect_column(held_out).tolist() == [""] * shape[0]
