"""What a paper needs: a cohort table, a results table and a methods paragraph."""

import platform
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from evaluation.baselines import baselines
from evaluation.comparison import Comparison
from evaluation.dataset import Dataset
from evaluation.outcome import OURS, Outcome
from evaluation.screening import CaseRule
from features.names import fold, label
from pipeline._options import StudyOptions
from pipeline._report import Report, counted, joined, number
from pipeline._report.numbers import spec_for
from pipeline._run import Run
from pipeline._run.config import LIBRARIES, installed_version
from pipeline._study.sections.accuracy import scores_table, tests_table
from pipeline._study.sections.wording import method_title, score_name

_MOST_VARIABLES = 12
_MOST_LEVELS = 6
_NOT_DESCRIBED = ["visit", "date", "time", "case"]


def add_paper(
    run: Run,
    arguments: StudyOptions,
    report: Report,
    outcome: Outcome,
    comparison: Comparison | None,
    rule: CaseRule,
) -> None:
    section = report.section(
        "For a paper",
        "The folder tables/ holds these tables as CSV and LaTeX, and the paragraph as text. "
        "figures/ holds every figure of this page as SVG.",
    )
    cohort = cohort_table(outcome)
    run.write_table("cohort", cohort)
    section.table(
        cohort,
        "Cohort",
        f"The {outcome.task.noun}s with a known {outcome.task.target}. Numbers are given as mean "
        "(standard deviation), and categories as count (share of those known).",
    )
    if comparison:
        results = scores_table(outcome.task, comparison)
        if comparison.tests:
            results = results.merge(tests_table(outcome.task, comparison), how="left").fillna("")
        run.write_table("results", results)
        reading = "The scores and paired tests under Accuracy, in one table."
        section.table(results, "Results", reading, folded=True)
    paragraph = " ".join(filter(None, _methods(arguments, outcome, comparison, rule)))
    (run.folder / "tables" / "methods.txt").write_text(f"{paragraph}\n", "utf-8", "replace")
    section.heading("Methods").text(paragraph)


def cohort_table(outcome: Outcome) -> pd.DataFrame:
    """A column for each class, or else for the training and test rows; and one for all."""
    task, train, test = outcome.task, outcome.train, outcome.test[outcome.test.labelled]
    rows = Dataset(None, train.ids, train.y, participants=train.participants, facts=_facts(train))
    rows = rows.followed_by(
        Dataset(None, test.ids, test.y, participants=test.participants, facts=_facts(test))
    )
    assert rows.facts is not None
    is_test, groups = np.arange(len(rows)) >= len(train), {}
    variables = [(str(name), values) for name, values in rows.facts.items() if name != task.target]
    if outcome.has_classes and len(names := sorted(set(rows.y))) <= _MOST_LEVELS:
        groups = {str(name): rows.y == name for name in names}
    else:
        variables.insert(0, (task.target, pd.Series(rows.y)))
        groups = {"Training": ~is_test, "Test": is_test} if len(test) else {}
    columns = [*groups.values(), np.ones(len(rows), bool)]
    lines = [[f"{task.noun.capitalize()}s", *(f"{own.sum():,}" for own in columns)]]
    if rows.participants is not None and task.noun != "participant":
        people = "Participants" if task.track == "speech" else "Groups"
        lines.append([people, *(f"{len(set(rows.participants[own])):,}" for own in columns)])
    if len(test) and "Test" not in groups:
        lines.append(["In the test set", *(f"{np.sum(own & is_test):,}" for own in columns)])
    for name, values in variables:
        lines += _described(name, values, columns)
    return pd.DataFrame(lines, columns=["Characteristic", *groups, "All"])


def _facts(rows: Dataset) -> pd.DataFrame:
    """What the track knows of the rows; for a table, its first inputs."""
    facts = pd.DataFrame(index=range(len(rows))) if rows.facts is None else rows.facts
    facts = facts.drop(columns=_NOT_DESCRIBED, errors="ignore")
    if facts.columns.empty and isinstance(rows.X, pd.DataFrame):
        facts = rows.X
    return facts.iloc[:, :_MOST_VARIABLES].reset_index(drop=True)


