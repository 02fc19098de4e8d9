"""A user's own recordings, listed in a table."""

import os
from pathlib import Path

from configs.errors import InputError
from features.names import fold
from features.speech.corpora.corpus import Corpus, Recording, Split, id_key
from features.speech.findings import Findings
from features.tables.reader import Table, read_table

_PARTS = ("audio", "transcript", "segmentation")
_SPLITS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "test": "test",
    "testing": "test",
}


def is_manifest(table: Table) -> bool:
    return "id" in table and ("audio" in table or "transcript" in table)


def read_manifest(path: Path, findings: Findings) -> Corpus:
    """Paths in it start from its own folder."""
    table = read_table(path)
    if not is_manifest(table):
        raise InputError(
            f"{path} is not a manifest: it needs the columns 'id' and 'audio'. Add them, or give "
            "--data the folder of a corpus."
        )
    files = {part: _filled(table, part) for part in _PARTS}
    participants, splits = _filled(table, "participant"), _filled(table, "split")
    recordings: dict[str, Recording] = {}
    users: dict[str, int] = {}
    for row, name in table["id"].text().items():
        place, key = f"{path}, row {row}", id_key(name)
        if not key or key in recordings:
            problem = f"the id {name!r} is used twice" if key else "the id is empty"
            findings.faults.append(f"{place}: {problem}. Give each recording its own.")
            continue
        split = _SPLITS.get(fold(splits.get(row, ""))) if splits else "train"
        if split is None:
            findings.faults.append(
                f"{place}: the split is {splits.get(row, '')!r}. Write 'train' or 'test'."
            )
        found = {}
        for part in (part for part in _PARTS if row in files[part]):
            with findings.collecting(name):
                found[part] = _locate(path.parent, files[part][row], place)
        for file in found.values():
            if (first := users.setdefault(os.path.realpath(file), row)) != row:
                findings.faults.append(f"{place}: {file} is in row {first} too. List it once.")
        if participants and row not in participants:
            findings.note(name, "No participant is named, so it counts as a person of its own.")
        participant = fold(participants[row]) if row in participants else f"id {key}"
        recordings[key] = Recording(name, participant, split or "train", implied={}, **found)
    in_order = tuple(recordings[key] for key in sorted(recordings))
    return Corpus("manifest", "manifest", path, in_order, own_tables=(path,))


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
