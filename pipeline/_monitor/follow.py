"""From the log and any earlier state to forecasts and a new state."""

import os
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError, InputWarning
from features.files import atomic_folder
from features.names import Names
from features.schema import Schema
from features.tables.reader import read_table
from features.tables.times import read_times, time_columns
from models.forecast.conformal import LEVEL
from models.quick import load_quick
from models.storage import inspect_model, load
from pipeline._monitor.arguments import Arguments
from pipeline._monitor.results import Log, present
from pipeline._run import Run
from pipeline._table.new_rows import read_like, table_schema
from pipeline._table.roles import Roles

_MAX_DELAY = 10_000


def follow_log(arguments: Arguments, run: Run) -> None:
    folder, saved = inspect_model(arguments.model)
    schema, trained = table_schema(folder, saved), Roles.saved_in(folder)
    if saved["estimator"].endswith("Classifier"):
        raise InputError(
            f"The model in {folder} forecasts classes, and the monitor needs a number."
        )
    with run.stage("read", f"Reading {arguments.data}"):
        log = _read_log(arguments.data, arguments, schema, trained)
        normal = None
        if arguments.normal:
            inputs_only = arguments.model_copy(update={"target": None, "id": None, "time": ()})
            normal = _read_log(
                arguments.normal, inputs_only, schema, Roles(notation=trained.notation)
            )
    with ExitStack() as stack:
        # The state is locked from here, and is replaced only if all that follows succeeds.
        draft = arguments.state and stack.enter_context(_new_state(arguments.state, run.out))
        with run.stage("load", "Loading the model"):
            model = (load if arguments.state or arguments.export else load_quick)(folder)
            model.set_aside = arguments.set_aside or model.set_aside
            monitor = _monitor(arguments, model, normal)
        first = monitor.rows
        with run.stage("monitor", f"Following {len(log.X):,} rows"):
            try:
                forecast = monitor.replay(log.X, log.y, arguments.label_delay, log.times)
            except InputError as error:
                hint = " To take the rows as they come, give --ignore-times." * (
                    "its time" in str(error)
                )
                raise InputError(f"{arguments.data}: {error}{hint}") from None
            alone = model.predict_dist(log.X, conflict=False)
        present(run, arguments, log, forecast, alone, monitor.level, first)
        if arguments.export:
            with run.stage("export", "Converting and checking"):
                monitor.export(run.folder / "monitor.tflite")
        if draft:
            monitor.write_into(draft)
            run.say(f"State: {arguments.state}, after {monitor.rows:,} rows")


def _new_state(state: Path, out: Path) -> Any:
    here, there = (Path(os.path.realpath(path)) for path in (state, out))
    if here.is_relative_to(there) or there.is_relative_to(here):
        raise InputError(
            f"--state {state} and --out {out} overlap, and each is replaced whole. "
            "Choose two separate folders."
        )
    return atomic_folder(state, "monitor")


def _monitor(arguments: Arguments, model: Any, normal: Log | None) -> Any:
    from models.streams import Monitor

    state, monitor = arguments.state, None
    if not hasattr(model, "monitor"):
        raise InputError(f"A {type(model).__name__} has no sources to watch. Use tabular's model.")
    if state and state.exists() and any(state.iterdir()):
        monitor = Monitor.restore(state, model)
        if arguments.level not in (None, monitor.level):
            raise InputError(
                f"The state in {state} keeps the level {monitor.level}. "
                "Drop --level, or choose a new folder."
            )
        monitor.max_delay = max(monitor.max_delay, arguments.label_delay)
    try:
        if monitor is None:
            longest = max(_MAX_DELAY, arguments.label_delay)
            return model.monitor(arguments.level or LEVEL, normal and normal.X, longest)
        if normal:
            monitor.reset_alarms(normal.X)
    except InputError as error:
        raise InputError(f"{arguments.normal or arguments.model}: {error}") from None
    return monitor


def _read_log(path: Path, arguments: Arguments, schema: Schema, trained: Roles) -> Log:
    table = read_table(path, trained.notation, missing=arguments.missing)
    known = Names(source.name for source in schema.sources)
    without = [
        schema.sources[known.require(name, f"--without: the model has no source {name!r}.")]
        for name in arguments.without
    ]
    X = read_like(table, schema, [source.name for source in without])
    for column in (column for source in without for column in source.columns):
        X[column.name] = X[column.name].mask(np.ones(len(X), bool))
    found = trained.found_in(table, "target", "id")
    roles = Roles(target=arguments.target or found.target, id=arguments.id or found.id)
    rows = roles.rows(table, X, False)
    if not roles.target and path == arguments.data:
        absent = f"has no column {trained.target!r}" if trained.target else "was given no --target"
        _warn(f"{path} {absent}, so there are no labels: it gets alarms, but no correction.")
    times, names = None, arguments.time or trained.times
    if names and not arguments.ignore_times:
        if arguments.time or all(name in table for name in names):
            times = read_times(table, time_columns(table, names))
        else:
            _warn(f"{path} lacks the time columns of training, so its order is not checked.")
    y = np.asarray(rows.y, float) if roles.target else np.full(len(X), np.nan)
    ids = pd.Series(rows.ids).to_numpy() if roles.id else None
    return Log(X, y, ids, times, roles.target or trained.target or "the target")


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=2)
