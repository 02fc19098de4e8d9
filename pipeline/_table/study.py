"""`deepsplit tabular`, from the file to the report."""

import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from configs.errors import InputError, InputWarning, listing
from evaluation.splits import blocked_validation, blocks, highest, rank_units, stratified
from features.names import fold
from features.schema import Schema
from features.tables.reader import Table, read_table
from features.tables.times import read_times
from pipeline._report import Report, counted, joined
from pipeline._run import Run
from pipeline._study import Dataset, Task, check_study, run_study
from pipeline._study.flow import DEFAULT_FOLDS
from pipeline._table import demo, sections, splitting, suspicions
from pipeline._table.arguments import Arguments
from pipeline._table.inputs import Prepared, cluster, divide, find_roles, read_inputs
from pipeline._table.new_rows import read_like, save_groups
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
    if ready.roles.group:
        save_groups(run.folder / "model", ready.train)
    if ready.inputs.tree:
        for source, columns in ready.task.sources.items():
            run.say(f"{source}: {joined(columns)}")
    sections.add_table(report, arguments, ready)
    run.write_report(report)


def prepare(arguments: Arguments) -> Prepared:
    """Reads, checks and splits the table, and finds its sources. It needs no TensorFlow."""
    if arguments.repeats > 1 and not arguments.folds:
        arguments = arguments.model_copy(update={"folds": DEFAULT_FOLDS})
    assert arguments.data
    table = read_table(arguments.data, missing=arguments.missing)
    roles = find_roles(arguments, table)
    frame, inputs = read_inputs(arguments, table, roles)
    rows = roles.rows(table, frame, arguments.classes or None)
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
        str(roles.target),
        sources=sources,
        cluster=partial(cluster, arguments.threshold) if inputs.tree else None,
        folds=arguments.folds or 0,
        method=arguments.method,
        bounds=_bounds(arguments, table, rows),
    )
    if roles.time:
        task = replace(task, ordered=True, cv=blocked_validation(ranks))
        if not roles.group:
            train.groups = blocks(ranks)
            test.groups = len(train) + blocks(np.arange(len(test)))
    return Prepared(roles, inputs, schema, task, train, test)


def _bounds(arguments: Arguments, table: Table, rows: Dataset) -> tuple[float, float] | None:
    if arguments.bounds is None:
        return None
    if rows.has_classes:
        raise InputError(f"{arguments.target!r} holds classes, which have no --bounds. Drop them.")
    floor, ceiling = arguments.bounds
    low, high = -np.inf if floor is None else floor, np.inf if ceiling is None else ceiling
    if not low < high:
        raise InputError(f"--bounds {low:g} {high:g}: give the floor first, then a higher ceiling.")
    if (outside := (rows.y < low) | (rows.y > high)).any():
        raise InputError(
            f"{table.path}, column {arguments.target!r}, row {table.rows[outside.argmax()]}: "
            f"{rows.y[outside][0]:g} lies outside --bounds {low:g} {high:g}. Correct it, give it "
            "to --missing, or widen the bounds."
        )
    return low, high


def _split(
    arguments: Arguments, table: Table, roles: Roles, rows: Dataset
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
    """Positions of the training rows and of the rest; then the training rows' ranks and times."""
    known = rows.labelled
    holds_out = not (arguments.test or arguments.folds)
    _require_rows(table, roles, int(known.sum()), int(known.sum()))
    groups = times = None
    if roles.group:
        splitting.require_filled(table, roles.group, "--group", known & pd.isna(rows.groups))
        groups = rows.groups[known]
    if roles.time and rows.facts is not None:
        every_time = rows.facts["time"].to_numpy()
        splitting.require_filled(
            table, " ".join(roles.times), "--time", known & pd.isna(every_time)
        )
        times = every_time[known]
    ranks = rank_units(int(known.sum()), groups, times, arguments.seed)
    if rows.has_classes and times is None:
        ranks = stratified(ranks, rows.y[known])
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
        splitting.warn_of_overlap(" ".join(roles.times), times[fit], times[held], cause)
    labelled = np.flatnonzero(known)
    rest = np.union1d(labelled[held], np.flatnonzero(~known))
    if times is None:
        return labelled[fit], rest, ranks[fit], None
    return labelled[fit], rest[np.argsort(every_time[rest], kind="stable")], ranks[fit], times[fit]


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
    test = present.rows(table, read_like(table, schema, without), train.has_classes)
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
        later = read_times(table, roles.time)
        if (later.dtype.kind == "M") != (times.dtype.kind == "M"):
            column = table[roles.times[0]]
            later = column.dates() if times.dtype.kind == "M" else column.numbers()
        splitting.warn_of_overlap(
            " ".join(roles.times), times, later.to_numpy(), "--test has them so"
        )
    for name in train.X.select_dtypes("category"):  # or joining the rows would make it plain text
        spellings = dict.fromkeys([*train.X[name].cat.categories, *test.X[name].cat.categories])
        for rows in (train, test, unlabelled):
            rows.X[name] = rows.X[name].cat.set_categories(list(spellings))
    return test.followed_by(unlabelled) if len(unlabelled) else test
