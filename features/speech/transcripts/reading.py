"""Any transcript, with the participant found and their utterances coded `PAR`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from configs.errors import InputError, listing
from features.discovery import modules_of
from features.names import fold
from features.speech.language import LanguageChoice
from features.speech.transcripts.formats import plain
from features.speech.transcripts.tokens import spoken_words
from features.speech.transcripts.transcript import (
    INTERVIEWER_ROLES,
    PARTICIPANT_ROLES,
    LayoutError,
    Transcript,
    bare_name,
)
from features.speech.transcripts.turns import INTERVIEWER, PARTICIPANT
from features.text import read_text

MAX_BYTES = 5_000_000
"""An hour of talk takes about a fifth of this, as CHAT with all its tiers or as Whisper's JSON."""

_FORMATS = sorted(modules_of(f"{__package__}.formats"), key=lambda module: module.RANK)
_BY_SUFFIX = {suffix: module for module in _FORMATS for suffix in module.SUFFIXES}
SUFFIXES = tuple(_BY_SUFFIX)
"""Best first: the earlier says more."""
SHARED_SUFFIXES = tuple(s for s, module in _BY_SUFFIX.items() if hasattr(module, "IS_SHARED"))
"""A file with one of these belongs to a corpus only if `is_transcript` says so."""


def read_transcript(path: Path, language: LanguageChoice) -> Transcript:
    """The transcript with its own speakers' names, and each utterance's words."""
    module = _BY_SUFFIX.get(path.suffix.lower(), plain)
    if hasattr(module, "read"):
        text, module = module.read(path), plain
    else:
        text = read_text(path, MAX_BYTES, "Keep one interview to a file.", is_prose=True)
    if not text.strip():
        raise _empty(path)
    try:
        if module is plain:  # Notepad ends any name in .txt, and a manifest may give any name
            known = (m for m in _FORMATS if hasattr(m, "recognises") and m.recognises(text))
            module = next(known, plain)
        found = module.parse(path, text, language)
    except LayoutError as error:
        raise LayoutError(f"{path} {error}") from None
    worded = (replace(u, words=spoken_words(u.tokens, found.language)) for u in found.utterances)
    return replace(found, utterances=tuple(worded))


def is_transcript(path: Path) -> bool:
    """For a file that might be anything, such as a recorder's own JSON or a study's protocol."""
    try:
        found = read_transcript(path, LanguageChoice())
    except InputError as error:
        return isinstance(error, LayoutError) and path.suffix.lower() == ".json"
    turns = [speaker for speaker, _ in groupby(each.speaker for each in found.utterances)]
    is_timed = any(each.span for each in found.utterances)
    return bool(turns) and (is_timed or bool(found.recogniser) or len(set(turns)) < len(turns))


def of_participant(transcript: Transcript, path: Path, speaker: str | None = None) -> Transcript:
    """With the participant as `PAR`. `speaker` names them."""
    if not transcript.utterances and transcript.recogniser:
        return transcript  # it heard no speech, which is no fault of the file's
    chosen = participant_of(transcript, path, speaker)

    def code(name: str) -> str:
        is_kept = name != PARTICIPANT and chosen == PARTICIPANT
        return PARTICIPANT if name == chosen else name if is_kept else INTERVIEWER

    return with_speakers(transcript, [code(each.speaker) for each in transcript.utterances])


def with_speakers(transcript: Transcript, codes: Sequence[str]) -> Transcript:
    """With these speakers, one for each utterance."""
    pairs = list(zip(transcript.utterances, codes, strict=True))
    pending = iter(pairs)

    def recoded(line: str) -> str:
        utterance, code = next(pending)
        return line if code == utterance.speaker else f"*{code}:{line.partition(':')[2]}"

    return replace(
        transcript,
        utterances=tuple(replace(utterance, speaker=code) for utterance, code in pairs),
        body=tuple(recoded(line) if line.startswith("*") else line for line in transcript.body),
    )


def possible_participants(transcript: Transcript) -> list[str]:
    """The speakers who are not interviewers by their role or name."""
    return [
        code for code in transcript.speakers if not _names(transcript, code) & INTERVIEWER_ROLES
    ]


def marked_participant(transcript: Transcript, speaker: str | None = None) -> str | None:
    """The one that `speaker` names, else `PAR`, else one by role, else the only one who can be.

    Where `speaker` names someone who is not there, a speaker of another name is not taken for them.
    """
    codes, wanted = transcript.speakers, fold(speaker.upper()) if speaker else None
    rules = (
        [code for code in codes if fold(code) == wanted]
        or [code for code in codes if wanted in _names(transcript, code)],
        [code for code in codes if code == PARTICIPANT],
        [code for code in codes if _names(transcript, code) & PARTICIPANT_ROLES],
        [] if speaker and transcript.has_speakers else possible_participants(transcript),
    )
    return next((fits[0] for fits in rules if len(fits) == 1), None)


def participant_of(transcript: Transcript, path: Path, speaker: str | None = None) -> str:
    """As `marked_participant`, but it refuses a transcript that leaves them unclear."""
    if not transcript.utterances:
        raise _empty(path)
    if (chosen := marked_participant(transcript, speaker)) is not None:
        return chosen
    if speaker:
        fault = f"has no speaker {speaker!r}. Correct --speaker, or the manifest's speaker column."
    elif not possible_participants(transcript):
        fault = "has no participant, only an interviewer. Name them with --speaker, or remove it."
    else:
        fault = (
            "has several speakers, and none is marked as the participant. Name them with "
            "--speaker, or in a manifest's speaker column."
        )
    raise InputError(f"{path} {fault}\nIts speakers are {listing(transcript.speakers)}.")


def _names(transcript: Transcript, code: str) -> set[str]:
    """A speaker's names and role, whole and bare."""
    names = (code, *transcript.aliases.get(code, ()))
    return {*(fold(name.upper()) for name in names), *map(bare_name, names)}


def _empty(path: Path) -> InputError:
    return InputError(f"{path} is an empty transcript. Add what was said, or remove the file.")
