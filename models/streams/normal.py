"""What normal running looks like: the statistics that the alarms compare a stream with."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import signal, stats
from sklearn.utils.extmath import randomized_svd

from configs.errors import InputWarning
from features.schema import Schema
from models.streams.arrays import Array, clip

FAST, SLOW = 0.2, 0.02  # weights of the newest row in the moving averages
ABSURD = 100.0  # standard deviations beyond which a reading or a label measures nothing
NEVER = 1e30

MAX_PATTERN_COLUMNS = 200
MAX_ROWS = 10_000  # the latest are used
MIN_ROWS = 50
SHORTEST_FAULT = 12  # rows for which a column must be frozen or empty

_MOST_CELLS = 400_000
_MOST_AXES = 16  # the correction's inputs; more columns are reduced to principal components
_FOLDS = 10
_RIDGE = 1e-3  # added to variances, since some columns are all but copies of others
_FILL_STEPS = 8
_SHORTEST_LOGGER_FAULT = 4
_RESTING_SHARE = 0.2
_SHARES = (0.6, 0.1, 0.3)  # of the false alarms: the fast average, the slow one, and the scatter
_WILD_RATE = 1e-3
_CAUTION = 6.0  # a threshold from this many independent values is doubled
_DEPENDENT = 0.5  # the columns' mean correlation from one row to the next


class Pattern(NamedTuple):
    """How standardised columns move together, and how each row follows from the last."""

    transition: Array  # row = last row @ transition + surprise
    surprise_precision: Array
    precision: Array  # of the rows themselves


def watched(schema: Schema) -> dict[str, list[int]]:
    """By source, the positions of its numeric columns. A text or a sequence has none."""
    found = {
        source.name: [at for at, column in enumerate(source.columns) if column.kind == "number"]
        for source in schema.sources
        if source.steps is None and not source.reads and len(source.columns) <= MAX_PATTERN_COLUMNS
    }
    return {name: positions for name, positions in found.items() if positions}


def watched_columns(schema: Schema) -> list[tuple[str, str]]:
    """The source and the name of each."""
    positions = watched(schema)
    return [
        (s.name, s.columns[at].name) for s in schema.sources for at in positions.get(s.name, ())
    ]


def readings(raw: Mapping[str, np.ndarray], schema: Schema) -> np.ndarray:
    """(rows, watched columns), out of the raw features by source."""
    parts = [raw[name][:, positions] for name, positions in watched(schema).items()]
    return np.concatenate([np.empty((len(next(iter(raw.values()))), 0)), *parts], axis=1)


def rows_needed(columns: int) -> float:
    """To learn how this many columns move together."""
    return max(MIN_ROWS, 3 * columns) if 0 < columns <= MAX_PATTERN_COLUMNS else np.inf


def standardise(xp: Any, values: Array, normal: Mapping[str, Array], limit: float) -> Array:
    """Zero for an empty cell."""
    z = (values - normal["centre"]) * normal["inverse_scale"]
    return clip(xp, xp.where(xp.isnan(z), 0.0, z), -limit, limit)


def is_absurd(xp: Any, values: Array, normal: Mapping[str, Array]) -> Array:
    return xp.abs(standardise(xp, values, normal, 2 * ABSURD)) > ABSURD


def quadratic(xp: Any, values: Array, precision: Array) -> Array:
    """The squared Mahalanobis length of each row."""
    return xp.sum(xp.matmul(values, precision) * values, axis=-1, keepdims=True)


def fill(xp: Any, values: Array, absent: Array, precision: Array) -> Array:
    """Rows with their absent cells at the values that the other cells make likeliest.

    By conjugate gradients, as TFLite cannot solve a linear system.
    """
    values = values * (1 - absent)
    direction = residual = -xp.matmul(values, precision) * absent
    size = xp.sum(residual * residual, axis=-1, keepdims=True)
    for _ in range(_FILL_STEPS):
        pushed = xp.matmul(direction, precision) * absent
        step = size / (xp.sum(direction * pushed, axis=-1, keepdims=True) + 1e-12)
        values, residual = values + step * direction, residual - step * pushed
        before, size = size, xp.sum(residual * residual, axis=-1, keepdims=True)
        direction = residual + size / (before + 1e-12) * direction
    return values


def summarise_run(
    raw: Mapping[str, np.ndarray], schema: Schema, false_alarm_rate: float | None, warn: bool = True
) -> dict[str, np.ndarray]:
    """The statistics of these rows, taken to be in time order. None of them is a row's own.

    With `warn`, says so if the rows are too dependent for alarms that judge them one by one.
    Without a `false_alarm_rate`, there are only the scales that the correction needs.
    """
    latest = min(MAX_ROWS, _MOST_CELLS // max(1, len(watched_columns(schema))))
    values = readings({name: part[-latest:] for name, part in raw.items()}, schema)
    normal = _scales(values)
    if false_alarm_rate is None or not values.size:
        return normal
    normal |= _holds(values) | _gaps(np.isnan(values))
    absent = np.isnan(values) | (normal["inverse_scale"] == 0)
    seen = ~absent.all(axis=1)
    follows = (seen & np.append(False, seen[:-1]))[seen]  # the row before it has readings
    if follows.sum() + 1 < rows_needed(values.shape[1]):
        return normal
    z, absent = standardise(np, values, normal, ABSURD)[seen], absent[seen]
    if (absent & (normal["inverse_scale"] > 0)).any():
        for _ in range(3):
            z = fill(np, z, absent, _precision(z))
    if warn:
        _warn_of_dependence(z, len(next(iter(raw.values()))), false_alarm_rate)
    pattern = _fit_pattern(z, follows, np.ones(len(z), bool))
    return normal | pattern._asdict() | _thresholds(z, follows, false_alarm_rate)


def _scales(values: np.ndarray) -> dict[str, np.ndarray]:
    known = np.ma.masked_invalid(values)
    spread = known.std(axis=0).filled(0.0)
    varies = (known.max(axis=0) > known.min(axis=0)).filled(False) if values.size else spread > 0
    scales = {
        "centre": known.mean(axis=0).filled(0.0),
        "inverse_scale": varies / np.where(varies, spread, 1.0),
    }
    if values.shape[1] <= _MOST_AXES:
        return scales | {"axes": np.eye(values.shape[1])}
    z = standardise(np, values, scales, ABSURD)
    axes = randomized_svd(z, _MOST_AXES, random_state=0)[2].T
    return scales | {"axes": axes / (np.std(z @ axes) or 1.0)}


def _holds(values: np.ndarray) -> dict[str, np.ndarray]:
    """How many equal readings in a row mean that a column, or the whole logger, is frozen.

    A column may rest for any time at an end of its range where it often is, as rainfall at zero.
    """
    limits, resting = np.full((2, values.shape[1]), NEVER)
    for position, cells in enumerate(values.T):
        cells = cells[~np.isnan(cells)]
        levels, counts = np.unique(cells, return_counts=True)
        if len(levels) > 1:
            is_end = counts.argmax() in (0, len(levels) - 1)
            if is_end and counts.max() > _RESTING_SHARE * len(cells):
                resting[position] = levels[counts.argmax()]
            same = (cells[1:] == cells[:-1]) & (cells[1:] != resting[position])
            limits[position] = _hold_limit(same, SHORTEST_FAULT)
    same = (values[1:] == values[:-1]) | np.isnan(values[1:])
    logger = same.all(axis=1)[np.sum(~np.isnan(values[1:]), axis=1) > 1]
    return {
        "hold_limit": limits,
        "resting": resting,
        "logger_limit": np.array([_hold_limit(logger, _SHORTEST_LOGGER_FAULT)]),
    }


def _gaps(absent: np.ndarray) -> dict[str, np.ndarray]:
    """How many empty rows on end mean that a column, or the whole logger, is dead."""
    logger = np.asarray(absent.all(axis=1))
    return {
        "gap_limit": np.array([_hold_limit(column, SHORTEST_FAULT) for column in absent.T]),
        "logger_gap_limit": np.array([_hold_limit(logger, _SHORTEST_LOGGER_FAULT)]),
    }


def _hold_limit(same: np.ndarray, least: int) -> float:
    """Twice the longest normal hold, or what chance repeats give once in a million rows."""
    holds = np.diff(np.flatnonzero(np.concatenate([[True], ~same, [True]])))
    if len(holds) < 10:  # a setting, which changes now and then
        return NEVER
    by_chance = np.log(1e-6) / np.log(max(same.mean(), 1e-6))
    return float(np.ceil(max(least, 2 * holds.max(), by_chance)))


def _precision(rows: np.ndarray) -> np.ndarray:
    covariance = rows.T @ rows / len(rows)
    # A column that never varied is always filled in, and needs only a harmless variance.
    return np.linalg.inv(covariance + np.diag(np.where(np.diag(covariance) > 0, _RIDGE, 1.0)))


def _fit_pattern(z: np.ndarray, follows: np.ndarray, used: np.ndarray) -> Pattern:
    later = np.flatnonzero(follows & used & np.roll(used, 1))
    before, after = z[later - 1], z[later]
    # Shrunk towards each column following itself alone, which matters with few rows.
    gram, width = before.T @ before, z.shape[1]
    own = np.diag(np.sum(before * after, axis=0) / (np.diag(gram) + 1))
    transition = own + np.linalg.solve(
        gram + width * np.eye(width), before.T @ (after - before @ own)
    )
    return Pattern(transition, _precision(after - before @ transition), _precision(z[used]))


def _thresholds(z: np.ndarray, follows: np.ndarray, rate: float) -> dict[str, np.ndarray]:
    """Each block of neighbouring rows is judged by a pattern that was fitted without it."""
    found = []
    for block in np.array_split(np.arange(len(z)), _FOLDS):
        used = np.ones(len(z), bool)
        used[block] = False
        centred = z - z[used].mean(axis=0)
        pattern = _fit_pattern(centred, follows, used)
        span = slice(max(0, block[0] - round(1 / SLOW)), block[-1] + 1)
        surprise = (centred - np.roll(centred, 1, axis=0) @ pattern.transition) * follows[:, None]
        squares = quadratic(np, surprise[span], pattern.surprise_precision)
        each = [
            quadratic(np, _smoothed(surprise[span], FAST), pattern.surprise_precision),
            quadratic(np, _smoothed(centred[span], SLOW), pattern.precision),
            _smoothed(squares, FAST),
            squares,
        ]
        found.append(np.hstack(each)[-len(block) :])
    rates = [*(share * rate for share in _SHARES), _WILD_RATE]
    lengths = np.vstack(found).T
    limits = np.array(list(map(_upper_limit, lengths, rates)))
    # An average forgets slowly, the more so if the rows do, so the run holds few independent ones.
    surviving = min(lengths[1].mean() / z.shape[1], 0.9)  # the share of the rows' variance
    limits[:3] *= 1 + _CAUTION * 2 / np.array([FAST, SLOW * (1 - surviving), FAST]) / len(z)
    return {"thresholds": limits}


def _smoothed(values: np.ndarray, weight: float) -> np.ndarray:
    return signal.lfilter([weight], [1, weight - 1], values, axis=0)


def _upper_limit(lengths: np.ndarray, rate: float) -> float:
    """Dependent rows hold few extremes, so a gamma fit's quantile backs up the observed one."""
    mean, variance = lengths.mean() + 1e-9, lengths.var() + 1e-18
    fitted = stats.gamma.isf(rate, mean**2 / variance, scale=variance / mean)
    return float(max(fitted, np.quantile(lengths, 1 - rate)))


def _warn_of_dependence(z: np.ndarray, rows: int, rate: float) -> None:
    squares = np.sum(z * z, axis=0)
    correlation = np.mean(np.sum(z[1:] * z[:-1], axis=0)[squares > 0] / squares[squares > 0])
    independent = rows * (1 - correlation) / (1 + correlation + 1e-9)
    if correlation > _DEPENDENT and independent * rate < 10:
        warnings.warn(
            "Neighbouring rows resemble each other, as in a sensor log, so they show less of "
            "what is normal than their number suggests. `suspect` and `suspect_column` will then "
            "fire on more clean rows than false_alarm_rate promises. For rows in time order, use "
            "the alarms of `monitor`, which allow for that.",
            InputWarning,
            stacklevel=2,
        )
