import re
from pathlib import Path

import numpy as np
import pytest

import deepsplit
import models.methods
from models.registry import estimators, find_methods

ROOT = Path(__file__).parents[2]


def test_every_estimator_is_public_and_listed_in_order():
    public = {name for name in deepsplit.__all__ if name.endswith(("Regressor", "Classifier"))}
    assert set(estimators()) == public
    assert list(find_methods()) == ["deep_split", "deep_ensemble", "anchored", "depc", "aepc"]
    assert list(find_methods("trunk", "classes")) == [
        "den",
        "deep_ensemble",
        "mc_dropout",
        "bootstrap",
    ]
    for info in find_methods().values():
        assert (info.estimator().method.name, info.estimator().method.kind) == (
            info.name,
            info.kind,
        )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::configs.errors.InputWarning")
def test_a_method_is_one_new_file(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
    (tmp_path / "subsample.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    monkeypatch.setattr(models.methods, "__path__", [*models.methods.__path__, str(tmp_path)])
    info = find_methods()["subsample"]
    assert (info.title, info.per_source_sigma) == ("Subsampled ensemble", True)
    assert info.description.endswith("70% of the rows.")
    X = np.random.default_rng(0).normal(size=(40, 2))
    model = info.estimator()(n_members=2, epochs=2).fit(X, X.sum(axis=1))
    model.save(tmp_path / "model")
    loaded = deepsplit.load(tmp_path / "model")
    assert type(loaded).__name__ == "SubsampleRegressor"
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
