"""Class targets in `tabular`, `predict` and `export`."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

from configs.errors import InputError, InputWarning
from evaluation.baselines import baselines
from evaluation.dataset import Dataset, Split
from evaluation.linear import linear_forecast
from evaluation.splits import cross_validation
from evaluation.task import Task
from pipeline._cli import main
from pipeline._options import StudyOptions
from pipeline._study.cases import new_rule
from pipeline._study.labels import check_target, read_target

LABELS = ["ALS", "None", "<b>Ü 2"]
QUICK = ("--epochs", 40, "--members", 2, "--jobs", 1, "--no-latency")


def run(command, *flags):
    return main([command, "--quiet", *map(str, flags)])


def read(path):
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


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
def trained(tmp_path_factory, table):
    folder = tmp_path_factory.mktemp("classes")
    table.to_csv(folder / "people.csv", index=False)
    (folder / "sources.yaml").write_text("voice: [a, b]\nwords: [c]\nroom: [d]\n")
    flags = (
        "--data",
        folder / "people.csv",
        "--target",
        "label",
        "--group",
        "who",
        "--audit",
        "sex",
    )
    flags += ("--sources", folder / "sources.yaml", "--positive", "als", "--prevalence", 0.01)
    assert (
        run("tabular", *flags, "--folds", 2, "--repeats", 2, *QUICK, "--out", folder / "run") == 0
    )
    return folder / "run"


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
    assert found["baselines"].keys() == {"commonest", "logistic", "deep_ensemble"}
    assert found["comparisons"]["commonest"]["p_value"] < 0.001


def test_folds_give_each_class_its_share_and_keep_people_whole(trained):
    rows = read(trained / "predictions.csv")
    assert (rows.groupby(["repeat", "participant"])["fold"].nunique() == 1).all()
    assert rows.groupby(["repeat", "fold", "target"]).size().between(28, 32).all()
    assert (read(trained / "participants.csv")["recordings"] == 2).all()


def test_the_cases_are_the_positive_class(trained):
    rows, page = read(trained / "predictions.csv"), (trained / "report.html").read_text()
    found = json.loads((trained / "metrics.json").read_text())["screening"]["diagnosis"]
    is_case, flagged = rows["target"] == "ALS", rows["predicted"] == "ALS"
    found_share, alarms = flagged[is_case].mean(), flagged[~is_case].mean()
    assert (found["cases"], found["sensitivity"]) == (60, pytest.approx(found_share))
    assert found["ppv"] == pytest.approx(found_share / (found_share + 99 * alarms))
    assert "of 60 rows with ALS" in page and "<b>" not in page
    assert all(title in page for title in ("Confusion matrix", "ROC curve", "Reliability diagram"))


def test_contributions_add_up_to_the_chance_of_a_case(trained):
    rows = read(trained / "predictions.csv")
    parts = rows.filter(like="contribution_")
    np.testing.assert_allclose(rows["base"] + parts.sum(axis=1), rows["p_ALS"], atol=1e-4)
    assert parts.abs().mean().idxmax() == "contribution_voice"


def test_predict_and_export_take_a_class_model(trained, table, tmp_path, capsys):
    new = table[:30].assign(who=lambda rows: "new " + rows["who"])
    new.loc[:1, "label"] = "MCI"
    new.loc[2, list("abcd")] = np.nan
    new.to_csv(tmp_path / "new.csv", index=False)
    assert (
        run("predict", "--model", trained, "--data", tmp_path / "new.csv", "--out", tmp_path / "a")
        == 0
    )
    assert "but not 'MCI'" in capsys.readouterr().err
    found = json.loads((tmp_path / "a/metrics.json").read_text())
    assert (found["test"]["n"], found["positive"]) == (27, "ALS")
    new.drop(columns="label").to_csv(tmp_path / "new.csv", index=False)
    assert (
        run("predict", "--model", trained, "--data", tmp_path / "new.csv", "--out", tmp_path / "b")
        == 0
    )
    first, second = (read(tmp_path / out / "predictions.csv") for out in "ab")
    pd.testing.assert_frame_equal(first.drop(columns="target"), second)
    assert run("export", "--model", trained, "--out", tmp_path / "c") == 0
    assert json.loads((tmp_path / "c/metrics.json").read_text())["max_error"] < 1e-4


def test_the_logistic_baseline_is_near_the_best_and_its_sets_hold():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1400, 4))
    y = np.array(LABELS, object)[(2 * X[:, :3] + rng.gumbel(size=(1400, 3))).argmax(axis=1)]
    train, task = Dataset(None, np.arange(400), y[:400]), Task(head="classes")
    forecast = linear_forecast(task, train, X[:400], X[400:])
    best = LogisticRegression().fit(X[400:], y[400:]).predict_proba(X[400:])
    assert -forecast.log_proba_of(y[400:]).mean() < 1.05 * reference.log_loss(y[400:], best)
    sets = forecast.prediction_set()
    assert 0.87 < np.mean([sets.at[row, label] for row, label in enumerate(y[400:])]) < 0.94
    guess = baselines()["commonest"].forecast(task, Split.blind(train, None, train[:1]), None)
    assert guess.proba["ALS"][0] == np.mean(y[:400] == "ALS")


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
        check_target(Task("dx", track="speech", head="classes", folds=folds), train, rows_of(test))


def test_a_few_whole_numbers_get_a_hint():
    with pytest.warns(InputWarning, match="only the values 0, 1, 2. .* add --classes"):
        check_target(Task(), rows_of([0.0, 1, 2, 2]), rows_of([]))


@pytest.mark.parametrize(
    ("labels", "positive"), [(["AD", "AD", "control"], "AD"), ("aab", "b"), ("abc", None)]
)
def test_the_cases_are_not_the_controls_or_else_the_rarer(labels, positive):
    assert new_rule(StudyOptions(), Task(head="classes"), rows_of(labels)).positive == positive


@pytest.mark.parametrize(
    ("head", "flags", "message"),
    [
        ("classes", {"positive": "d"}, "'d' is not a class"),
        ("classes", {"cutoff": 1}, "Name the cases with --positive"),
        ("classes", {"prevalence": 0.1}, "--prevalence needs --positive"),
        ("numbers", {"positive": "1"}, "Train with --classes"),
        ("numbers", {"cases": "above"}, "--cases needs --cutoff"),
    ],
)
def test_flags_for_the_other_kind_of_target_are_refused(head, flags, message):
    rows = rows_of("abc" if head == "classes" else [1.0, 2])
    with pytest.raises(InputError, match=message):
        new_rule(StudyOptions(**flags), Task(head=head), rows)


def test_cases_that_seem_to_lie_on_the_other_side_draw_a_warning():
    coded, scores = rows_of([0.0, 1, 1]), rows_of([1.0, 2, 8, 9])
    with pytest.warns(InputWarning, match="1 usually marks the cases. --cases above"):
        new_rule(StudyOptions(cutoff=0.5), Task(), coded)
    scores.facts = pd.DataFrame({"case": [0, np.nan, 1, 1]})
    with pytest.warns(InputWarning, match="tend to score higher"):
        new_rule(StudyOptions(cutoff=5), Task(), scores)
    with warnings.catch_warnings(action="error"):
        for rows in (coded, scores):
            assert new_rule(StudyOptions(cutoff=0.5, cases="above"), Task(), rows).cases == "above"
