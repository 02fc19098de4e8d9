"""The fourth stage of the flow: the rows get their inputs, and any earlier scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from configs.errors import InputError, listing
from configs.settings import merged
from evaluation.dataset import Dataset
from evaluation.task import Task
from features.names import Names, fold
from features.people import covariate_of
from features.sources.history import HISTORY
from pipeline._run import Run
from pipeline._study.reader import Reader
from pipeline._study.split import Plan


def measure(
    run: Run, reader: Reader, plan: Plan, taken: Mapping[str, str]
) -> tuple[Task, Dataset, Dataset]:
    """The task with its sources, the training rows and the test rows."""
    task, train = plan.task, plan.train
    inputs = reader.measure(run, np.isin(np.arange(len(plan.rows)), train), taken)
    rows = with_facts(reader, plan.rows, [n for n, flag in taken.items() if flag == "--target"])
    rows = replace(rows, X=inputs.X, tables=rows.tables | inputs.tables)
    exclusions = list(task.exclusions)
    for reason, unusable in inputs.unusable.items():
        if count := int(unusable[train].sum()):
            exclusions.append((reason, count))
            train = train[~unusable[train]]
    sources = dict(inputs.sources)
    if task.history:
        _require_free_names([*sources, *inputs.X], [HISTORY, *rows.tables[HISTORY]])
        sources[HISTORY] = list(rows.tables[HISTORY])
    rows.withhold(plan.withheld)
    run.overrides = merged(inputs.settings, run.overrides)
    facts = [] if rows.facts is None else list(rows.facts)
    task = replace(
        task,
        sources=sources if inputs.features is None else "auto",
        features=inputs.features,
        cluster=inputs.cluster,
        baseline_features=inputs.baseline_features,
        readable=inputs.readable,
        methods=inputs.methods,
        libraries=inputs.libraries,
        exclusions=tuple(exclusions),
        withheld=len(plan.withheld),
        covariates=tuple(n for n in facts if covariate_of(n) or n in inputs.covariates),
    )
    return task, rows[train], rows[plan.test]


def with_facts(reader: Reader, rows: Dataset, targets: Sequence[str]) -> Dataset:
    """With what describes the cohort, but for any target."""
    if reader.facts is None or rows.facts is None:
        return rows
    facts, left_out = reader.facts.reset_index(drop=True), Names(targets)
    kept = [name for name in facts if name not in rows.facts and left_out.find(name) is None]
    return replace(rows, facts=rows.facts.join(facts[kept]))


def known_sources(names: Sequence[str], without: Sequence[str]) -> tuple[str, ...]:
    """The sources of --without, as the model spells them."""
    known = Names(names)
    found = (names[known.require(name, f"--without {name!r} is not a source.")] for name in without)
    hidden = tuple(dict.fromkeys(found))
    if hidden and len(hidden) == len(names):
        raise InputError("--without names every source, which leaves nothing. Keep at least one.")
    return hidden


def _require_free_names(given: Sequence[str], ours: Sequence[str]) -> None:
    if clashes := sorted({*map(fold, given)} & {*map(fold, ours)}):
        raise InputError(
            f"--history needs the name {listing(clashes)}. Rename that column or source."
        )
