"""Joins audio, transcripts and segmentations into recordings by ID, and never by position."""

import filecmp
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from configs.errors import listing
from features.names import label
from features.speech.audio.reading import SUFFIXES
from features.speech.corpora.corpus import TRANSCRIPT_SUFFIX, Recording, id_key
from features.speech.corpora.releases import Place
from features.speech.findings import Findings


def pair(places: Mapping[Path, Place], findings: Findings) -> tuple[Recording, ...]:
    """In the order of their IDs, so that moving or re-casing a folder changes no result."""
    by_id: dict[str, list[Path]] = defaultdict(list)
    for path in places:
        by_id[id_key(path.stem)].append(path)
    recordings, clashes = [], {}
    for key, paths in sorted(by_id.items()):
        paths.sort(key=_preference)
        name, place = label(paths[0].stem), places[paths[0]]
        files: dict[str, Path] = {}
        for path in paths:
            chosen = files.setdefault(_part(path), path)
            is_rival = path.suffix.lower() == chosen.suffix.lower() and not _same(path, chosen)
            if is_rival or places[path].split != place.split:
                clashes[name] = (chosen if is_rival else paths[0], path)
        participant = place.participant or key
        recordings.append(Recording(name, participant, place.split, implied=place.implied, **files))
    if clashes:
        first, second = next(iter(clashes.values()))
        findings.faults.append(
            f"Different recordings share an ID ({listing(clashes)}), such as {first} and {second}. "
            "Rename or remove one, or give --data the folder of one copy."
        )
    return tuple(recordings)


def _part(path: Path) -> str:
    if path.suffix.lower() in SUFFIXES:
        return "audio"
    return "transcript" if path.suffix.lower() == TRANSCRIPT_SUFFIX else "segmentation"


def _preference(path: Path) -> int:
    suffix = path.suffix.lower()
    return SUFFIXES.index(suffix) if suffix in SUFFIXES else len(SUFFIXES)


def _same(first: Path, second: Path) -> bool:
    with suppress(OSError):
        return first == second or filecmp.cmp(first, second, shallow=False)
    return False
