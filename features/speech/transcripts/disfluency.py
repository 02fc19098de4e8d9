"""The eleven disfluency counts, taken from the participant's own utterances."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from features.speech.transcripts.tokens import Token, repetitions
from features.speech.transcripts.transcript import Transcript
from features.speech.transcripts.turns import dialogue

COUNTS = (
    "interventions",
    "fillers",
    "retraced_phrases",
    "repeats",
    "pauses",
    "trailing_off",
    "hm",
    "replacements",
    "shortened",
    "lengthened",
    "words",
)

_RETRACINGS = {"[/]", "[//]", "[///]", "[/-]"}
_TRAILING_OFF = {"+...", "+..?"}
_REPLACEMENT = re.compile(r"\[::?[^=]")
_HM = re.compile(r"(?:&[-+~]?)?(?:hmm?|mhm)", re.IGNORECASE)
_SHORTENED = re.compile(r"\([^()]++\)")
_LENGTHENED = re.compile(r"(?:[^\W\d_]|[\u0300-\u036f])\)?:")


def participant_counts(transcript: Transcript) -> list[int]:
    counts = Counter(interventions=dialogue(transcript.utterances).count(False))
    for utterance in transcript.utterances:
        if utterance.by_participant:
            counts.update(name for token in utterance.tokens for name in _marks(token))
            counts.update(_scoped_counts(utterance.tokens))
    return [counts[name] for name in COUNTS]


def rates(counts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """(rows, 11) counts per ten seconds. Words are counted in fifties, as in the paper."""
    units = np.array([50 if name == "words" else 1 for name in COUNTS])
    return (counts / units / (seconds[:, None] / 10)).astype(np.float32)


def _marks(token: Token) -> list[str]:
    """The counts to which a token adds one, whatever stands around it."""
    kind, text = token
    stem = text.partition("@")[0]  # what follows names a special form or a language
    found = {
        "fillers": kind == "filler",
        "pauses": kind == "pause",
        "trailing_off": text in _TRAILING_OFF,
        "hm": _HM.fullmatch(stem.replace(":", "")),
        "replacements": _REPLACEMENT.match(text),
        "shortened": kind == "word" and _SHORTENED.search(stem),
        "lengthened": kind == "word" and _LENGTHENED.search(stem),
    }
    return [name for name, present in found.items() if present]


def _scoped_counts(tokens: Sequence[Token]) -> Counter[str]:
    """The counts that depend on which word or group a code applies to."""
    counts: Counter[str] = Counter()
    words = [0]  # so far, in the utterance and in each group that is open
    scope, fresh_group = 0, False  # what a code here would apply to: its words, and its kind
    for kind, text in tokens:
        if kind == "code":
            times = repetitions(text)
            if times is None and text not in _RETRACINGS:
                continue
            counts["repeats"] += 1 if times is None else times - 1
            counts["retraced_phrases"] += fresh_group
            fresh_group = False
            words[-1] += scope * ((times or 1) - 1)
            continue
        if kind == "open":
            words.append(0)
        fresh_group = kind == "close"
        scope = words.pop() if fresh_group else int(kind == "word")
        words[-1] += scope
    counts["words"] = words[0]
    return counts
