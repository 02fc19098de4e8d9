"""From the log and any earlier state to forecasts and a new state."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError, warn
from features.files import atomic_folder
from features.tables.reader import Table, read_table
from features.tables.times import read_times, time_columns
from models.forecast.conformal import LEVEL
from models.storage import inspect_model, load
from models.streams import Monitor
from pipeline._monitor.arguments import Arguments
from pipeline._monitor.results import Log, present
from pipeline._run import Run
from pipeline._study.measure import known_sources
from pipeline._table.columns import target_of
from pipeline._table.new_rows import SavedTable, read_like, table_schema

_MAX_DELAY = 10_000
_MOST_CODES = 10


def follow_log(arguments: Arguments, run: Run) -> None:
    with run.stage("load", "Loading the model"):
        folder = inspect_model(arguments.model)[0]
        model = load(folder)
    if not hasattr(model, "monitor"):
        raise InputError(
            f"The model in {folder} is a {type(model).__name__}, and the monitor needs one that "
            "forecasts a number from sources. Train one with tabular."
        )
    if arguments.set_aside is not None:
        model.set_aside = arguments.set_aside
    schema, trained = table_schema(folder, model), SavedTable.saved_in(folder)
    without = known_sources(list(model.sources_), arguments.without)

    def read(path: Path) -> tuple[Table, pd.DataFrame]:
        table = read_table(path, trained.notation, missing=arguments.missing)
        return table, read_like(table, schema, without)

    with run.stage("read", f"Reading {arguments.data}"):
        log = _log(*read(arguments.data), arguments, trained)
        normal = read(arguments.normal)[1] if arguments.normal else None
    # The state is locked from here. It is replaced last, so it never runs ahead of the results.
    draft = arguments.state and run.afterwards.enter_context(_new_state(arguments.state, run.out))
    monitor = _monitor(arguments, model, normal)
    first, monitor.without = monitor.rows, without
    if arguments.ignore_times:
        monitor.forget_times()
    with run.stage("monitor", f"Following {len(log.X):,} rows"):
        try:
            forecast = monitor.replay(log.X, log.y, arguments.label_delay, log.times)
        except InputError as error:
            hint = " To take the rows as they come, give --ignore-times."
            raise InputError(
                f"{arguments.data}: {error}{hint * ('its time' in str(error))}"
            ) from None
        alone = model.predict_dist(log.X, without=monitor.without, conflict=False)
    log.y = _without_codes(arguments, log, np.array(monitor.passed_over, int) - first)
    present(run, arguments, log, forecast, alone, monitor.level, first)
    if arguments.export:
        with run.stage("export", "Converting and checking"):
            monitor.export(run.folder / "monitor.tflite")
    if draft:
        monitor.write_into(draft)
        run.say(f"State: {arguments.state}, after {monitor.rows:,} rows")


def _without_codes(arguments: Arguments, log: Log, passed_over: np.ndarray) -> np.ndarray:
    """The labels to score. What the monitor took for a code is none, wherever it stands."""
    codes = np.unique(log.y[passed_over[passed_over >= 0]])
    if len(codes) > max(_MOST_CODES, np.isfinite(log.y).sum() / 2):
        raise InputError(
            f"{arguments.data}, column {log.target!r}: most labels, such as {codes[0]:g}, lie far "
            "beyond the training targets. Convert them to the unit of training."
        )
    return np.where(np.isin(log.y, codes), np.nan, log.y)


def _new_state(state: Path, out: Path) -> Any:
    here, there = (Path(os.path.realpath(path)) for path in (state, out))
    if here.is_relative_to(there) or there.is_relative_to(here):
        raise InputError(
            f"--state {state} and --out {out} overlap, and each is replaced whole. "
            "Choose two separate folders."
        )
    return atomic_folder(state, "monitor")


def _monitor(arguments: Arguments, model: Any, normal: pd.DataFrame | None) -> Monitor:
    state, monitor = arguments.state, None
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
            return model.monitor(arguments.level or LEVEL, normal, longest)
        if normal is not None:
            monitor.reset_alarms(normal)
    except InputError as error:
        raise InputError(f"{arguments.normal or arguments.model}: {error}") from None
    return monitor


def _log(table: Table, X: pd.DataFrame, arguments: Arguments, trained: SavedTable) -> Log:
    target, id_ = (
        given or (usual if usual and usual in table else None)
        for given, usual in ((arguments.target, trained.target), (arguments.id, trained.id))
    )
    if not target:
        absent = f"has no column {trained.target!r}" if trained.target else "was given no --target"
        warn(f"{table.path} {absent}, so there are no labels: it gets alarms, but no correction.")
    times, names = None, arguments.time or trained.time
    if names and not arguments.ignore_times:
        if arguments.time or all(name in table for name in names):
            times = read_times(table, time_columns(table, names))
        else:
            warn(f"{table.path} lacks the time columns of training, so its order is not checked.")
    y = target_of(table[target], False) if target else np.full(len(X), np.nan)
    ids = table[id_].text().to_numpy(object) if id_ else None
    return Log(X, y, ids, times, target or trained.target or "the target")
