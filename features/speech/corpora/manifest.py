"""A user's own recordings, listed in a table."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from configs.errors import InputError
from features.names import fold
from features.people import are_names, names_a_person
from features.problems import Problems
from features.speech.corpora.corpus import Corpus, Files, Split, as_typed, id_key
from features.speech.corpora.labels import id_column
from features.tables.reader import Table, read_table

_PARTS = ("audio", "transcript", "segmentation")
_MOST_VOICES = 7
_SPLITS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "test": "test",
    "testing": "test",
}


def is_manifest(table: Table) -> bool:
    return "id" in table and ("audio" in table or "transcript" in table)


def read_manifest(path: Path, problems: Problems) -> Corpus:
    """Paths in it start from its own folder."""
    table = read_table(path)
    if not is_manifest(table):
        raise InputError(
            f"{path} is not a manifest: it needs a column 'id', and 'audio' or 'transcript'. Add "
            "them, or give --data the folder of a corpus."
        )
    files = {part: _filled(table, part) for part in _PARTS}
    ids = table["id"].text().map(as_typed)
    sides = _sides(table, ids, problems)
    recordings: dict[str, Files] = {}
    users: dict[str, int] = {}
    for row, name in ids.items():
        place, key = f"{path}, row {row}", id_key(name)
        if not key or key in recordings:
            problem = f"the id {name!r} is used twice" if key else "the id is empty"
            problems.faults.append(f"{place}: {problem}. Give each recording its own.")
            continue
        found: dict[str, Any] = {}
        for part in (part for part in _PARTS if row in files[part]):
            try:
                found[part] = _locate(path.parent, files[part][row], place)
            except InputError as error:
                problems.bad_file(name, str(error), shared_by=f"no {part} file")
        for file in (file for file in found.values() if file.suffix.lower() != ".rttm"):
            if (first := users.setdefault(os.path.realpath(file), row)) != row:
                problems.faults.append(f"{place}: {file} is in row {first} too. List it once.")
        recordings[key] = Files(name, *sides[row], implied={}, **found)
    in_order = tuple(recordings[key] for key in sorted(recordings))
    return Corpus(
        "manifest", "manifest", path, in_order, (path,), person_column=_person_column(table)
    )


def with_labels(corpus: Corpus, path: Path, problems: Problems) -> Corpus:
    """With the participants and the split that a table of labels gives, where it gives them."""
    table = read_table(path)
    ids = id_column(table, {id_key(each.id) for each in corpus.recordings})
    if ids is None:
        return corpus
    sides = {id_key(ids[row]): side for row, side in _sides(table, ids, problems).items()}
    recordings = []
    for each in corpus.recordings:
        participant, split = sides.get(id_key(each.id), (each.id, each.split))
        if id_key(participant) != id_key(each.id):
            each = replace(each, participant=participant)
        recordings.append(replace(each, split=split) if "split" in table else each)
    column = _person_column(table) or corpus.person_column
    return replace(corpus, recordings=tuple(recordings), person_column=column)


def _person_column(table: Table) -> str:
    """`participant`, or else one such as `patient_id`."""
    if "participant" in table:
        return table["participant"].name
    named = {name: table[name].categories() for name in table.names if names_a_person(name)}
    people = [name for name, values in named.items() if _are_people(name, values)]
    return min(people, key=lambda name: named[name].nunique(), default="")


def _are_people(column: str, values: pd.Series) -> bool:
    """`speaker` says which voice is the participant's: a person only if it has many values."""
    return are_names(values) and (fold(column) != "speaker" or values.nunique() > _MOST_VOICES)


def _sides(table: Table, ids: pd.Series, problems: Problems) -> dict[int, tuple[str, Split]]:
    """By row, the participant in their commonest spelling, and the split."""
    splits = _filled(table, "split")
    column = _person_column(table)
    people = table[column].categories().dropna().to_dict() if column else {}
    is_named_once, sides = len(set(people.values())) == len(people), {}
    for row, name in ids.items():
        split = _SPLITS.get(fold(splits.get(row, ""))) if splits else "train"
        if split is None:
            problems.faults.append(
                f"{table.path}, row {row}: the split is {splits.get(row, '')!r}. "
                "Write 'train' or 'test'."
            )
        if people and row not in people and is_named_once:
            problems.faults.append(
                f"{table.path}, row {row}: {column!r} is empty, which may mean the person of the "
                "row above. Name the participant in every row."
            )
        elif people and row not in people:
            problems.note(name, "No participant is named, so it counts as a person of its own.")
        sides[row] = (people.get(row, name), split or "train")
    return sides


def _filled(table: Table, name: str) -> dict[int, str]:
    """A column's cells by row, less those that say "missing". Empty if there is no such column."""
    if name not in table:
        return {}
    return table[name].text()[table[name].categories().notna()].to_dict()


def _locate(folder: Path, written: str, place: str) -> Path:
    for spelling in (written, written.replace("\\", "/")):  # a manifest made on Windows
        if os.path.isfile(folder / spelling):  # noqa: PTH113 (pathlib raises on an overlong name)
            return folder / spelling
    raise InputError(
        f"{place}: there is no file {folder / written}. Paths start from the manifest's folder; "
        "correct it or empty the cell."
    )
