import json
import shutil

import numpy as np
import pandas as pd
import pytest

from deepsplit import InputError, load

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def saved(fitted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "model"
    fitted.save(folder)
    return folder


@pytest.fixture
def copy(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "copy")


def edit(folder, **changes):
    file = folder / "estimator.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_a_run_folder_gives_the_same_model(fitted, saved, draw, monkeypatch):
    monkeypatch.setattr("pickle.load", None)
    monkeypatch.setattr("pickle.loads", None)
    restored, (X, y) = load(saved.parent), draw(30, seed=7)
    before, after = fitted.predict_dist(X), restored.predict_dist(X)
    pd.testing.assert_frame_equal(after.to_frame(), before.to_frame())
    pd.testing.assert_frame_equal(after.conflict, before.conflict)
    pd.testing.assert_frame_equal(restored.history_, fitted.history_)
    assert after.logpdf(y).tolist() == before.logpdf(y).tolist()
    assert restored.get_params() == fitted.get_params()


@pytest.mark.parametrize("name", ["estimator.json", "network.json", "arrays.npz"])
def test_a_truncated_or_lost_file_is_named(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:100])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        load(copy)
    (copy / name).unlink()
    with pytest.raises(InputError, match=name):
        load(copy)


def test_a_newer_format_asks_for_an_upgrade(copy):
    edit(copy, format_version=99, sha256=None)
    with pytest.raises(InputError, match=r"version 99.*Upgrade"):
        load(copy)


@pytest.mark.parametrize(("old", "new"), [('"centre": ', '"centre": 1'), ('"schema"', '"scheme"')])
def test_an_edited_description_is_refused_and_a_reformatted_one_is_not(copy, old, new):
    file = copy / "estimator.json"
    file.write_text(
        json.dumps(json.loads(file.read_text()), indent=4, sort_keys=True), newline="\r\n"
    )
    load(copy)
    file.write_text(file.read_text().replace(old + "-", old).replace(old, new))
    with pytest.raises(InputError, match=r"estimator\.json is damaged"):
        load(copy)


def test_a_truncated_keras_file_is_called_that(fitted, tmp_path):
    fitted.network_.save(file := tmp_path / "network.keras")
    file.write_bytes(file.read_bytes()[:1000])
    with pytest.raises(InputError, match="cut short"):
        load(file)


def test_a_file_can_name_only_an_estimator(copy):
    edit(copy, estimator="REGRESSORS", checksum=None)
    with pytest.raises(InputError, match="no estimator 'REGRESSORS'"):
        load(copy)


def test_no_training_row_name_or_id_is_saved(quick, draw, tmp_path):
    X, y = draw(120, seed=0)
    X.index = names = [f"Wrenna Oakhollow {row}" for row in range(120)]
    quick().fit(X, y, groups=[name[:-1] for name in names]).save(tmp_path / "model")
    with np.load(tmp_path / "model" / "arrays.npz") as stored:
        arrays = list(stored.values())
    texts = [file.read_text() for file in (tmp_path / "model").glob("*.json")]
    assert "Oakhollow" not in " ".join(
        [*texts, *(str(a.tolist()) for a in arrays if a.dtype.kind == "U")]
    )
    numbers = np.concatenate([a.ravel() for a in arrays if a.dtype.kind == "f"]).astype("float32")
    for rows in (X, (X - X.mean()) / X.std(ddof=0)):
        assert np.isin(rows.to_numpy("float32"), numbers).sum(axis=1).max() <= 2  # a column's ends


def test_saving_never_replaces_a_users_folder(fitted, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError):
        fitted.save(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.txt"]
