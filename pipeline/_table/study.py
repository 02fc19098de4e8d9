"""`deepsplit tabular`, from the file to the report."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from configs.errors import InputError, InputWarning, listing
from evaluation.splits import blocks, highest, rank_units
from features.names import fold
from features.schema import Schema
from features.tables.reader import Table, read_table
from pipeline._report import Report, counted, joined
from pipeline._run import Run
from pipeline._study import Dataset, Task, check_study, run_study
from pipeline._table import demo, sections, splitting, suspicions
from pipeline._table.arguments import Arguments
from pipeline._table.inputs import Prepared, divide, find_roles, read_inputs
from pipeline._table.new_rows import read_like
from pipeline._table.roles import FILE, Roles

MIN_TRAINING_ROWS = 10
MIN_TRAINING_UNITS = 2  # groups or distinct times: one to learn from, one to validate on


def study_table(arguments: Arguments, run: Run) -> None:
    if arguments.demo:
        arguments = demo.write(arguments, run.folder)
    assert arguments.data
    with run.stage("read", f"Reading {arguments.data.name}"):
        ready = prepare(arguments)
        pa.default_memory_pool().release_unused()  # the file's text
    if ready.inputs.listed:
        run.record(sources=Path(arguments.sources))
    report = Report(f"Forecasts of {ready.task.target}", f"From {arguments.data.name}")
    if arguments.demo:
        report.notice(demo.NOTICE)
    run_study(run, arguments, report, ready.task, ready.train, ready.test)
    run.write_json(f"model/{FILE}", ready.roles.model_dump())
    if ready.inputs.tree:
        for source, columns in ready.task.sources.items():
            run.say(f"{source}: {joined(columns)}")
    sections.add_table(report, arguments, ready)
    run.write_report(report)


def prepare(arguments: Arguments) -> Prepared:
    """Reads, checks and splits the table, and finds its sources. It needs no TensorFlow."""
    assert arguments.data
    table = read_table(arguments.data)
    roles = find_roles(arguments, table)
    frame, inputs = read_inputs(arguments, table, roles)
    rows = roles.rows(table, frame)
    training, held_out, ranks, times = _split(arguments, table, roles, rows)
    train = rows[training]
    schema = divide(arguments, inputs, train.X, table.path)
    sources = {source.name: [c.name for c in source.columns] for source in schema.sources}
    check_study(arguments, sources)
    used = [column.name for column in schema.columns]
    rows.X, train.X = rows.X[used], train.X[used]
    suspicions.warn_of_columns(table.path, rows.X, pd.Series(rows.y, table.rows, name=roles.target))
    test = rows[held_out]
    if arguments.test:
        test = _with_test_table(arguments, roles, schema, train, test, times)
    suspicions.warn_of_shared_rows(train, test, roles.id, grouped=bool(roles.group or roles.time))
    task = Task(
        str(roles.target), sources=sources, folds=arguments.folds or 0, method=arguments.method
    )
    if roles.time:
        from sklearn.model_selection import PredefinedSplit

        latest = highest(ranks, splitting.VALIDATION_SHARE)
        task = replace(task, ordered=True, cv=PredefinedSplit(np.where(latest, 0, -1)))
        if not roles.group:
            train.groups = blocks(ranks)
            test.groups = len(train) + blocks(np.arange(len(test)))
    return Prepared(roles, inputs, schema, task, train, test)


def _split(
    arguments: Arguments, table: Table, roles: Roles, rows: Dataset
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
    """Positions of the training rows and of the rest; then the training rows' ranks and times."""
    known = np.isfinite(rows.y)
    holds_out = not (arguments.test or arguments.folds)
    _require_rows(table, roles, int(known.sum()), int(known.sum()))
    groups = times = None
    if roles.group:
        splitting.require_filled(table, roles.group, "--group", known & pd.isna(rows.groups))
        groups = rows.groups[known]
    if roles.time:
        every_time = splitting.read_times(table, roles.time).to_numpy()
        splitting.require_filled(table, roles.time, "--time", known & pd.isna(every_time))
        times = every_time[known]
    ranks = rank_units(int(known.sum()), groups, times, arguments.seed)
    if (units := ranks.max() + 1) < MIN_TRAINING_UNITS + holds_out:
        raise InputError(
            f"{table.path}, column {roles.group or roles.time!r} has {counted(units, 'value')}, "
            f"and splitting by it takes at least {MIN_TRAINING_UNITS + holds_out}. "
            f"Choose another column, or drop {'--group' if roles.group else '--time'}."
        )
    is_test = np.zeros(len(ranks), dtype=bool)
    if holds_out:
        is_test = highest(ranks, arguments.test_share) & (ranks >= MIN_TRAINING_UNITS)
    _require_rows(table, roles, len(ranks), int(np.sum(~is_test)))
    order = np.arange(len(ranks)) if times is None else np.lexsort((times, ranks))
    fit, held = order[~is_test[order]], order[is_test[order]]
    if times is not None and roles.time:
        cause = "the groups overlap in time and are kept whole"
        splitting.warn_of_overlap(roles.time, times[fit], times[held], cause)
    labelled = np.flatnonzero(known)
    rest = np.concatenate([labelled[held], np.flatnonzero(~known)])
    if times is None:
        return labelled[fit], np.sort(rest), ranks[fit], None
    return labelled[fit], rest, ranks[fit], times[fit]


def _require_rows(table: Table, roles: Roles, labelled: int, training: int) -> None:
    if training < MIN_TRAINING_ROWS:
        left = f", and {training} once the test rows are held out" if training < labelled else ""
        raise InputError(
            f"{table.path} has too few rows: {labelled} with a value of {roles.target!r}{left}. "
            f"Training takes at least {MIN_TRAINING_ROWS}. Add more."
        )


def _with_test_table(
    arguments: Arguments,
    roles: Roles,
    schema: Schema,
    train: Dataset,
    unlabelled: Dataset,
    times: np.ndarray | None,
) -> Dataset:
    """The rows of --test, then those of --data that have no target."""
    assert arguments.test
    table = read_table(arguments.test, roles.notation)
    optional = ["target"] if arguments.id else ["target", "id"]
    present = roles.found_in(table, *optional)
    if not present.target:
        message = f"{table.path} has no column {roles.target!r}, so its rows are not scored."
        warnings.warn(message, InputWarning, stacklevel=2)
    without = check_study(arguments, (source.name for source in schema.sources))
    test = present.rows(table, read_like(table, schema, without))
    if roles.group:
        seen = set(map(fold, pd.unique(train.groups)))
        if shared := [group for group in pd.unique(test.groups) if fold(group) in seen]:
            warnings.warn(
                f"{table.path} shares groups of {roles.group!r} with {arguments.data}: "
                f"{listing(shared)}. The scores may flatter a forecast for new groups.",
                InputWarning,
                stacklevel=2,
            )
    if roles.time and times is not None:
        column = table[roles.time]
        later = column.dates() if times.dtype.kind == "M" else column.numbers()
        splitting.warn_of_overlap(roles.time, times, later.to_numpy(), "--test has them so")
    for name in train.X.select_dtypes("category"):  # or joining the rows would make it plain text
        spellings = dict.fromkeys([*train.X[name].cat.categories, *test.X[name].cat.categories])
        for rows in (train, test, unlabelled):
            rows.X[name] = rows.X[name].cat.set_categories(list(spellings))
    return test.followed_by(unlabelled) if len(unlabelled) else test
