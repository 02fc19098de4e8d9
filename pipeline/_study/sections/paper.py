"""What a paper needs: the flow of participants, the cohort, the results and the methods."""

import platform
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from evaluation.baselines import baselines
from evaluation.dataset import Dataset
from evaluation.outcome import OURS, Outcome
from evaluation.plots.estimates import plot_flow
from evaluation.scores import Scores
from features.names import fold, label
from features.sources.history import HISTORY
from pipeline._report import Report, Section, counted, joined, number
from pipeline._report.numbers import spec_for
from pipeline._run import Run
from pipeline._run.versions import installed_version
from pipeline._study.sections.accuracy import scores_table, tests_table
from pipeline._study.sections.screening import threshold_method
from pipeline._study.sections.tripod import tripod_table
from pipeline._study.sections.wording import method_title, score_name, source_title

_MOST_VARIABLES = 12
_MOST_LEVELS = 6
_NOT_DESCRIBED = ["visit", "date", "time", "case"]
_LIBRARIES = ("deepsplit", "tensorflow", "keras", "numpy", "scipy", "pandas", "scikit-learn")


def add_paper(run: Run, report: Report, scores: Scores, audit: str | None) -> None:
    outcome, task, comparison = scores.outcome, scores.outcome.task, scores.comparison
    section = report.section(
        "For a paper",
        "The folder tables/ holds these tables as CSV and LaTeX, and the paragraph as text. "
        "figures/ holds every figure of this page as SVG.",
    )
    _add_flow(run, section, outcome)
    cohort = cohort_table(outcome)
    run.write_table("cohort", cohort)
    section.table(
        cohort,
        "Cohort" if task.person == "participant" else "The data",
        f"The {task.noun}s with a known {task.target}. Numbers are given as mean "
        "(standard deviation), and categories as count (share of those known).",
    )
    if comparison:
        results = scores_table(task, comparison)
        if comparison.tests:
            results = results.merge(tests_table(task, comparison), how="left").fillna("")
        run.write_table("results", results)
        reading = "The scores and paired tests under Accuracy, in one table."
        section.table(results, "Results", reading, folded=True)
    checklist = tripod_table(scores, audit)
    run.write_table("tripod_ai", checklist)
    reading = (
        "Medical journals ask for the items of this guideline (Collins et al., BMJ 2024). The "
        "subjects are in our words, so use the guideline's own form when you submit."
    )
    section.table(checklist, "TRIPOD+AI", reading, folded=True)
    paragraph = " ".join(filter(None, [*_model(scores), *_analysis(scores), *_software(outcome)]))
    (run.folder / "tables" / "methods.txt").write_text(f"{paragraph}\n", "utf-8", "replace")
    section.heading("Methods").text(paragraph)


def _add_flow(run: Run, section: Section, outcome: Outcome) -> None:
    """Every row that was found is either excluded for a reason, trained on or scored."""
    task, once, trained = outcome.task, outcome.once, len(outcome.train)
    tested, unlabelled = (int(np.sum(outcome.test.labelled == side)) for side in (True, False))
    before = [*task.exclusions, (f"no known {task.target}", unlabelled - task.withheld)]
    before.append((f"the {task.person}, or a copy, is in training", task.withheld))
    before = [(f"Excluded: {reason}", count) for reason, count in before]
    unanswered = [("Excluded: no source at all", int(np.sum(once.rows.labelled & ~once.answered)))]
    found = trained + tested + sum(count for _, count in before)
    steps = [("Found", found, before)]
    if task.folds:
        steps.append(("Included, and cross-validated", trained + tested, unanswered))
    else:
        steps.append(("Included", trained + tested, [("Used for training", trained)]))
        steps.append(("Kept for testing", tested, unanswered))
    lines, boxes = [], []
    for name, count, left in [*steps, ("Scored", int(once.known.sum()), [])]:
        gone = [(why, n) for why, n in left if n]
        lines += [(name, count), *gone]
        boxes.append((f"{name}: {task.count(count)}", [f"{why} ({n:,})" for why, n in gone]))
    if (people := once.rows.participants) is not None and task.noun != task.person:
        whose = counted(len(set(people[once.known])), task.person)
        boxes[-1] = (f"{boxes[-1][0]} of {whose}", [])
    run.metrics["flow"] = [{"step": name, "n": count} for name, count in lines]
    run.write_table("flow", pd.DataFrame(lines, columns=["Step", f"{task.noun.capitalize()}s"]))
    section.figure(
        plot_flow(boxes),
        f"Flow of {'participant' if task.person == 'participant' else task.noun}s",
        f"What became of every {task.noun} that was found. Add any exclusions of your own.",
    )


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
        people = f"{task.person.capitalize()}s"
        lines.append([people, *(f"{len(set(rows.participants[own])):,}" for own in columns)])
    if len(test) and "Test" not in groups:
        lines.append(["In the test set", *(f"{np.sum(own & is_test):,}" for own in columns)])
    for name, values in variables:
        lines += _described(name, values, columns)
    return pd.DataFrame(lines, columns=["Characteristic", *groups, "All"])


