"""A source's measurement of each row of a table: kept in its cells, cached, or made by a worker."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
import pandas as pd

from configs.errors import InputError, listing, warn
from features.cache import FeatureCache
from features.source import Source
from features.workers import Workers, content_digest, in_threads

_CURES = "Or give --skip-bad to treat bad files as missing, or --ignore to leave a column out."
_Row = dict[str, Any]


@dataclass(frozen=True)
class File:
    """A cell of a source that `reads_files`. `open` works on any machine; the path only here."""

    path: Path
    digest: str
    content: bytes | None = field(default=None, repr=False)

    def open(self) -> BinaryIO:
        return self.path.open("rb") if self.content is None else BytesIO(self.content)

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__


@dataclass(frozen=True)
class MeasuredCell:
    """A cell that carries its row's measurement, so that no fold measures it again."""

    text: str
    beside: tuple[str | None, ...] = field(compare=False, repr=False)  # all the source's cells
    value: Any = field(compare=False, repr=False)

    def __str__(self) -> str:
        return self.text


def measure_table(
    frame: pd.DataFrame,
    sources: Mapping[str, Any],
    *,
    folder: Path = Path(),
    cache: Path | None = None,
    workers: Workers | None = None,
    skip_bad: bool = False,
) -> pd.DataFrame:
    """The table with its files and embeddings measured, so that fitting on it opens no file.

    Paths start from `folder`. The sources are prepared, and are the ones to fit with.
    """
    frame = frame.copy(deep=False)
    for name, source in sources.items():
        if not isinstance(source, Source) or not (source.reads_files or source.made_with()):
            continue
        source.name, columns = name, list(source.columns)
        rows = _rows(source, frame[columns], folder)
        values = _measure(source, rows, FeatureCache(cache), workers, skip_bad)
        if (faults := _faults(source, values, frame.index)) and not skip_bad:
            raise InputError(f"{faults} {_CURES}")
        if faults:
            warn(f"{faults} The source is missing there.")
            values = [None if isinstance(value, InputError) else value for value in values]
        texts = [_texts(row) for row in rows]
        for position, column in enumerate(columns):
            cells = [
                None
                if value is None or not row[position]
                else MeasuredCell(str(row[position]), row, value)
                for row, value in zip(texts, values, strict=True)
            ]
            frame[column] = pd.Series(cells, frame.index, dtype=object)
    return frame


def measure_rows(source: Source, cells: pd.DataFrame) -> list[Any]:
    """The measurement of each row of the source's columns; None where it is missing."""
    values = _measure(source, _rows(source, cells, Path()), FeatureCache())
    if faults := _faults(source, values, cells.index):
        raise InputError(faults)
    return values


def opened_rows(source: Source, cells: pd.DataFrame) -> list[_Row]:
    """The rows as `measure` gets them."""
    return [_opened(source, row) for row in _rows(source, cells, Path())]


def _rows(source: Source, cells: pd.DataFrame, folder: Path) -> list[_Row]:
    def plain(cell: Any) -> Any:
        if isinstance(cell, str):
            if not cell.strip():
                return None
        elif isinstance(cell, np.ndarray) and cell.dtype.kind == "f":
            return None if np.isnan(cell).all() else cell
        elif pd.api.types.is_scalar(cell) and pd.isna(cell):
            return None
        if source.reads_files and isinstance(cell, str | os.PathLike):
            return locate(os.fspath(cell), folder)
        return cell

    columns = [map(plain, values.tolist()) for _, values in cells.items()]
    return [dict(zip(source.columns, row, strict=True)) for row in zip(*columns, strict=True)]


def locate(cell: str, folder: Path) -> Path:
    """The file that a cell names. A table from Windows writes its paths with backslashes."""
    path = Path(cell.strip().replace("\\", "/"))
    return folder / (path.expanduser() if path.parts[:1] == ("~",) else path)


