"""Recordings to CHAT files. Each is written as it finishes, so a second run takes up the rest."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from configs.errors import InputError
from features.cache import FeatureCache
from features.files import atomic_file
from features.pretrained.hub import require_language
from features.problems import Problems
from features.speech.language import LanguageChoice
from features.speech.material import language_of, read_transcript
from features.speech.pretrained.audio_encoder import Pooling
from features.speech.pretrained.recogniser import (
    Heard,
    recogniser,
    whisper_checkpoint,
    whisper_languages,
)
from features.speech.pretrained.windows import RATE
from features.speech.pretrained.writing import chat_text
from features.speech.recording import Recording
from features.speech.sources.audio_embedding import AudioEmbedding
from features.speech.transcripts.reading import MAX_BYTES
from features.text import read_text
from features.workers import Workers

UNSEGMENTED = (
    "No segmentation says who speaks, so any interviewer's words are included as the participant's."
)

_UNSAFE = re.compile(r"[^\w\- ]")
_STAMP = re.compile(r"Made from ([0-9a-f]{12})")
_LONGEST_NAME = 60


class _Request(NamedTuple):
    model: str
    language: str | None
    path: Path
    stamp: str


def transcribe_missing(
    recordings: Sequence[Recording],
    model: str,
    language: LanguageChoice,
    folder: Path,
    cache: FeatureCache,
    workers: Workers,
    problems: Problems,
) -> None:
    """Gives a transcript to each recording that has audio alone.

    A file that is there already is kept as it is, with whatever a person corrected in it.
    """
    recordings = [each for each in recordings if each.audio and "transcript" not in each.facts]
    checkpoint, choice = whisper_checkpoint(model), LanguageChoice(language.named, usual="")
    spoken = {id(each): language_of(each, choice).given() or None for each in recordings}
    codes = {code for code in spoken.values() if code}
    require_language(model, codes, whisper_languages(checkpoint))
    done, jobs, taken = [], [], set[str]()
    for each in recordings:
        made_from = [each.digest, checkpoint.revision, spoken[id(each)], each.floor]
        stamp = hashlib.sha256(json.dumps(made_from).encode()).hexdigest()[:12]
        path = _place(folder, each.id, stamp, taken)
        taken.add(path.name.casefold())
        if path.exists():
            done.append((each, path))
        else:
            jobs.append((each, _Request(model, spoken[id(each)], path, stamp)))
        if not each.floor:
            problems.note(each.id, UNSEGMENTED)
    for (each, request), result in workers.run(_listen, jobs, "Transcribing"):
        if isinstance(result, InputError):
            problems.bad_file(each.id, str(result), each.audio)
            each.audio = each.kind = None
            continue
        heard, embedding = result
        comments = [f"Made from {request.stamp}.", *[UNSEGMENTED] * (not each.floor)]
        media = each.audio.stem if each.audio else ""
        text = chat_text(heard, checkpoint.label, media, comments, each.segments)
        with atomic_file(request.path) as draft:
            draft.write_text(text, encoding="utf-8")
        done.append((each, request.path))
        if not each.floor:  # the encoder heard just what `audio_embedding` would show it
            cache.write(AudioEmbedding(model), replace(each, voice="all"), embedding)
    for each, path in done:
        each.facts = {**each.facts, "transcript": path}
        read_transcript(each, path, language, None, problems)


def _listen(recording: Recording, request: _Request) -> tuple[dict[str, Heard], np.ndarray | None]:
    sound, pooling = replace(recording, rate=RATE).sound, Pooling()
    if "silent" in sound.flaws:
        return {"PAR": Heard(request.language)}, None
    model = recogniser(request.model)
    heard = model.transcribe(sound.samples, recording.segments, request.language, pooling)
    return heard, pooling.result()


def _place(folder: Path, name: str, stamp: str, taken: set[str]) -> Path:
    """`<id>.cha`, unless that is another recording's, or another model's."""
    stem = _UNSAFE.sub("_", name)[:_LONGEST_NAME].strip() or "_"
    path = folder / f"{stem}.cha"
    found = _STAMP.search(read_text(path, MAX_BYTES)) if path.exists() else None
    is_anothers = path.name.casefold() in taken or (found and found[1] != stamp)
    return folder / f"{stem}.{stamp}.cha" if is_anothers else path