def _facts(rows: Dataset) -> pd.DataFrame:
    """What is known of the rows, such as age; then a table's first inputs."""
    facts = pd.DataFrame(index=range(len(rows))) if rows.facts is None else rows.facts
    facts = facts.drop(columns=_NOT_DESCRIBED, errors="ignore")
    facts = facts.reset_index(drop=True)
    if isinstance(rows.X, pd.DataFrame):
        inputs = rows.X.drop(columns=list(rows.tables.get(HISTORY, ())), errors="ignore")
        inputs = inputs.select_dtypes(["number", "bool", "category"]).iloc[:, :_MOST_VARIABLES]
        facts = facts.join(
            inputs.drop(columns=facts.columns, errors="ignore").reset_index(drop=True)
        )
    return facts.iloc[:, :_MOST_VARIABLES]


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


def _model(scores: Scores) -> Iterator[str]:
    task, model = scores.outcome.task, scores.outcome.model
    sources = [source_title(scores.outcome, name, _MOST_VARIABLES) for name in model.sources_]
    yield task.methods
    beside = ", stacked with linear models," * (len(model.stack_weights_) > 1)
    yield (
        f"We estimated {task.target} with {counted(model.n_members, 'network')} "
        f"({method_title(task, OURS).lower()}, {model.preset} preset, seed {task.seed}){beside} "
        f"from the sources {joined(sources, len(sources))}."
    )
    yield (
        "Features, scaling, the stopping epoch and calibration were learnt from each split's "
        f"training {task.noun}s alone. The 90% prediction "
        f"{'sets' if scores.outcome.has_classes else 'intervals'} were calibrated on held-out "
        f"ones. A {task.noun} that lacked a source was estimated from the others."
    )
    if task.history:
        yield f"Each {task.person}'s true scores at earlier visits were one of the sources."
    if task.without:
        yield f"Forecasts were made without {joined(task.without)}."
    if model.set_aside:
        yield "Any source that lay far outside the training data was left out of that forecast."
    if task.bounds:
        yield f"Forecasts were bounded by {task.bounds[0]:g} and {task.bounds[1]:g}."
    if scores.rule.is_set:
        yield f"Cases were those with {scores.rule.describe(task.target)}."
        yield threshold_method(scores)


def _analysis(scores: Scores) -> Iterator[str]:
    outcome, task, comparison = scores.outcome, scores.outcome.task, scores.comparison
    trained = task.count(len(outcome.train))
    if task.leave_out:
        yield f"The model was scored on {trained}, leaving out each {task.leave_out} in turn."
    elif task.folds:
        yield (
            f"The model was scored on {trained} by "
            f"{'stratified ' * outcome.has_classes}{task.folds}-fold cross-validation"
            f"{f', repeated {task.repeats} times' * (task.repeats > 1)}"
            f"{f', keeping each {task.person} whole' * (outcome.train.groups is not None)}."
        )
    else:
        yield (
            f"The model was fitted to {trained} and scored on "
            f"{outcome.known.sum():,} {'later ones' if task.ordered else 'others'}."
        )
    if comparison and comparison.tests:
        correction = ", with the variance corrected for overlapping folds (Nadeau and Bengio, 2003)"
        yield (
            f"The baselines were {joined((baselines()[n].title for n in comparison.tests), 99)}, "
            "each fitted and tuned within the same training rows. Differences in "
            f"{score_name(comparison.error)} were tested by a two-sided paired t-test over "
            f"independent units{correction * bool(task.folds)}. Other 95% intervals are percentile "
            "bootstraps over the same units, or Wilson's for proportions. The calibration slope "
            "and intercept have cluster-robust intervals."
        )
    if scores.added_value:
        yield (
            f"Added value was the gain in a linear model of {joined(task.covariates)}, with linear "
            "splines, when the model's out-of-fold estimate joined it, on the same splits."
        )
    if scores.decision_curve is not None:
        yield "Clinical usefulness was judged by net benefit (Vickers and Elkin, 2006)."


def _software(outcome: Outcome) -> Iterator[str]:
    settings = outcome.model.settings_.model_dump(mode="json")
    if outcome.task.method not in ("anchored", "aepc"):
        settings.pop("anchored", None)
    yield f"The final model's settings were: {'; '.join(_flattened(settings))}."
    versions = [f"{name} {v}" for name in _LIBRARIES if (v := installed_version(name))[0].isdigit()]
    yield f"The software was Python {platform.python_version()}, {joined(versions, 99)}."


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name} = {str(value).lower()}"
