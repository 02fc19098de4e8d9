"""What a study claims, and what it gives for a paper."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evaluation.added_value import added_value
from evaluation.audit import score_groups
from models.forecast.classes import ClassForecast
from models.forecast.numbers import Forecast
from pipeline._report import Report
from pipeline._study.sections.audit import _unequal_service
from pipeline._study.sections.overview import add_overview
from pipeline._study.sections.reliability import add_reliability

Y, NOISE, OTHER = np.random.default_rng(0).normal(size=(3, 300))
AGE = np.random.default_rng(1).uniform(60, 90, 300)


@pytest.fixture(scope="module")
def outcome(outcome_of):
    return outcome_of(Y + 0.5 * NOISE, Y)


@pytest.mark.parametrize(
    ("error", "sigma", "tone", "words"),
    [
        (0.2, 0.2, "good", "It beat simpler models"),
        (0.2, 0.1, "neutral", "short of the 90% promised"),
        (0.7, 0.7, "neutral", "something simpler (ridge regression)"),
        (1.0, 1.0, "bad", "did not clearly beat always guessing"),
        (3.0, 3.0, "bad", "The model failed"),
    ],
)
def test_the_verdict_follows_the_evidence(outcome, report_on, error, sigma, tone, words):
    rivals = outcome.baselines | {"ridge": Forecast.from_members(Y + 0.4 * OTHER, 0.4)}
    ours = Forecast.from_members(Y + error * NOISE, sigma)
    run = report_on(replace(outcome, forecast=ours, baselines=rivals))
    assert run.tone == tone and words in " ".join(run.sentences)


def test_one_wild_estimate_is_a_failure_and_is_named(outcome, report_on):
    ours = Forecast.from_members(Y + np.r_[0.1 * NOISE[1:], 3e4], 0.1)
    run = report_on(replace(outcome, forecast=ours))
    assert run.metrics["comparisons"]["mean"]["p_value"] > 0.05
    assert run.sentences[0].startswith("The model failed")
    assert "row 299, which gives 100%" in run.sentences[-1]


def test_a_silence_that_beats_guessing_is_an_alarm(outcome, report_on):
    run = report_on(replace(outcome, baselines=outcome.baselines | {"silence": outcome.forecast}))
    assert run.tone == "bad" and "give the answer away" in " ".join(run.sentences)


@pytest.mark.parametrize(
    ("error", "words"), [(0.1, "did worse than simply carrying"), (2, "beat simply carrying")]
)
def test_carrying_forward_is_judged_at_later_visits(outcome, report_on, error, words):
    is_later = np.arange(300) >= 240
    last = np.where(is_later, Y + error * OTHER, np.nan)
    carried = Forecast.from_members(np.nan_to_num(last), 1)  # poor at first visits
    run = report_on(
        replace(
            outcome,
            rows=replace(outcome.rows, tables={"history": pd.DataFrame({"last score": last})}),
            baselines=outcome.baselines | {"carry_forward": carried},
        )
    )
    assert words in " ".join(run.sentences) and (run.tone == "good") == (error > 1)
    tests = run.metrics["comparisons"], run.metrics["later_visits"]["comparisons"]
    assert tests[0]["carry_forward"] == tests[1]["carry_forward"]
    later = run.metrics["later_visits"]["baselines"]["carry_forward"]
    assert (later["n"], later["rmse"]) == pytest.approx(
        (60, error * np.mean(OTHER[240:] ** 2) ** 0.5)
    )


def follows_age(outcome_of, seed, signal=0.0, as_classes=False):
    """The score falls only after 75, and so does the marker."""
    rng = np.random.default_rng(seed)
    age, own = rng.uniform(60, 90, 150), rng.normal(size=150)
    decline = np.maximum(age - 75, 0) / 3
    y = signal * own - decline + rng.normal(size=150)
    return outcome_of(
        own - 3 * decline,
        np.where(y < -1, "ill", "well") if as_classes else y,
        pd.DataFrame({"age": age}),
        covariates=("age",),
    )


def test_a_marker_that_merely_follows_age_seldom_adds_value(outcome_of):
    assert sum(added_value(follows_age(outcome_of, seed)).low > 0 for seed in range(20)) <= 2


@pytest.mark.parametrize("as_classes", [False, True])
def test_a_marker_of_its_own_adds_value(outcome_of, as_classes):
    y = (AGE - 75) / 8 + Y
    labels = np.where(y > 0, "ill", "well") if as_classes else y
    facts = pd.DataFrame({"age": np.where(OTHER > 2, np.nan, AGE), "sex": ["f", "m"] * 150})
    found = added_value(outcome_of(Y + 0.3 * NOISE, labels, facts, covariates=("age", "sex")))
    assert 0 < found.low < found.difference == pytest.approx(found.alone - found.with_model)
    if not as_classes:  # the noise in the marker that is left, and all of Y
        assert (found.with_model, found.alone) == pytest.approx((0.3, 1), abs=0.12)


@pytest.fixture(scope="module")
def clinic(outcome_of, report_on):
    """Three clinics, of which the third scores two points higher."""
    site = np.array(["Ayr", "Bath", "<Cork>"])[np.arange(300) % 3]
    outcome = outcome_of(
        Y + 0.5 * NOISE,
        (26 + 3 * Y + 2 * (site == "<Cork>")).round(),
        pd.DataFrame({"age": AGE}),
        inputs="speech",
        person="participant",
        covariates=("age",),
        leave_out="clinic",
        exclusions=(("could not be read", 4),),
    )
    outcome.place["site"] = site
    return report_on(outcome, drawn=True, cutoff=24)


def test_the_first_screen_is_six_plain_sentences(clinic):
    said, lines = " ".join(clinic.sentences), clinic.lines
    assert len(clinic.sentences) == 6 and clinic.sentences[-1].startswith("Next: ")
    assert not re.search("RMSE|NLL|AUROC|conformal|sigma|interval|p-value", said)
    assert f"off by {(lines['mean'] - lines['target']).abs().mean():.1f} on average" in said
    assert "aged 60 to 89" in said and "Speech adds to what age alone can tell." in said
    assert {"difference", "low", "high", "p_value"} < clinic.metrics["added_value"].keys()


def test_sites_and_calibration_can_be_worked_out_from_the_predictions(clinic):
    lines, sites = clinic.lines, clinic.metrics["by_site"]
    errors = (lines["mean"] - lines["target"]).groupby(lines["site"])
    for name, own in errors:
        found = sites[name]["n"], sites[name]["rmse"], sites[name]["signed_error"]
        assert found == pytest.approx((100, np.mean(own**2) ** 0.5, own.mean()))
    assert sites["<Cork>"]["signed_error_interval"][1] < -1.5
    line, found = stats.linregress(lines["mean"], lines["target"]), clinic.metrics["calibration"]
    assert (found["slope"], found["intercept"]) == pytest.approx(line[:2])
    titles = " ".join(path.name for path in clinic.folder.glob("figures/*.svg"))
    assert "forest-plot" in titles and "decision-curve" in titles


def test_the_checklist_has_every_item_and_points_to_files_that_exist(clinic):
    items = pd.read_csv(clinic.folder / "tables/tripod_ai.csv", dtype=str, index_col="Item")
    assert len(items) == 52
    assert {int(item.rstrip("abcdefg")) for item in items.index} == set(range(1, 28))
    files = set(re.findall(r"[\w/]+\.(?:csv|txt|json|yaml)", " ".join(items["Where"])))
    assert len(files) > 5 and all((clinic.folder / name).exists() for name in files)
    assert "by_site" in items["Where"]["23b"] and "authors must" in items["Where"]["14"]
    assert "librosa" not in (clinic.folder / "tables/methods.txt").read_text("utf-8")


def test_the_flow_accounts_for_every_row(outcome, report_on):
    y = np.r_[Y[:290], [np.nan] * 10]
    rows, task = replace(outcome.rows, y=y), replace(outcome.task, folds=0)
    tested = replace(
        outcome[np.arange(200, 300)],
        task=replace(task, exclusions=(("unreadable", 4),), withheld=3),
        rows=rows[200:],
        forecast=Forecast.from_members(np.r_[np.nan, Y[201:]], 1),
        train=rows[:200],
        test=rows[200:],
        fits=(
            outcome.fits[0]._replace(train=np.arange(200), held=np.arange(0), rows=np.arange(100)),
        ),
    )
    run = report_on(tested, cutoff=0)
    flow = pd.read_csv(run.folder / "tables/flow.csv")
    assert list(flow["Rows"]) == [304, 4, 7, 3, 290, 200, 90, 1, 89]
    assert "is in training" in flow["Step"][3]
    assert run.lines["flagged"].dtype == bool and len(run.lines) == 300


def test_the_overview_allows_for_the_number_of_targets(outcome, report_on):
    metrics = report_on(outcome).unsaved
    test = metrics["comparisons"]["mean"]
    studies = {
        name: metrics | {"folder": name, "comparisons": {"mean": test._replace(p_value=p)}}
        for name, p in {"MMSE": 0.001, "a b": 0.03, "MoCA": 0.5}.items()
    }
    studies["unscored"] = {"folder": "unscored", "test": {"n": 0}, "baselines": {}}
    said, report = [], Report("Targets")
    run = SimpleNamespace(metrics={}, say=said.append, write_csv=lambda *_: None)
    add_overview(run, report, studies)
    adjusted = [line["p_holm"] for line in run.metrics["targets"].values()]
    np.testing.assert_allclose(adjusted, [0.003, 0.06, 0.5, np.nan])
    assert said[0].endswith("1 of 4 targets: MMSE.") and "alone, a b would have passed" in said[2]
    assert 'href="./targets/a%20b/report.html"' in report.render("tabular")


def test_the_most_repeatable_measure_comes_first():
    table = pd.DataFrame({"measure": ["jitter", "pitch", "rate"], "icc": [0.2, 0.9, np.nan]})
    report = Report("Features")
    add_reliability(report, table.assign(source="voice", low=0.1, high=0.95, mdc=12.0))
    page = report.render("features")
    assert "is good for 1 and poor for 1." in page
    assert page.index("pitch") < page.index("0.90 (0.10 to 0.95)") < page.index("jitter")


def test_a_group_that_is_served_worse_is_named():
    y, sides = np.tile([-1.0, 0, 1], 40), np.repeat(["f", "m"], 60)

    def findings(bias):
        forecast = Forecast.from_members(bias * (sides == "m"), 1.0)
        return list(_unequal_service("sex", score_groups(y, forecast, sides, np.arange(120))))

    assert findings(0) == []
    assert "Signed error differs by sex: 0 for f, and 2.00 for m." in findings(2)
    assert "Coverage differs by sex: 33% for m, and 100% for f." in findings(2)


def test_a_class_that_is_mostly_missed_is_named_and_spoils_the_verdict(outcome_of, report_on):
    labels = np.where(Y > 0.15, "high", np.where(Y < -0.15, "low", "middle"))
    run = report_on(outcome_of(Y + 0.5 * NOISE, labels))
    missed = np.sum((run.lines["target"] == "middle") & (run.lines["predicted"] != "middle"))
    assert f"It missed “middle” most often: {missed} of " in " ".join(run.sentences)
    assert run.tone == "neutral" and "--positive" in run.sentences[-1]


def test_two_all_but_perfect_classifiers_are_level(outcome_of, report_on):
    outcome = outcome_of(Y, np.where(Y > 0, "ill", "well"))
    ours, theirs = (
        ClassForecast.from_proba(np.abs(np.c_[Y > 0, Y <= 0] - doubt), np.array(["ill", "well"]))
        for doubt in (0.003, 0.0001)
    )
    rivals = outcome.baselines | {"logistic": theirs}
    run = report_on(replace(outcome, forecast=ours, baselines=rivals))
    assert run.tone == "good" and "ranked every case above every other" in run.sentences[1]
