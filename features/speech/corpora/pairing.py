"""Joins audio, transcripts and segmentations into recordings by ID, and never by position."""

import filecmp
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from configs.errors import listing
from features.names import label
from features.problems import Problems
from features.speech.audio.decoding import SUFFIXES as AUDIO_SUFFIXES
from features.speech.corpora.corpus import RECORDING_SUFFIXES, Files, id_key
from features.speech.corpora.releases import Place


def pair(places: Mapping[Path, Place], problems: Problems) -> tuple[Files, ...]:
    """In the order of their IDs, so that moving or re-casing a folder changes no result."""
    by_id: dict[str, list[Path]] = defaultdict(list)
    for path, place in places.items():
        by_id[id_key(place.id or path.stem)].append(path)
    recordings, clashes = [], {}
    for _, paths in sorted(by_id.items()):
        paths.sort(key=_preference)
        place = places[paths[0]]
        name = place.id or label(paths[0].stem)
        files: dict[str, Path] = {}
        for path in paths:
            chosen = files.setdefault(_part(path), path)
            is_rival = path.suffix.lower() == chosen.suffix.lower() and not _same(path, chosen)
            if is_rival or places[path].split != place.split:
                clashes[name] = (chosen if is_rival else paths[0], path)
        participant = place.participant or name
        recordings.append(Files(name, participant, place.split, implied=place.implied, **files))
    if clashes:
        first, second = next(iter(clashes.values()))
        problems.faults.append(
            f"Different recordings share an ID ({listing(clashes)}), such as {first} and {second}. "
            "Rename or remove one, or give --data the folder of one copy."
        )
    return tuple(recordings)


def _part(path: Path) -> str:
    if path.suffix.lower() in AUDIO_SUFFIXES:
        return "audio"
    return "transcript" if path.suffix.lower() in RECORDING_SUFFIXES else "segmentation"


def _preference(path: Path) -> int:
    return (*RECORDING_SUFFIXES, path.suffix.lower()).index(path.suffix.lower())


def _same(first: Path, second: Path) -> bool:
    with suppress(OSError):
        return first == second or filecmp.cmp(first, second, shallow=False)
    return False
