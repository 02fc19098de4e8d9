"""Who counts as a case, and the threshold from which a row is flagged."""

import json
import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from configs.errors import InputError, InputWarning
from evaluation.dataset import Dataset
from evaluation.task import Task
from pipeline._options import Forecasting
from pipeline._study.cases import new_rule, saved_rule
from pipeline._table.options import TableOptions

RNG = np.random.default_rng(3)
IS_ILL = RNG.permutation(900) < 75
MARKER = RNG.normal(1.5 * IS_ILL)
LABELS = np.where(IS_ILL, "faulty", "sound")


def rule_for(y, task=None, case=None, **flags):
    rows = Dataset(None, np.arange(len(y)), list(y), facts=case and pd.DataFrame({"case": case}))
    task = task or Task(head="classes" if rows.classes else "numbers")
    return new_rule(TableOptions(demo=True, **flags), task, rows)


@pytest.mark.parametrize(
    "pair",
    [
        "Non-PD|PD",
        "nonfrail|frail",
        "Cognitively unimpaired|Prodromal",
        "Unaffected|Affected",
        "asymptomatic|symptomatic",
        "no aphasia|aphasia",
        "Healthy, no symptoms|Stroke",
        "cancer-free|cancer",
        "HIV-|HIV+",
        "HC|ALS",
        "neurotypical|ASD",
        "survived|died",
        "normal|abnormal",
        "healthy|not healthy",
        "stable|unstable",
        "ControlGroup|Depression",
        "Controle|Afasia",
        "Gesunde Kontrollen|Demenz",
        "健康|认知障碍",
        "CDR 0|CDR 0.5",
        "Spouse|Patient",
        "N|Y",
        "False|True",
        "-1|1",
    ],
)
def test_the_healthy_are_never_the_cases_however_rare(pair):
    healthy, ill = pair.split("|")
    for labels in ([healthy, ill, ill], [healthy, healthy, ill]):
        rule = rule_for(labels)
        assert (rule.positive, rule.is_guess) == (ill, False)


def test_where_names_do_not_tell_the_report_says_which_it_took(outcome_of, report_on):
    assert rule_for("abc").positive is None
    outcome = outcome_of(MARKER, np.where(IS_ILL, "kiln B", "kiln A"))
    assert "“kiln B” (the rarer class" in " ".join(report_on(outcome).sentences)
    assert not rule_for("aab", positive="A").is_guess


@pytest.mark.parametrize(
    ("y", "flags", "message"),
    [
        ("abc", {"positive": "d"}, "'d' is not a class"),
        ("abc", {"cutoff": 1}, "no --cutoff. .* --positive names"),
        ("abc", {"bounds": "0 1"}, "has no --bounds"),
        ("abc", {"sensitivity": 0.9}, "--sensitivity needs --positive"),
        ([1.0, 2], {"positive": "1"}, "Train with --classes"),
        ([1.0, 2], {"cases": "above"}, "--cases needs --cutoff"),
        ([1.0, 2, 3, 9], {"cutoff": 5}, "75% .* Add --cases below or --cases above"),
    ],
)
def test_flags_that_do_not_say_who_the_cases_are_are_refused(y, flags, message):
    with pytest.raises(InputError, match=message):
        rule_for(y, **flags)


def test_the_cases_side_follows_the_rows_unless_it_is_given():
    diagnosed = {"y": [1.0, 2, 8, 9], "case": [0, np.nan, 1, 1], "cutoff": 5}
    with warnings.catch_warnings(action="error"):
        assert rule_for([0.0, 1, 1], cutoff=0.5).cases == rule_for(**diagnosed).cases == "above"
        assert rule_for([10.0, 15, 20, 29], Task(cutoff=24)).cases == "below"  # a memory clinic
    with pytest.warns(InputWarning, match="--cases above would find them"):
        assert rule_for(**diagnosed, cases="below").cases == "below"


@pytest.fixture(scope="module")
def rare(outcome_of, report_on):
    return report_on(outcome_of(MARKER, LABELS))


def test_a_rare_class_is_found_as_often_as_the_rest_are_cleared(rare):
    flagged, found = rare.lines["flagged"], rare.metrics["screening"]["diagnosis"]
    assert (rare.lines["predicted"][IS_ILL] == "faulty").mean() < 0.4
    assert flagged.equals(rare.lines["p_faulty"] >= rare.lines["threshold"])
    shares = flagged[IS_ILL].mean(), 1 - flagged[~IS_ILL].mean()
    assert shares == pytest.approx((found["sensitivity"], found["specificity"]))
    assert shares == pytest.approx((0.773, 0.773), abs=0.06)  # the normal cdf of 1.5 / 2
    assert f"missed {np.sum(IS_ILL & ~flagged)} of the 75 cases" in " ".join(rare.sentences)


def test_each_card_says_whether_it_is_flagged(rare):
    cards = re.findall(r"<details><summary><strong>.*?</details>", rare.page, re.S)
    assert ["<p>Flagged:" in card for card in cards] == list(rare.lines["flagged"])
    assert ["<p>Not flagged:" in card for card in cards] == list(~rare.lines["flagged"])


def test_a_folds_own_targets_do_not_move_its_threshold(outcome_of, report_on, rare):
    in_first = np.arange(900) % 3 == 0
    other = report_on(outcome_of(MARKER, np.where(in_first, LABELS[::-1], LABELS))).lines
    assert other["threshold"][in_first].equals(rare.lines["threshold"][in_first])
    assert not other["threshold"][~in_first].equals(rare.lines["threshold"][~in_first])


def test_a_sensitivity_can_be_asked_for_and_is_saved(outcome_of, report_on, rare):
    run = report_on(outcome_of(MARKER, LABELS), sensitivity=0.95)
    assert 0.9 <= run.lines["flagged"][IS_ILL].mean() < 1
    saved = saved_rule(run.folder / "model", Forecasting(), Task(head="classes"), [])
    assert saved.threshold == run.metrics["screening"]["threshold"]
    assert saved.threshold < rare.metrics["screening"]["threshold"]


def test_other_cases_get_another_threshold_and_an_older_model_none(outcome_of, report_on):
    y = np.arange(300.0)
    folder = report_on(outcome_of(y + RNG.normal(0, 60, 300), y), cutoff=30).folder / "model"

    def threshold(**flags):
        return saved_rule(folder, Forecasting(**flags), Task(), []).threshold

    assert threshold(cutoff=30, prevalence=0.01) == threshold()
    assert threshold(cutoff=210, cases="above") == pytest.approx(0.3, abs=0.01)
    older = {"positive": None, "cutoff": 24, "cases": "below", "whole_scores": True}
    (folder / "screening.json").write_text(json.dumps(older))
    assert threshold() is threshold(cutoff=26) is None


def test_a_screen_that_misses_most_cases_is_not_called_good(outcome_of, report_on, rare):
    outcome = outcome_of(MARKER, LABELS)
    missing = report_on(replace(outcome, fits=()))  # which leaves the threshold at one half
    assert (rare.tone, missing.tone) == ("good", "bad")
    few = report_on(outcome_of(MARKER, MARKER + RNG.normal(0, 0.3, 900)), cutoff=-3.1)
    assert few.tone == "neutral" and "a handful shows little" in few.sentences[-1]
    assert "do not use it to rule a case out" in missing.sentences[-1]
