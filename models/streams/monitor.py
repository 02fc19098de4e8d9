"""`Monitor`: the rows that wait for labels, and the state that the steps pass along."""

import copy
import os
import warnings
from collections import deque
from collections.abc import Collection, Mapping
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from configs.errors import InputError, InputWarning
from features.frames import to_pandas
from models.forecast.conformal import LEVEL, gaussian_quantile
from models.missing import presence
from models.storage import monitor as storage
from models.streams.alarms import FROZEN, KINDS, Alarms
from models.streams.arrays import pack, unpack
from models.streams.faults import forecast_naming_faults, without_faults
from models.streams.forecast import MonitorForecast
from models.streams.learner import Learner, Ticket
from models.streams.normal import (
    MIN_ROWS,
    is_absurd,
    readings,
    rows_needed,
    summarise_run,
    watched_columns,
)
from models.streams.timeline import Timeline, check_times

MAX_DELAY = 1_000_000
TYPICAL_ROWS = 256
_SCALES = ("centre", "inverse_scale", "axes")


class Monitor:
    """Follows a stream with a fitted regressor, which it does not change. Use `model.monitor()`.

    Attributes:
        model: The regressor.
        level: The share of labels that the intervals are to hold.
        max_delay: The most rows that a row waits for its label.
        rows: How many it has forecast.
        without: The sources to forecast without. Their empty columns raise no alarm.
        passed_over: The rows whose labels the latest call took for codes, and did not learn.
    """

    passed_over: list[int]
    _expired: int  # rows dropped unlabelled since `observe` last had labels

    def __init__(
        self, model: Any, level: float = LEVEL, normal: Any = None, max_delay: int = 10_000
    ) -> None:
        gaussian_quantile(level)  # checks it
        self.max_delay = _checked_delay("max_delay", max_delay, MAX_DELAY)
        typical = model.typical_inputs(TYPICAL_ROWS)
        trained = model.normal_run_ or summarise_run(typical, model.schema_, None)
        forecast = model.forecast_raw(typical, set_aside=False, conflict=False)
        quantiles = np.median(forecast._reach(level), axis=1)
        usual = np.array([np.median(forecast.mean), np.median(forecast.sigma), *quantiles])
        self._assemble(model, float(level), {name: trained[name] for name in _SCALES}, usual)
        if normal is not None:
            self.reset_alarms(normal)
            return
        self._set_alarms(trained)
        if self._columns and "precision" not in trained:
            lacking = "shifts and ramps" if "hold_limit" in trained else "any fault"
            warnings.warn(
                f"The model's training rows left no record from which to alarm on {lacking}. "
                "Give `normal` (--normal) rows of normal running, in time order.",
                InputWarning,
                stacklevel=3,
            )

    @property
    def waiting(self) -> int:
        """How many rows wait for their labels."""
        return len(self._waiting)

    def predict(self, X: Any, times: Any = None) -> MonitorForecast:
        """Forecast the next rows, which then wait for their labels.

        Args:
            X: One row or many, in time order, as the model takes them.
            times: A date or number for each. Rows out of order or at one time are then refused.
                A DatetimeIndex on `X` serves too, and may repeat a time.
        """
        return self._run(X, times)

    def observe(self, y: Any) -> None:
        """Learn the labels of the oldest waiting rows. NaN is for one that will never come."""
        labels = _checked_labels(y)
        expired = (
            f"{self._expired:,} earlier rows waited longer than max_delay ({self.max_delay:,}) "
            "and were dropped"
        )
        if len(labels) > self.waiting:
            raise InputError(
                f"There are {len(labels):,} labels, but {self.waiting:,} rows wait for one"
                + (f" ({expired})" if self._expired else "")
                + ". Nothing was learnt. Call `predict` on a row first, and give its label once."
            )
        if self._expired and 0 < len(labels) < self.waiting:
            raise InputError(
                f"{expired}, so it is unclear whose labels these are. Nothing was learnt. Give one "
                f"for each of the {self.waiting:,} waiting rows, from row "
                f"{self.rows - self.waiting:,} on, with NaN for those that you lack."
            )
        self._expired *= not len(labels)
        self.passed_over = []
        for label in labels:
            self._learn(label)
        self._warn_of_codes()

    def replay(self, X: Any, y: Any, label_delay: int = 1, times: Any = None) -> MonitorForecast:
        """Forecast a log as if each label had arrived `label_delay` rows after its row.

        The last labels are not yet due when the log ends. The next `replay` goes on with them.
        """
        delay = _checked_delay("label_delay", label_delay, self.max_delay)
        return self._run(X, times, _checked_labels(y), delay)

    def reset_alarms(self, normal: Any) -> None:
        """Set the alarms from these rows of normal running, in time order. The correction stays."""
        raw, schema = self.model.raw_inputs(_as_rows(normal)), self.model.schema_
        summary = summarise_run(raw, schema, self.model.false_alarm_rate, warn=False)
        needed = rows_needed(len(self._columns))
        if self._columns and "precision" not in summary and np.isfinite(needed):
            raise InputError(
                f"The normal run is too short: {len(self._columns)} columns take at least "
                f"{needed:.0f} rows in a row with readings. Give a longer one, ideally ten times."
            )
        if len(next(iter(raw.values()))) < MIN_ROWS:
            raise InputError(f"The normal run needs at least {MIN_ROWS} rows. Give a longer one.")
        present = getattr(self, "_alarms", None) and self._alarms.normal
        if not present or any(
            not np.array_equal(present.get(n, ()), v) for n, v in summary.items()
        ):
            self._set_alarms(summary)  # the same run again must not cut an alarm short

    def forget_times(self) -> None:
        """Take the next row whatever its time, as after a logger's clock was set."""
        self._timeline = Timeline()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a folder, with the model in it, from which `deepsplit.load` goes on."""
        with storage.replacing(path) as folder:
            self.write_into(folder)

    def write_into(self, folder: Path) -> None:
        """What `save` writes, for a caller that holds the folder's lock itself."""
        settings = {
            "level": self.level,
            "max_delay": self.max_delay,
            "rows": self.rows,
            "expired": self._expired,
            "timeline": vars(self._timeline),
        }
        arrays = {
            "usual": self._usual,
            "learnt": pack(np, self._learnt),
            "watch": pack(np, self._watch),
            "tickets": np.array([ticket for ticket, _ in self._waiting]),
            "labels": np.array([label for _, label in self._waiting]),
            **{f"scales.{name}": part for name, part in self._learner.scales.items()},
            **{f"normal.{name}": part for name, part in self._alarms.normal.items()},
        }
        storage.write_state(folder, self.model, settings, arrays)

    @classmethod
    def restore(cls, path: str | os.PathLike[str], model: Any) -> Self:
        """The monitor that was saved in `path`, which must have followed this very model."""
        settings, arrays = storage.read_state(Path(path), model)
        scales, normal = (
            {name.removeprefix(start): v for name, v in arrays.items() if name.startswith(start)}
            for start in ("scales.", "normal.")
        )
        self = cls.__new__(cls)
        self._assemble(model, settings["level"], scales, arrays["usual"])
        self._set_alarms(normal)
        self.max_delay, self.rows = settings["max_delay"], settings["rows"]
        self._expired, self._timeline = settings["expired"], Timeline(**settings["timeline"])
        self._learnt = unpack(np, arrays["learnt"], self._learnt)
        self._watch = unpack(np, arrays["watch"], self._watch)
        self._waiting.extend(zip(arrays["tickets"], arrays["labels"].tolist(), strict=True))
        return self

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write the model and the monitor as one checked TFLite file, with the state as a tensor.

        The `.json` beside it describes the tensors, and holds the present state to start from.
        """
        from models.streams.export import export_monitor

        return export_monitor(self, Path(path).expanduser())

    def __repr__(self) -> str:
        name = type(self.model).__name__
        return f"Monitor of a {name}: {self.rows:,} rows seen, {self.waiting:,} waiting for labels"

    def __reduce__(self) -> tuple[Any, ...]:
        state = {k: v for k, v in vars(self).items() if k not in ("_learner", "_alarms")}
        return _rebuilt, (state, self._learner.scales, self._alarms.normal)

    def _assemble(
        self, model: Any, level: float, scales: Mapping[str, np.ndarray], usual: np.ndarray
    ) -> None:
        """`usual` is the model's usual estimate and sigma, and its interval's reach in sigmas."""
        self.model = model.tolerating_drift()  # a copy, so that fitting again cannot change it
        self.level, self.rows, self._usual = level, 0, usual
        self._columns = watched_columns(model.schema_)
        names = list(model.sources_)
        self._source_of = np.array([names.index(source) for source, _ in self._columns], int)
        self._learner = Learner(np, scales, level)
        self._learnt = self._learner.start(usual[1] / model.target_scale_, usual[2:])
        one, nothing = np.ones(1), np.zeros(len(self._columns))
        example = self._learner.predict(self._learnt, one, one, nothing)[1]
        ends = np.cumsum([0, *map(len, example)])
        self._ticket_parts = list(map(slice, ends[:-1], ends[1:]))
        self._waiting: deque[tuple[np.ndarray, float]] = deque()  # a ticket, and any label not due
        self._expired, self._timeline = 0, Timeline()
        self.without: Collection[str] = ()
        self.passed_over = []

    def _set_alarms(self, normal: Mapping[str, np.ndarray]) -> None:
        self._alarms = Alarms(np, normal)
        self._watch = self._alarms.start()

    def _run(
        self, X: Any, times: Any, labels: np.ndarray | None = None, delay: int = 0
    ) -> MonitorForecast:
        X = _as_rows(X)
        index = X.index if isinstance(X, pd.DataFrame) else None
        return self._run_raw(self.model.raw_inputs(X), index, times, labels, delay)

    def _run_raw(
        self,
        raw: dict[str, np.ndarray],
        index: pd.Index | None = None,
        times: Any = None,
        labels: np.ndarray | None = None,
        delay: int = 0,
    ) -> MonitorForecast:
        # Whatever can fail comes before the state changes.
        raw = raw | {name: np.full_like(raw[name], np.nan) for name in self.without}
        values = readings(raw, self.model.schema_)
        index = self.rows + pd.RangeIndex(len(values)) if index is None else index
        if labels is not None and len(labels) != len(index):
            raise InputError(f"There are {len(index):,} rows, but {len(labels):,} labels.")
        timeline, gaps = check_times(self._timeline, index, times, self.rows)
        watch, alarms = self._alarms.run(self._watch, values, gaps, self._wanted())
        column, kind, lasted = alarms.astype(int).T
        source = np.append(self._source_of, -1)[column]
        absurd = is_absurd(np, values, self._alarms.normal)
        kept = without_faults(self.model, raw, absurd, np.where(kind > FROZEN, -1, source))
        estimates, sigmas, used = self.model.estimates_raw(kept)
        values[absurd | (used[:, self._source_of] == 0)] = np.nan

        start, scale, bounds = self.rows, self.model.target_scale_, self.model.bounds_
        tickets = self._issue(estimates, sigmas, values, labels, delay)
        self._watch, self._timeline = watch, timeline
        half_widths, present = tickets.half_widths * scale, presence(list(raw.values()))
        mean = np.clip(estimates + tickets.correction[:, 0] * scale, *bounds)
        return MonitorForecast.of(
            partial(forecast_naming_faults, copy.copy(self.model), kept, index, present, absurd),
            widening=half_widths.sum(axis=1) / self._usual[2:].sum() / sigmas,
            mean=mean,
            correction=mean - estimates,
            alarm=np.array([*(name for _, name in self._columns), ""], object)[column],
            alarm_source=np.array([*raw, ""], object)[source],
            alarm_kind=np.array(KINDS, object)[kind],
            alarm_start=np.where(kind > 0, start + np.arange(len(values)) + 1 - lasted, -1),
            _bounds=np.tile(bounds, (len(values), 1)),
            _half_widths=half_widths,
            _level=np.full(len(values), self.level),
        )

    def _wanted(self) -> np.ndarray:
        """1 for each watched column, but 0 for those of a source in `without`."""
        return np.array([source not in self.without for source, _ in self._columns], float)

    def _issue(
        self,
        estimates: np.ndarray,
        sigmas: np.ndarray,
        values: np.ndarray,
        labels: np.ndarray | None,
        delay: int,
    ) -> Ticket:
        """Each row's ticket, stacked. With `labels`, those that fall due are learnt on the way."""
        scale, waiting = self.model.target_scale_, self._waiting
        estimates = ((estimates - self._usual[0]) / scale)[:, None]
        sigmas = (sigmas / scale)[:, None]
        tickets, self.passed_over = np.empty((len(values), self._ticket_parts[-1].stop)), []
        for row in range(len(values)):
            while labels is not None and len(waiting) >= delay:
                self._learn(waiting[0][1])
            self._learnt, ticket = self._learner.predict(
                self._learnt, estimates[row], sigmas[row], values[row]
            )
            tickets[row] = packed = np.concatenate(ticket)
            waiting.append((packed, np.nan if labels is None else labels[row]))
            self.rows += 1
            if len(waiting) > self.max_delay:
                waiting.popleft()
                self._expired += 1
        self._warn_of_codes()
        return Ticket(*(tickets[:, part] for part in self._ticket_parts))

    def _learn(self, label: float) -> None:
        """Gives the oldest waiting row its label."""
        row, packed = self.rows - self.waiting, self._waiting.popleft()[0]
        ticket = Ticket(*(packed[part] for part in self._ticket_parts))
        standard = (label - self._usual[0]) / self.model.target_scale_
        if self._learner.is_code(self._learnt, ticket, standard):
            self.passed_over.append(row)
        elif np.isfinite(label + ticket.estimate[0]):
            self._learnt = self._learner.observe(self._learnt, ticket, standard)

    def _warn_of_codes(self) -> None:
        if self.passed_over:
            warnings.warn(
                f"{len(self.passed_over):,} label(s), first that of row {self.passed_over[0]:,}, "
                "lie too far from their estimates to be measurements, and were not learnt. If "
                "they are codes for no label, give NaN (--missing). If the target's unit has "
                "changed, convert them.",
                InputWarning,
                stacklevel=3,
            )


