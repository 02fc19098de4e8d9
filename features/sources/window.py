"""A window of a signal, as its statistics and its responses to random convolutions."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError, listing
from features.measuring import File, names_files
from features.names import fold
from features.signal_files import SIGNAL_SUFFIXES, read_signal
from features.source import Source

MAX_CHANNELS = 256

_IN_UNITS = ("mean", "spread", "lowest value", "highest value", "size of the mean")
_LAGS = (1, 2, 4, 8, 16, 32)  # in steps
_LEVELS = (-1.0, 0.0, 1.0)  # in standard deviations
_WAVES = ("trend", "curve", "wave 3", "wave 4")
_TAPS, _KERNELS, _DILATIONS = 9, 64, (1, 2, 4, 8)
_FARTHEST_PAIR = 8  # channels further apart than this are not correlated with each other
_TINY, _ROUNDING = 1e-12, 1e-3
_CELLS_AT_ONCE = 2**18
_VOTERS = 9  # rows whose channels say which a source has


class WindowSource(Source):
    """Signals of any length, as arrays of (steps, channels) or paths to CSV or .npy files.

    NaN is a gap, so windows of different lengths may be padded with it.

    Args:
        columns: The columns of signals. Each is measured on its own.
    """

    kind = "window"
    description = "A signal: each channel's statistics, and its responses to random convolutions."
    reads_files = is_wide = True
    batch_size = 512

    channels_: list[list[str]] | None = None  # for each column; "0", "1" ... where none are named
    steps_: int | None = None  # if every training window was as long
    typical_: np.ndarray  # (2, channels): the first column's usual level and spread

    @classmethod
    def recognises(cls, cells: pd.Series, folder: Path) -> bool:
        """Files that many rows share are where the rows came from, and not their signals."""
        return cells.nunique() > len(cells) / 5 and names_files(cells, folder, SIGNAL_SUFFIXES)

    def prepare(self, rows: Sequence[Mapping[str, Any]]) -> None:
        if self.channels_ is None and rows:
            self.channels_ = [_usual_channels([r[c] for r in rows]) for c in self.columns]

    def measure(self, row: Mapping[str, Any]) -> np.ndarray:
        return self.measure_batch([row])[0]

    def measure_batch(self, rows: Sequence[Mapping[str, Any]]) -> list[np.ndarray]:
        """Each column's measures, and last the first column's length."""
        self.prepare(rows)
        columns = [self.windows(rows, position) for position in range(len(self.columns))]
        lengths = np.array([[len(window)] for window in columns[0]], np.float32)
        return list(np.hstack([*map(_measure_windows, columns), lengths]))

    def windows(self, rows: Sequence[Mapping[str, Any]], position: int = 0) -> list[np.ndarray]:
        """The samples in one of the columns, each (steps, channels) in the order of training."""
        assert self.channels_
        return [_window(row[self.columns[position]], self.channels_[position]) for row in rows]

    def fit(self, measured: Sequence[np.ndarray], y: Any, groups: np.ndarray) -> None:
        assert self.channels_
        lengths, count = {int(each[-1]) for each in measured}, len(self.channels_[0])
        self.steps_ = lengths.pop() if len(lengths) == 1 else None
        seen = count + (count > 1)
        usual = pd.DataFrame(np.array([each[: 2 * seen] for each in measured])).mean().fillna(0)
        self.typical_ = np.array([usual[:count], usual[seen : seen + count]], np.float32)

    def fit_transform(self, measured: Sequence[np.ndarray], y: Any, groups: np.ndarray) -> Any:
        """A measure that varies only by rounding, as a centred window's mean does, is blanked."""
        self.fit(measured, y, groups)
        measures, start = self.transform(measured), 0
        for channels in self.channels_ or ():
            own = pd.DataFrame(measures[:, start : start + len(_names(channels))])
            seen, least = len(channels) + (len(channels) > 1), np.full(own.shape[1], _ROUNDING)
            least[: len(_IN_UNITS) * seen] *= np.tile(own.mean()[seen : 2 * seen], len(_IN_UNITS))
            measures[:, start + np.flatnonzero(own.std() < least)] = 0
            start += own.shape[1]
        return measures

    def transform(self, measured: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack(measured)[:, :-1]

    @property
    def sample_shape(self) -> tuple[int, int] | None:
        """That of every window, if they share one; an exported file then takes the samples."""
        if self.steps_ and self.channels_ and len(self.channels_) == 1:
            return self.steps_, len(self.channels_[0])
        return None

    def invent(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        """Noise with the training windows' level and spread."""
        assert self.sample_shape
        noise = rng.standard_normal((rows, *self.sample_shape), np.float32)
        return np.asarray(self.typical_[0] + self.typical_[1] * noise)

    def measure_names(self) -> list[str]:
        """Those of `transform`'s columns, with "" for a convolution, which no one can read."""
        names = []
        for column, channels in zip(self.columns, self.channels_ or (), strict=True):
            prefix = f"{column}: " * (len(self.columns) > 1)
            shown = [f"channel {name}" if name.isdecimal() else name for name in channels]
            names += [name and prefix + name for name in _names(shown)]
        return names


def measure_samples(samples: Any, xp: Any = np) -> Any:
    """(rows, steps, channels) to (rows, measures). `xp` is NumPy, or `keras.ops` for an export.

    Every mean is over the samples that are there, so padding with NaN changes nothing.
    """
    if samples.shape[2] > 1:  # the magnitude is the same however a sensor is turned
        magnitude = xp.sqrt(xp.sum(xp.square(samples), axis=2, keepdims=True))
        samples = xp.concatenate([samples, magnitude], axis=2)
    absent = xp.isnan(samples)
    there = xp.where(absent, np.float32(0), np.float32(1))

    def mean(values: Any, counted: Any = there) -> Any:
        return xp.sum(values * counted, axis=1) / xp.maximum(xp.sum(counted, axis=1), 1.0)

    level = mean(xp.where(absent, 0.0, samples))
    centred = xp.where(absent, 0.0, samples - xp.expand_dims(level, 1))
    deviation = xp.sqrt(mean(xp.square(centred)))
    spread = deviation + 1e-4 * xp.abs(level) + _TINY
    z = centred * xp.expand_dims(deviation / spread / spread, 1)  # 0 if only rounding moves it
    squares = xp.square(z)
    place = (xp.cumsum(there, axis=1) - 0.5) / xp.maximum(xp.sum(there, 1, keepdims=True), 1.0)
    statistics = [
        level,
        spread,
        level + xp.min(centred, axis=1),
        level + xp.max(centred, axis=1),
        xp.abs(level),
        xp.log(spread),
        mean(squares * z),
        xp.log(mean(xp.square(squares)) + 1.0),
        *(mean(xp.maximum(z - cut, 0.0)) for cut in _LEVELS),
        *(-mean(z * xp.cos(place * (np.pi * k))) for k in range(1, len(_WAVES) + 1)),
    ]
    for lag in _LAGS:
        change = mean(xp.square(z - _shifted(z, lag, xp)), there * _shifted(there, lag, xp))
        statistics += [change, xp.log(change + 1e-3)]
    dead = xp.max(there, axis=1) < 0.5
    parts = [xp.where(dead, np.float32("nan"), each) for each in statistics]
    if pairs := _pairs(samples.shape[2]):
        first, second = (
            xp.take(z, np.array(side, "int32"), axis=2) for side in zip(*pairs, strict=True)
        )
        parts.append(mean(first * second, xp.max(there, axis=2, keepdims=True)))
    for dilation in _DILATIONS:
        kernels, biases = _kernels(samples.shape[2], dilation)
        taps = [_shifted(z, (tap - _TAPS // 2) * dilation, xp) for tap in range(_TAPS)]
        responses = xp.maximum(xp.matmul(xp.concatenate(taps, axis=2), kernels) - biases, 0.0)
        parts.append(xp.sqrt(mean(responses, xp.max(there, axis=2, keepdims=True)) + 1e-3))
    return xp.concatenate(parts, axis=1)


def _names(channels: list[str]) -> list[str]:
    """Those of `measure_samples`, with "" for each convolution."""
    channels = [*channels, "magnitude"] if len(channels) > 1 else channels
    statistics = [
        *_IN_UNITS,
        *("log of the spread", "skew", "peakedness"),
        *(f"excess over {cut:+g} s.d." for cut in _LEVELS),
        *_WAVES,
        *(f"{scale}change over {lag} step(s)" for lag in _LAGS for scale in ("", "log of the ")),
    ]
    pairs = [f"{channels[a]} and {channels[b]}: correlation" for a, b in _pairs(len(channels))]
    named = [f"{channel}: {name}" for name in statistics for channel in channels] + pairs
    return named + [""] * _KERNELS * len(_DILATIONS)


def _pairs(channels: int) -> list[tuple[int, int]]:
    return [(a, b) for a, b in combinations(range(channels), 2) if b - a <= _FARTHEST_PAIR]


def _shifted(values: Any, steps: int, xp: Any) -> Any:
    """Each step's value from so many steps later, or zero beyond the ends."""
    if abs(steps) >= values.shape[1]:
        return 0.0 * values
    if steps >= 0:
        return xp.concatenate([values[:, steps:], 0.0 * values[:, :steps]], 1) if steps else values
    return xp.concatenate([0.0 * values[:, steps:], values[:, :steps]], 1)


@cache
def _kernels(channels: int, dilation: int) -> tuple[np.ndarray, np.ndarray]:
    """As in ROCKET (Dempster et al., 2020); each reads one channel or two."""
    rng = np.random.RandomState(dilation)  # saved models rely on its stream, which never changes
    kernels = rng.standard_normal((_TAPS, channels, _KERNELS))
    read = np.zeros((channels, _KERNELS))
    read[rng.randint(channels, size=_KERNELS), np.arange(_KERNELS)] = 1
    read[rng.randint(channels, size=_KERNELS // 2), np.arange(_KERNELS // 2)] = 1
    kernels = ((kernels - kernels.mean(axis=0)) * read).reshape(-1, _KERNELS)
    kernels /= np.linalg.norm(kernels, axis=0)
    return kernels.astype("float32"), rng.uniform(0, 1, _KERNELS).astype("float32")


def padded(windows: Sequence[np.ndarray], steps: int) -> np.ndarray:
    samples = np.full((len(windows), steps, windows[0].shape[1]), np.nan, np.float32)
    for row, window in zip(samples, windows, strict=True):
        row[: len(window)] = window
    return samples


def _measure_windows(windows: Sequence[np.ndarray]) -> np.ndarray:
    measures: dict[int, np.ndarray] = {}
    for rows in _by_length(windows):
        some = [windows[row] for row in rows]
        found = measure_samples(padded(some, max(1, len(some[0]))))
        found[[np.isnan(window).all() for window in some]] = np.nan
        measures |= dict(zip(rows, found, strict=True))
    return np.array([measures[row] for row in range(len(windows))])


def _by_length(windows: Sequence[np.ndarray]) -> Iterator[list[int]]:
    """Rows in batches, the longest first, which are little padded and fit a processor's cache."""
    order = sorted(range(len(windows)), key=lambda row: -len(windows[row]))
    while order:
        steps, channels = windows[order[0]].shape
        count = max(1, _CELLS_AT_ONCE // (max(steps, 1) * max(_KERNELS, _TAPS * channels)))
        yield order[:count]
        order = order[count:]


def _signal(cell: Any) -> tuple[np.ndarray, list[str]]:
    """A cell's samples, and the names of its channels."""
    values, names = read_signal(cell) if isinstance(cell, File) else (cell, None)
    if isinstance(cell, pd.DataFrame):
        names = list(map(str, cell.columns))
    place = str(cell) if isinstance(cell, File) else "The window"
    try:
        with np.errstate(over="ignore"):
            values = np.asarray(values, np.float32)
    except (TypeError, ValueError):
        raise InputError(f"{place} holds more than numbers. Leave only the samples.") from None
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or not 0 < values.shape[1] <= MAX_CHANNELS:
        raise InputError(
            f"{place} has the shape {values.shape}. Give (steps, channels), with at most "
            f"{MAX_CHANNELS} channels."
        )
    if (np.abs(values) > 1e15).any():  # its square would not fit float32
        raise InputError(f"{place} holds infinity or a value beyond 1e15. Put NaN there.")
    return values, names or _numbered(values.shape[1])


def _numbered(count: int) -> list[str]:
    return list(map(str, range(count)))


def _window(cell: Any, channels: list[str]) -> np.ndarray:
    if cell is None:
        return np.empty((0, len(channels)), np.float32)
    values, names = _signal(cell)
    if len(names) == len(channels) and (
        names == channels or _numbered(len(names)) in (names, channels)
    ):
        return values
    ours, theirs = list(map(fold, channels)), list(map(fold, names))
    if sorted(ours) != sorted(theirs):
        place = str(cell) if isinstance(cell, File) else "The window"
        raise InputError(
            f"{place} has {_described(names)}, but the others have {_described(channels)}. "
            "Give every signal the same channels."
        )
    return values[:, [theirs.index(name) for name in ours]]


def _described(channels: list[str]) -> str:
    is_named = channels != _numbered(len(channels))
    return f"the channels {listing(channels)}" if is_named else f"{len(channels)} channel(s)"


def _usual_channels(cells: Sequence[Any]) -> list[str]:
    found: Counter[tuple[str, ...]] = Counter()
    for cell in (cell for cell in cells if cell is not None):
        with suppress(InputError):  # it is reported when it is measured
            found[tuple(_signal(cell)[1])] += 1
        if found.total() == _VOTERS:
            break
    return list(found.most_common(1)[0][0]) if found else ["0"]
