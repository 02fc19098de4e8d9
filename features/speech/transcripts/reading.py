"""Any transcript, with the participant found and their utterances coded `PAR`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from configs.errors import InputError, listing
from features.discovery import modules_of
from features.names import fold
from features.speech.language import LanguageChoice
from features.speech.transcripts.transcript import Transcript
from features.speech.transcripts.turns import INTERVIEWER, PARTICIPANT
from features.speech.transcripts.words import spoken_words
from features.text import read_text

MAX_BYTES = 5_000_000
"""An hour of talk takes about a fifth of this, as CHAT with all its tiers or as Whisper's JSON."""

_FORMATS = {
    suffix: module
    for module in sorted(modules_of(f"{__package__}.formats"), key=lambda module: module.RANK)
    for suffix in module.SUFFIXES
}
SUFFIXES = tuple(_FORMATS)
"""Best first: of two transcripts of a recording, the one that says more is read."""

_PARTICIPANT_ROLES = {"participant", "subject", "patient", "target_adult", "target_child"}
_INTERVIEWER_ROLES = {"inv", "int", "investigator", "interviewer", "examiner", "clinician"}


def read_transcript(path: Path, language: LanguageChoice) -> Transcript:
    """The transcript with its own speakers' names, and each utterance's words."""
    text = read_text(path, MAX_BYTES, "Keep one interview to a file.")
    if not text.strip():
        raise _empty(path)
    # A manifest may give CHAT under any name.
    found = _FORMATS.get(path.suffix.lower(), _FORMATS[".cha"]).parse(path, text, language)
    worded = (replace(u, words=spoken_words(u.tokens, found.language)) for u in found.utterances)
    return replace(found, utterances=tuple(worded))


def parse_transcript(path: Path, language: LanguageChoice) -> tuple[Transcript, str]:
    return read_transcript(path, language), "utf-8"


def is_transcript(path: Path) -> bool:
    """For a file that might be anything, such as a recorder's own JSON."""
    with suppress(InputError):
        return bool(read_transcript(path, LanguageChoice()).utterances)
    return False


def of_participant(transcript: Transcript, path: Path, speaker: str | None = None) -> Transcript:
    """With the participant as `PAR`. `speaker` names them."""
    if not transcript.utterances and transcript.recogniser:
        return transcript  # it heard no speech, which is no fault of the file's
    chosen = participant_of(transcript, path, speaker)

    def code(name: str) -> str:
        is_kept = name != PARTICIPANT and chosen == PARTICIPANT
        return PARTICIPANT if name == chosen else name if is_kept else INTERVIEWER

    def recoded(line: str) -> str:
        name, _, said = line[1:].partition(":")
        is_turn = line.startswith("*") and chosen != PARTICIPANT
        return f"*{code(name.strip().upper())}:{said}" if is_turn else line

    return replace(
        transcript,
        utterances=tuple(replace(u, speaker=code(u.speaker)) for u in transcript.utterances),
        body=tuple(map(recoded, transcript.body)),
    )


def marked_participant(transcript: Transcript, speaker: str | None = None) -> str | None:
    """The one that `speaker` names, else `PAR`, else one by their role, else the only speaker.

    Someone who speaks alone under another name than `speaker` is not the participant.
    """
    names = {
        code: {fold(name) for name in (code, *transcript.aliases.get(code, ()))}
        for code in transcript.speakers
    }
    named = [code for code in names if speaker and fold(code) == fold(speaker)]
    is_alone = len(names) == 1 and not (speaker and transcript.has_speakers)
    rules = (
        named or [code for code in names if speaker and fold(speaker) in names[code]],
        [code for code in names if code == PARTICIPANT],
        [code for code in names if names[code] & _PARTICIPANT_ROLES],
        [code for code in names if is_alone and not names[code] & _INTERVIEWER_ROLES],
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
    elif len(transcript.speakers) == 1:
        fault = "has no participant, only an interviewer. Name them with --speaker, or remove it."
    else:
        fault = (
            "has several speakers, and none is marked as the participant. Name them with "
            "--speaker, or in a manifest's speaker column."
        )
    raise InputError(f"{path} {fault}\nIts speakers are {listing(transcript.speakers)}.")


def _empty(path: Path) -> InputError:
    return InputError(f"{path} is an empty transcript. Add what was said, or remove the file.")
