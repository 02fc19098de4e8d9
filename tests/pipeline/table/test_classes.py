"""Class targets in `tabular`, `predict` and `export`."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from configs.errors import InputError, InputWarning
from evaluation.dataset import Dataset
from evaluation.splits import cross_validation
from evaluation.task import Task
from pipeline._study.labels import check_target, read_target

LABELS = ["ALS", "None", "<b>Ü 2"]


@pytest.fixture(scope="module")
def table():
    """Ninety people, each recorded twice."""
    rng, person = np.random.default_rng(0), np.repeat(np.arange(90), 2)
    signal = 1.5 * np.eye(3)[person % 3] + rng.normal(size=(180, 3))
    table = pd.DataFrame(np.c_[signal, rng.normal(size=180)].round(4), columns=list("abcd"))
    return table.assign(
        who=[f"p{n}" for n in person],
        sex=np.where(person < 45, "f", "m"),
        label=np.array(LABELS)[person % 3],
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory, table, command):
    folder = tmp_path_factory.mktemp("classes")
    table.to_csv(folder / "people.csv", index=False)
    (folder / "sources.yaml").write_text("voice: [a, b]\nwords: [c]\nroom: [d]\n")
    flags = ("--data", folder / "people.csv", "--target", "label", "--group", "who")
    flags += ("--sources", folder / "sources.yaml", "--positive", "als", "--audit", "sex")
    return command("tabular", folder / "run", *flags, "--folds", 2, "--repeats", 2).folder


def read(path):
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


@pytest.mark.slow
def test_scores_are_scikit_learns_on_the_rows_written(trained):
    found = json.loads((trained / "metrics.json").read_text())
    for name, scores in (("predictions", found), ("participants", found["participants"])):
        rows = read(trained / f"{name}.csv")
        y, proba = rows["target"], rows[[f"p_{label}" for label in sorted(LABELS)]]
        sets = rows["set"].str.split(";")
        expected = {
            "n": len(rows) / 2,
            "accuracy": reference.accuracy_score(y, rows["predicted"]),
            "balanced_accuracy": reference.balanced_accuracy_score(y, rows["predicted"]),
            "auroc": reference.roc_auc_score(y, proba, multi_class="ovr"),
            "log_loss": reference.log_loss(y, proba),
            "coverage90": np.mean([label in own for label, own in zip(y, sets, strict=True)]),
            "set_size": sets.map(len).mean(),
        }
        assert {key: scores["test"][key] for key in expected} == pytest.approx(expected, abs=1e-4)
    assert found["participants"]["test"]["accuracy"] > found["test"]["accuracy"] > 0.65
    assert found["baselines"].keys() == {"commonest", "logistic"}
    assert found["comparisons"]["commonest"]["p_value"] < 0.001


@pytest.mark.slow
def test_folds_give_each_class_its_share_and_keep_people_whole(trained):
    rows = read(trained / "predictions.csv")
    assert (rows.groupby(["repeat", "participant"])["fold"].nunique() == 1).all()
    assert rows.groupby(["repeat", "fold", "target"]).size().between(28, 32).all()
    assert (read(trained / "participants.csv")["recordings"] == 2).all()


@pytest.mark.slow
def test_the_cases_are_the_positive_class(trained):
    rows, found = (
        read(trained / "predictions.csv"),
        json.loads((trained / "metrics.json").read_text()),
    )
    screen = found["screening"]["diagnosis"]
    assert screen["cases"] == 60
    assert screen["sensitivity"] == pytest.approx(rows["flagged"][rows["target"] == "ALS"].mean())
    assert "<b>Ü" not in (trained / "report.html").read_text()


@pytest.mark.slow
def test_contributions_add_up_to_the_chance_of_a_case(trained):
    rows = read(trained / "predictions.csv")
    parts = rows.filter(like="contribution_")
    np.testing.assert_allclose(rows["base"] + parts.sum(axis=1), rows["p_ALS"], atol=1e-4)
    assert parts.abs().mean().idxmax() == "contribution_voice"


@pytest.mark.slow
def test_predict_takes_a_class_model(trained, table, tmp_path, capsys, command):
    new = table[:30].assign(who=lambda rows: "new " + rows["who"])
    new.loc[:1, "label"] = "MCI"
    new.loc[2, list("abcd")] = np.nan
    flags = ("--model", trained, "--data", tmp_path / "new.csv")
    new.to_csv(tmp_path / "new.csv", index=False)
    first = command("predict", tmp_path / "a", *flags)
    assert "but not 'MCI'" in capsys.readouterr().err
    assert (first.metrics["test"]["n"], first.metrics["positive"]) == (27, "ALS")
    new.drop(columns="label").to_csv(tmp_path / "new.csv", index=False)
    second = command("predict", tmp_path / "b", *flags)
    pd.testing.assert_frame_equal(first.rows.drop(columns="target"), second.rows)


@pytest.mark.slow
def test_export_is_checked_on_the_runs_own_rows(trained, tmp_path, command):
    found = command("export", tmp_path / "lite", "--model", trained).metrics
    assert found["max_error"] < 1e-4 and found["real_rows"] > 0


def test_a_rare_class_is_in_every_fold():
    rows = Dataset(None, np.arange(100), ["rare"] * 5 + ["usual"] * 95)
    assert [np.sum(held < 5) for _, held in cross_validation(rows, 5, seed=3)] == [1] * 5


def test_labels_are_spelt_as_given_and_numbers_stay_numbers():
    def target(cells, as_classes=False):
        return read_target(pd.Series(cells, name="y"), as_classes, "y").tolist()

    assert target([" ALS", "None", "", "n/a"]) == ["ALS", "None", None, None]
    assert target(["01", "2"], as_classes=True) == ["01", "2"]
    assert target(["Zoe\u0308", "Zo\u00eb"]) == ["Zoë", "Zoë"]
    assert target(["01", "2"]) == [1, 2]
    assert target([1.0, np.nan, 0.0], as_classes=True) == ["1", None, "0"]
    with pytest.raises(InputError, match="row 2: 'refused' is not a number"):
        target(["21", "30", "refused"])
    with pytest.raises(InputError, match="only by case or spaces: 'mild AD', 'mildAD'"):
        target(["mild AD", "mildAD", "control"])


def rows_of(labels, people=None):
    return Dataset(None, np.arange(len(labels)), list(labels), people, participants=people)


@pytest.mark.parametrize(
    ("train", "test", "folds", "message"),
    [
        (rows_of("aaaa"), "", 0, "only one class in training: 'a'"),
        (rows_of("aaaaabbb"), "", 5, r"rows of 'b' \(3\): 5 folds need 5"),
        (rows_of("aabb", list("pqrr")), "", 2, r"groups of 'b' \(1\)"),
        (rows_of("aabb"), "ac", 0, "label 'c' only in the test rows"),
        (rows_of("aaabbb", list("pqrrst")), "", 0, "more than one dx: 'r'. The first has 'a', 'b'"),
    ],
)
def test_labels_that_no_study_could_use_are_named(train, test, folds, message):
    with pytest.raises(InputError, match=message):
        check_target(Task("dx", head="classes", folds=folds), train, rows_of(test), True)


def test_a_few_whole_numbers_get_a_hint():
    with pytest.warns(InputWarning, match="only the values 0, 1, 2. .* add --classes"):
        check_target(Task(), rows_of([0.0, 1, 2, 2]), rows_of([]))