def _described(name: str, values: pd.Series, columns: list[np.ndarray]) -> Iterator[list[str]]:
    values = values.infer_objects()
    if not values.count() or values.dtype.kind == "M":
        return
    if values.dtype.kind in "iuf" and values.nunique() > 2:
        spec = spec_for(values.mean(), values.std())
        parts = (values[own] for own in columns)
        yield [name, *(f"{number(v.mean(), spec)} ({number(v.std(), spec)})" for v in parts)]
    else:
        codes, levels = pd.factorize(values)
        spelt: dict[str, str] = {}
        values = pd.Series(
            np.array([*(spelt.setdefault(fold(v), label(v)) for v in levels), None])[codes]
        )
        for level in sorted(values.value_counts().index[:_MOST_LEVELS]):
            hits = (values[own].dropna() == level for own in columns)
            yield [f"{name}: {level}", *(f"{h.sum():,} ({number(h.mean(), '.0%')})" for h in hits)]
    if values.isna().any():
        yield [f"{name}: unknown", *(f"{values[own].isna().sum():,}" for own in columns)]


def _methods(
    arguments: StudyOptions, outcome: Outcome, comparison: Comparison | None, rule: CaseRule
) -> Iterator[str]:
    task, model = outcome.task, outcome.model
    yield task.methods
    yield (
        f"We {'classified' if outcome.has_classes else 'estimated'} {task.target} with "
        f"{counted(model.n_members, 'network')} ({method_title(task, OURS).lower()}, "
        f"{arguments.preset} preset, seed {task.seed}) from the sources "
        f"{joined(model.sources_, len(model.sources_))}."
    )
    unit = "participant" if task.track == "speech" else "group"
    whole = f", keeping each {unit} whole" * (outcome.train.groups is not None)
    if task.folds:
        yield (
            f"It was scored on {task.count(len(outcome.train))} by "
            f"{'stratified ' * outcome.has_classes}{task.folds}-fold cross-validation"
            f"{f', repeated {task.repeats} times' * (task.repeats > 1)}{whole}."
        )
    else:
        yield (
            f"It was fitted to {task.count(len(outcome.train))} and scored on "
            f"{outcome.known.sum():,} {'later ones' if task.ordered else 'others'}."
        )
    yield (
        "Features, scaling, the stopping epoch and calibration were learnt from each split's "
        f"training {task.noun}s alone. The 90% prediction "
        f"{'sets' if outcome.has_classes else 'intervals'} were calibrated on held-out ones."
    )
    yield f"Forecasts were made without {joined(task.without)}." if task.without else ""
    yield "A suspect source was left out of its forecast." if model.set_aside else ""
    yield (
        f"Forecasts were bounded by {task.bounds[0]:g} and {task.bounds[1]:g}."
        if task.bounds
        else ""
    )
    yield f"Cases were those with {rule.describe(task.target)}." if rule.is_set else ""
    if comparison and comparison.tests:
        correction = ", with the variance corrected for overlapping folds (Nadeau and Bengio, 2003)"
        yield (
            f"The baselines were {joined((baselines()[n].title for n in comparison.tests), 99)}, "
            "each fitted and tuned within the same training rows. Differences in "
            f"{score_name(comparison.error)} were tested by a two-sided paired t-test over "
            f"independent units{correction * bool(task.folds)}. Other 95% intervals are percentile "
            "bootstraps over the same units, or Wilson's for proportions."
        )
    settings = model.settings_.model_dump(mode="json")
    if task.method not in ("anchored", "aepc"):
        settings.pop("anchored", None)
    yield f"The final model's settings were: {'; '.join(_flattened(settings))}."
    versions = [f"{name} {v}" for name in LIBRARIES if (v := installed_version(name))[0].isdigit()]
    yield f"The software was Python {platform.python_version()}, {joined(versions, 99)}."


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name} = {str(value).lower()}"
