"""Scores and other facts from the corpus's tables, which are told by their content."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from configs.errors import InputError
from features.names import fold
from features.problems import Problems
from features.speech.corpora.corpus import Corpus, id_key
from features.speech.corpora.tree import squash
from features.tables.column import RawColumn
from features.tables.reader import Table, read_table
from features.text import read_text

MAX_TABLE_BYTES = 20_000_000
TARGET = "(target)"
NO_FILE = "No file has this ID."

_SPELLINGS = {
    "id": ("id", "adressfname", "tkdname"),
    "mmse": ("mmse", "mmse score", "mmse total"),
    "age": ("age",),
    "sex": ("sex", "gender"),
    "education": ("education", "educ"),
    "diagnosis": ("diagnosis", "dx", "label"),
}
_BINARY_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet")
_HEAD_CHARACTERS, _HEAD_LINES = 200_000, 10
_CELL_ENDS = re.compile(r'[;,|"\t\n]')


class Claim(NamedTuple):
    """One cell: what a file says of a recording. The value may be NaN."""

    key: str
    fact: str
    value: Any
    place: str


def usual_name(column: str) -> str:
    """ "sex" for "Gender", and so on. Any other name stays as it is."""
    known = (name for name, spellings in _SPELLINGS.items() if fold(column) in spellings)
    return next(known, column)


def table_claims(
    corpus: Corpus,
    paths: Sequence[Path],
    target: str,
    extra: Collection[str],
    problems: Problems,
    *,
    trusted: bool,
) -> Iterator[Claim]:
    """What these tables say of the recordings. Unless `trusted`, a file may be anything else."""
    keys = {id_key(recording.id) for recording in corpus.recordings}
    read = partial(read_table, missing=corpus.missing)
    for path in paths:
        with problems.collecting():
            table = read(path) if trusted else _read_if_relevant(read, path, keys, target, problems)
            ids = None if table is None else id_column(table, keys)
            if table is None or ids is None:
                if trusted:
                    raise InputError(f"{path} names none of the recordings. Check its ID column.")
                continue
            columns = _columns(table, target, extra)
            if trusted and target and TARGET not in columns and corpus.layout != "manifest":
                problems.note(path, f"This table has no column {target!r}.")
            if columns:
                _note_strangers(path, ids, keys, problems)
            for fact, name in columns.items():
                with problems.collecting():
                    for row, value in _values(table, name, fact).items():
                        if (key := id_key(ids[row])) in keys:
                            yield Claim(key, fact, value, f"{path}, row {row}")


def workbook_claims(corpus: Corpus, path: Path, target: str) -> Iterator[Claim]:
    """Pitt's spreadsheet has a row for each participant, and a column for each visit's MMSE."""
    table = read_table(path, sheet="data", missing=corpus.missing)
    rows = {key.lstrip("0"): row for row, key in table["id"].text().items()}
    numbers: dict[str, pd.Series] = {}
    for recording in corpus.recordings:
        if (row := rows.get(recording.participant.lstrip("0"))) is None:
            continue
        visit = int(recording.id.rpartition("-")[2])
        columns = {"education": "educ", "age": "entryage"}
        if usual_name(target) == "mmse":
            columns[TARGET] = f"mmse{visit + 1}" if visit else "mms"
        for fact, name in columns.items():
            if name in table:
                if name not in numbers:
                    numbers[name] = table[name].numbers()
                value = numbers[name][row] + (visit if fact == "age" else 0)  # a year apart
                yield Claim(id_key(recording.id), fact, value, f"{path}, row {row}")


def _read_if_relevant(
    read: Callable[[Path], Table], path: Path, keys: set[str], target: str, problems: Problems
) -> Table | None:
    """A broken file is a fault if it looks like labels, which must not go missing in silence."""
    words: set[str] = set()
    try:
        if squash(path.stem).startswith("readme") or path.stat().st_size > MAX_TABLE_BYTES:
            return None
        if path.suffix.lower() not in _BINARY_SUFFIXES:
            words = _words(path)
            if not words & keys:
                return None
    except (OSError, InputError):
        if path.suffix:
            problems.note(path, "This file cannot be read, so no labels were taken from it.")
        return None
    try:
        return read(path)
    except InputError as error:
        if words.intersection(_spellings(target)):
            raise
        if not words:
            problems.note(path, f"No labels were taken from it: {error}")
        return None


def _words(path: Path) -> set[str]:
    cells = set(_CELL_ENDS.split(read_text(path, MAX_TABLE_BYTES)[:_HEAD_CHARACTERS]))
    return {id_key(word) for word in cells.union(*map(str.split, cells))}


def is_table_of_ids(path: Path) -> bool:
    """For a text file that could as well be a transcript."""
    with suppress(InputError):
        lines = read_text(path, MAX_TABLE_BYTES)[:_HEAD_CHARACTERS].split("\n")[:_HEAD_LINES]
        rows = (list(map(fold, _CELL_ENDS.split(line))) for line in lines)
        return any(len(cells) > 1 and {*cells} & {*_SPELLINGS["id"]} for cells in rows)
    return False


def _spellings(name: str) -> tuple[str, ...]:
    return (fold(name), *_SPELLINGS.get(usual_name(name), ()))


def _find(table: Table, name: str) -> str | None:
    return next((table[each].name for each in _spellings(name) if each in table), None)


def id_column(table: Table, keys: set[str]) -> pd.Series | None:
    """The ID column by its name, or else by its content, where that cannot be a coincidence."""
    if name := _find(table, "id"):
        names = [name]
    else:
        names, keys = table.names, {key for key in keys if not key.isdecimal()}
    columns = (table[name].text() for name in names)
    return next((cells for cells in columns if keys.intersection(map(id_key, cells))), None)


def _columns(table: Table, target: str, extra: Collection[str]) -> dict[str, str]:
    """From each fact that the table holds to its column."""
    facts = ("age", "sex", "education", "diagnosis", *extra)
    columns = {fact: _find(table, fact) for fact in facts}
    scores = _find(table, target) if target else None
    columns = {fact: name for fact, name in columns.items() if name != scores or fact in extra}
    return {fact: name for fact, name in (columns | {TARGET: scores}).items() if name}


def _values(table: Table, name: str, fact: str) -> pd.Series:
    if fact == TARGET:
        return read_labels(table[name])
    if fact in ("sex", "diagnosis", "speaker", "language"):
        return table[name].categories()
    return table[name].values() if fact in ("age", "education") else typed_or_text(table[name])


def read_labels(column: RawColumn) -> pd.Series:
    """Numbers, or else classes spelt just as they were typed."""
    values = column.numbers() if usual_name(column.name) == "mmse" else column.values()
    if isinstance(values.dtype, pd.CategoricalDtype):
        return column.text().astype(object).where(values.notna())
    return values if values.dtype.kind == "f" else column.numbers()


def typed_or_text(column: RawColumn) -> pd.Series:
    """For a column that may never be used, where a stray cell must not stop a run."""
    with suppress(InputError):
        return column.values()
    return column.categories()


def _note_strangers(path: Path, ids: pd.Series, keys: set[str], problems: Problems) -> None:
    for row, name in ids.items():
        if id_key(name) not in keys:
            problems.note(name or f"row {row}", f"{NO_FILE} It is listed in {path.name}.")
