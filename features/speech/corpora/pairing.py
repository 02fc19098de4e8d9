"""Joins audio, transcripts and segmentations into recordings by ID, and never by position."""

import filecmp
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from configs.errors import InputError, listing
from features.names import label
from features.problems import Problems
from features.speech.audio.decoding import SUFFIXES as AUDIO_SUFFIXES
from features.speech.corpora.corpus import RECORDING_SUFFIXES, Files, id_key
from features.speech.corpora.releases import Place
from features.speech.language import LanguageChoice, split_words
from features.speech.transcripts.reading import read_transcript
from features.speech.transcripts.segmentation import read_segmentation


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
        by_suffix: dict[str, Path] = {}
        for path in paths:
            first = by_suffix.setdefault(path.suffix.lower(), path)
            if not _same(path, first):
                clashes[name] = (first, path)
            elif places[path].split != place.split:
                clashes[name] = (paths[0], path)
        files = _one_of_each(name, list(by_suffix.values()), problems)
        participant = place.participant or name
        recordings.append(Files(name, participant, place.split, implied=place.implied, **files))
    if clashes:
        first, second = next(iter(clashes.values()))
        problems.faults.append(
            f"Different recordings share an ID ({listing(clashes)}), such as {first} and {second}. "
            "Rename or remove one, or give --data the folder of one copy."
        )
    return tuple(recordings)


def _one_of_each(name: str, paths: Sequence[Path], problems: Problems) -> dict[str, Path]:
    """Of two transcripts that differ, either may hold a person's corrections, so none is chosen."""
    audio = [path for path in paths if path.suffix.lower() in AUDIO_SUFFIXES]
    texts = [p for p in paths if p.suffix.lower() in RECORDING_SUFFIXES and p not in audio]
    marks = [path for path in paths if path not in (*audio, *texts)]
    if len(texts) + len(marks) > 1:  # a table of that name may then be anything
        marks = [path for path in marks if path.suffix.lower() == ".rttm" or _turns(path)]
    files = {"audio": audio[0]} if audio else {}
    for part, rivals, best in (("transcript", texts, _fullest), ("segmentation", marks, _agreed)):
        if chosen := best(rivals) if len(rivals) > 1 else next(iter(rivals), None):
            files[part] = chosen
        elif rivals:
            problems.bad_file(
                name,
                f"{' and '.join(map(str, rivals))} are {part}s of one recording, and differ. "
                "Keep the right one and move the other away, or list the right one in a manifest.",
                shared_by=f"two {part}s",
            )
    return files


def _fullest(paths: Sequence[Path]) -> Path | None:
    """The best of several exports of one text: a recogniser often writes every format."""
    words, speakers = set(), {}
    for path in paths:
        try:
            transcript = read_transcript(path, LanguageChoice("und"))
        except InputError:
            return None
        said = [
            (word, utterance.speaker)
            for utterance in transcript.utterances
            for kind, text in utterance.tokens
            if kind in ("word", "filler")
            for word in split_words(text, "und")
        ]
        words.add("".join(word for word, _ in said))
        if len(transcript.speakers) > 1:
            speakers[path] = pd.factorize(pd.Series([who for _, who in said]))[0].tobytes()
    if len(words) > 1 or len(set(speakers.values())) > 1:
        return None
    return next(iter(speakers), paths[0])


def _agreed(paths: Sequence[Path]) -> Path | None:
    return paths[0] if len(set(map(_turns, paths))) == 1 else None


def _turns(path: Path) -> tuple[object, ...]:
    with suppress(InputError):
        return read_segmentation(path)
    return ()


def _preference(path: Path) -> int:
    return (*RECORDING_SUFFIXES, path.suffix.lower()).index(path.suffix.lower())


def _same(first: Path, second: Path) -> bool:
    with suppress(OSError):
        return first == second or filecmp.cmp(first, second, shallow=False)
    return False
