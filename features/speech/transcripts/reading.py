"""Any transcript, with the participant found and their utterances coded `PAR`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from configs.errors import InputError, listing
from features.names import fold
from features.speech.discovery import modules_of
from features.speech.language import LanguageChoice
from features.speech.transcripts.transcript import Transcript
from features.speech.transcripts.turns import INTERVIEWER, PARTICIPANT
from features.speech.transcripts.words import spoken_words
from features.text import decode, read_bytes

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


def parse_transcript(path: Path, language: LanguageChoice) -> tuple[Transcript, str]:
    """The transcript with its own speakers' names, and the file's encoding."""
    content = read_bytes(path, MAX_BYTES, "Keep one interview to a file.")
    text, encoding = decode(content, str(path))
    if not text.strip():
        raise _empty(path)
    # A manifest may give CHAT under any name.
    return _FORMATS.get(path.suffix.lower(), _FORMATS[".cha"]).parse(path, text, language), encoding


def is_transcript(path: Path) -> bool:
    """For a file that might be anything, such as a recorder's own JSON."""
    with suppress(InputError):
        return bool(parse_transcript(path, LanguageChoice())[0].utterances)
    return False


def of_participant(transcript: Transcript, path: Path, speaker: str | None = None) -> Transcript:
    """With the participant as `PAR`, and each utterance's words. `speaker` names them."""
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
        utterances=tuple(
            replace(u, speaker=code(u.speaker), words=spoken_words(u.tokens, transcript.language))
            for u in transcript.utterances
        ),
        body=tuple(map(recoded, transcript.body)),
    )


def participant_of(transcript: Transcript, path: Path, speaker: str | None = None) -> str:
    names = {
        code: {fold(name) for name in (code, *transcript.aliases.get(code, ()))}
        for code in dict.fromkeys(utterance.speaker for utterance in transcript.utterances)
    }
    if not names:
        raise _empty(path)
    named = [code for code in names if speaker and fold(code) == fold(speaker)]
    rules = (
        named or [code for code in names if speaker and fold(speaker) in names[code]],
        [code for code in names if code == PARTICIPANT],
        [code for code in names if names[code] & _PARTICIPANT_ROLES],
        [code for code in names if len(names) == 1 and not names[code] & _INTERVIEWER_ROLES],
    )
    if chosen := next((fits for fits in rules if len(fits) == 1), None):
        return chosen[0]
    if speaker:
        fault = f"has no speaker {speaker!r}. Correct --speaker, or the manifest's speaker column."
    elif len(names) == 1:
        fault = "has no participant, only an interviewer. Name them with --speaker, or remove it."
    else:
        fault = (
            "has several speakers, and none is marked as the participant. Name them with "
            "--speaker, or in a manifest's speaker column."
        )
    raise InputError(f"{path} {fault}\nIts speakers are {listing(names)}.")


def _empty(path: Path) -> InputError:
    return InputError(f"{path} is an empty transcript. Add what was said, or remove the file.")