def _rebuilt(state: dict[str, Any], scales: Any, normal: Any) -> Monitor:
    monitor = Monitor.__new__(Monitor)
    vars(monitor).update(state, _learner=Learner(np, scales, state["level"]))
    monitor._alarms = Alarms(np, normal)
    return monitor


def _as_rows(X: Any) -> Any:
    """One row may come as a Series or a flat array."""
    X = to_pandas(X)
    if isinstance(X, pd.Series):
        return X.to_frame().T.infer_objects()
    return X if isinstance(X, Mapping | pd.DataFrame) or np.ndim(X) != 1 else [list(X)]


def _checked_delay(name: str, rows: Any, most: int) -> int:
    if isinstance(rows, bool) or not isinstance(rows, Integral) or not 1 <= int(rows) <= most:
        raise InputError(f"{name} must be a whole number of rows from 1 to {most:,}, not {rows!r}.")
    return int(rows)


def _checked_labels(y: Any) -> np.ndarray:
    given = np.asarray(to_pandas(y), object)
    cure = "Give a finite number for each row, or NaN for one that will never come."
    if given.size != max(given.shape, default=1):
        raise InputError(f"The labels have the shape {given.shape}. {cure}")
    if given.size == 1 and isinstance(label := given.item(), float) and not np.isinf(label):
        return np.array([label])  # a stream's usual call, for which pandas is slow
    cells = pd.Series(given.ravel())
    labels = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := ~np.isfinite(labels) & cells.notna().to_numpy()).any():
        raise InputError(f"Label {bad.argmax()} is {cells[bad.argmax()]!r}. {cure}")
    return labels
