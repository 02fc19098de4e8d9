import numpy as np
import pytest

from deepsplit import DeepSplitClassifier, InputError, load
from models.export import LiteModel

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def elsewhere(draw):
    """A site with another level, a flatter slope and more noise."""

    def rows(count, seed):
        X, y = draw(count, seed)
        return X, 4 + 0.7 * y + np.random.default_rng(seed + 1000).normal(0, 1, count)

    return rows


def coverage(model, X, y, without=()):
    lower, upper = model.predict_dist(X, without, conflict=False).interval()
    return np.mean((lower <= y) & (y <= upper))


def test_forty_rows_bring_the_coverage_back(fitted, elsewhere):
    X, y = elsewhere(500, 99)
    models = [fitted.recalibrated(*elsewhere(40, seed)) for seed in range(15)]
    for without in ((), "sensor"):
        assert 0.86 < np.mean([coverage(model, X, y, without) for model in models]) < 0.95
    found = {key: np.mean([m.site_correction_[key] for m in models]) for key in ("level", "slope")}
    assert found == pytest.approx({"level": 4, "slope": 0.7}, rel=0.08)
    assert coverage(fitted, X, y) < 0.2


def test_the_corrected_model_is_saved_exported_and_explained(fitted, elsewhere, tmp_path):
    X, y = elsewhere(40, 0)
    model = fitted.recalibrated(X, y)
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.site_correction_ == model.site_correction_
    assert loaded.fingerprint_ != fitted.fingerprint_
    found = LiteModel(loaded.export(tmp_path / "m.tflite").path).predict(loaded.raw_inputs(X))
    np.testing.assert_allclose(found["upper"], model.predict_dist(X).interval()[1], atol=1e-4)
    parts = loaded.explain(X)
    np.testing.assert_allclose(parts.sum(axis=1), model.predict(X), atol=1e-5)
    assert parts["base"].mean() == pytest.approx(4, abs=0.7)


def test_classes_get_the_new_sites_prevalence(quick, draw, elsewhere):
    X, y = draw(120, 0)
    model, (X, y) = quick(DeepSplitClassifier).fit(X, y > 0), elsewhere(1000, 1)
    before, after = model, model.recalibrated(X[:60], y[:60] > 5.5)
    misses = [
        abs(each.predict_proba(X)[:, 1].mean() - np.mean(y > 5.5)) for each in (before, after)
    ]
    assert misses[0] > 0.2 and misses[1] < 0.07
    sets = after.predict_dist(X).prediction_set().to_numpy()
    assert sets[np.arange(1000), 1 * (y > 5.5)].mean() > 0.84


@pytest.mark.parametrize(("rows", "groups"), [(19, None), (40, np.arange(40) % 9)])
def test_too_few_rows_or_people_are_refused(fitted, elsewhere, rows, groups):
    with pytest.raises(InputError, match=f"too few labelled rows to calibrate on: {rows}"):
        fitted.recalibrated(*elsewhere(rows, 0), groups)