def names_files(cells: pd.Series, folder: Path, suffixes: tuple[str, ...]) -> bool:
    """Whether most cells are paths to such files. Bare names that lead nowhere are mere labels."""
    paths = [c for c in cells if c.strip().lower().endswith(suffixes) and "://" not in c]
    if 2 * len(paths) <= len(cells):
        return False
    some = paths[:: 1 + len(paths) // 50]
    return any(
        "/" in c or "\\" in c or (len(c) < 200 and locate(c, folder).is_file()) for c in some
    )


def _texts(row: _Row) -> tuple[str | None, ...]:
    return tuple(None if cell is None else str(cell) for cell in row.values())


def _measure(
    source: Source,
    rows: list[_Row],
    cache: FeatureCache,
    workers: Workers | None = None,
    skip_bad: bool = False,
) -> list[Any]:
    """Each row's measurement, or its `InputError`. Rows that name the same files share one."""
    found: dict[int, Any] = {}
    wanted: dict[int, _Row] = {}
    firsts: dict[Any, int] = {}
    twins = [firsts.setdefault(_files_named(row) or n, n) for n, row in enumerate(rows)]
    any_cached = False
    for position in firsts.values():
        row = rows[position]
        carried = next((cell for cell in row.values() if isinstance(cell, MeasuredCell)), None)
        if carried and carried.beside == _texts(row):
            found[position] = carried.value
        elif any(cell is not None for cell in row.values()):
            try:
                row = _opened(source, row)
            except InputError as error:
                found[position] = error
                continue
            is_cached, found[position] = cache.read(source, row)
            wanted |= {} if is_cached else {position: row}
            any_cached |= is_cached
    is_doomed = not skip_bad and any(isinstance(value, InputError) for value in found.values())
    if (wanted or any_cached) and not is_doomed:
        source.prepare(list(wanted.values()))
        for position, value in _run(source, wanted, workers):
            found[position] = value
            if not isinstance(value, InputError):
                cache.write(source, wanted[position], value)
    return [found.get(twin) for twin in twins]


def _files_named(row: _Row) -> tuple[Path | None, ...] | None:
    cells = tuple(row.values())
    return cells if all(isinstance(cell, Path | None) for cell in cells) else None


def _opened(source: Source, row: _Row) -> _Row:
    def opened(cell: Any) -> Any:
        if isinstance(cell, MeasuredCell):
            cell = Path(cell.text) if source.reads_files else cell.text
        is_file = source.reads_files and isinstance(cell, Path)
        return File(cell, content_digest(cell)) if is_file else cell

    return {column: opened(cell) for column, cell in row.items()}


def _run(
    source: Source, rows: dict[int, _Row], workers: Workers | None
) -> Iterator[tuple[int, Any]]:
    items, size = list(rows.items()), source.batch_size
    jobs = [(_Batch(dict(items[n : n + size])), source) for n in range(0, len(items), size)]
    workers = workers or Workers(_with_progress if len(jobs) > 1 else _at_once)
    for (batch, _), found in workers.run(_measure_batch, jobs, f"Measuring {source.name}"):
        if isinstance(found, InputError):
            raise found
        yield from zip(batch.rows, found, strict=True)


@dataclass(frozen=True)
class _Batch:
    rows: dict[int, _Row]

    @property
    def files(self) -> Mapping[Path, str]:
        cells = (cell for row in self.rows.values() for cell in row.values())
        return {cell.path: cell.digest for cell in cells if isinstance(cell, File)}

    def for_worker(self, remote: bool) -> Self:
        def packed(cell: Any) -> Any:
            return replace(cell, content=cell.path.read_bytes()) if isinstance(cell, File) else cell

        if not remote:
            return self
        rows = {
            n: {name: packed(cell) for name, cell in row.items()} for n, row in self.rows.items()
        }
        return replace(self, rows=rows)


def _measure_batch(batch: _Batch, source: Source) -> list[Any]:
    """A bad row gives its error in place of a measurement, and spoils no other."""
    try:
        found = source.measure_batch(list(batch.rows.values()))
    except InputError as error:
        if len(batch.rows) == 1:
            return [InputError(str(error))]
        return [_measure_batch(_Batch({n: row}), source)[0] for n, row in batch.rows.items()]
    return [
        pd.Series(value).rename(str) if type(value) is dict else _array(value) for value in found
    ]


def _array(value: Any) -> Any:
    """A bare number or a list of them is a measurement too."""
    return np.atleast_1d(value) if isinstance(value, int | float | np.number | list) else value


def _at_once(function: Callable, jobs: Sequence[Any], label: str) -> Iterable:
    return enumerate(map(function, jobs))


def _with_progress(function: Callable, jobs: Sequence[Any], label: str) -> Iterable:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    console = Console(stderr=True)
    shown = {"console": console, "transient": True, "disable": not console.is_interactive}
    return track(in_threads(function, jobs, 1), escape(label), len(jobs), **shown)  # type: ignore[arg-type]


def _faults(source: Source, values: list[Any], index: pd.Index) -> str:
    """One message for all the bad rows; "" if there are none."""
    bad = [row for row, value in enumerate(values) if isinstance(value, InputError)]
    if not bad:
        return ""
    others = f" These rows have a fault too: {listing(index[bad[1:]])}." * (len(bad) > 1)
    return f"Source {source.name!r}, row {index[bad[0]]}: {values[bad[0]]}{others}"
