"""Each recording's true length and its flaws, and whether the audio fits its transcript."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from configs.errors import InputError
from features.problems import Problems
from features.speech.audio import activity
from features.speech.audio.reading import FLAWS
from features.speech.measuring import Measurer
from features.speech.recording import Recording
from features.speech.source import SpeechSource
from features.speech.transcripts.turns import Turn, last_time_mark

_SLACK_SECONDS = 2
_FEWEST_WORDS = 20  # to judge a pace
_FASTEST, _FAST = 7, 5  # words a second, pauses included; ordinary speech has under 3.5
_FASTER_THAN_USUAL = 1.75


class SoundCheck(SpeechSource):
    """The length is counted in samples, since headers mislead."""

    name = "sound check"
    needs = ("audio",)
    version = 3

    def measure(self, recording: Recording) -> dict[str, float]:
        sound = recording.sound
        return {flaw: float(flaw in sound.flaws) for flaw in FLAWS} | {
            "seconds": sound.seconds,
            "snr_db": signal_to_noise(sound.samples, sound.rate),
            "clipped_share": sound.clipped,
            # As much of a digest as a float holds. Copies share it, whatever their files' tags.
            "content": int(hashlib.sha256(sound.samples.data).hexdigest()[:13], 16),
        }


def signal_to_noise(samples: np.ndarray, rate: int) -> float:
    """Decibels of speech above the noise, or NaN if it never pauses, as in a held vowel."""
    hop = rate // activity.FRAMES_PER_SECOND
    level = activity.level(samples, hop)
    noise = activity.noise_level(samples, hop, level)
    speech = level[level > noise + 3]
    if not len(speech):
        return np.nan
    return float(10 * np.log10(np.mean(10 ** ((speech - noise) / 10)) - 1))


def check_sounds(
    recordings: Sequence[Recording], measurer: Measurer, problems: Problems, allow_silent: bool
) -> list[Recording]:
    """With their `seconds` and `checks`, and without the audio that turns out to be bad."""
    checked = list(recordings)
    for row, found in measurer.in_audio(recordings, [SoundCheck()], "Checking audio"):
        each = recordings[row]
        if not isinstance(found, InputError):
            checks = found[SoundCheck.name].to_dict()
            if allow_silent or not checks["silent"]:
                checked[row] = replace(each, checks=checks, seconds=checks["seconds"])
                continue
            found = InputError(f"{each.audio} is silent. Replace or remove the file.")
        problems.bad_file(each.id, str(found), each.audio)
        checked[row] = each.without_audio()
    paces = [_pace(each) for each in checked]
    usual = np.median([pace for pace in paces if pace] or [0])
    for row, (each, pace) in enumerate(zip(checked, paces, strict=True)):
        if each.audio and (fault := _cut_short(each, pace, float(usual))):
            problems.bad_file(each.id, fault, shared_by="cut short")
            checked[row] = each.without_audio()
        elif each.audio:
            for flaw in filter(each.checks.get, FLAWS):
                problems.note(each.id, FLAWS[flaw])
    return checked


def runs_past(turns: Sequence[Turn], recording: Recording) -> str:
    """What is wrong, if these time marks end after the recording's audio."""
    if not (recording.audio and last_time_mark(turns) > recording.seconds + _SLACK_SECONDS):
        return ""
    return (
        f"runs past the end of {recording.audio}: it ends at {last_time_mark(turns):.0f} s, and "
        f"the audio at {recording.seconds:.0f} s. Copy the whole recording, or check that the two "
        "belong together."
    )


def _cut_short(each: Recording, pace: float, usual: float) -> str:
    """Every rate would be too high, since the words are all there and the seconds are not."""
    if not each.transcript:
        return ""
    turns, text = each.transcript.utterances, each.file("transcript")
    if last_time_mark(turns) > 0:
        return (fault := runs_past(turns, each)) and f"{text} {fault}"
    is_too_fast = pace > _FASTEST or pace > max(_FAST, _FASTER_THAN_USUAL * usual)
    if not (is_too_fast or each.checks["cut_short"]):
        return ""
    why = f"{pace:.0f} words a second is too fast" if is_too_fast else "its header promises more"
    return (
        f"{each.audio} is cut short against {text}: {why}. Copy the whole recording, or check "
        "that the two belong together."
    )


def _pace(each: Recording) -> float:
    words = sum(len(turn.words) for turn in each.transcript.utterances) if each.transcript else 0
    return words / each.seconds if each.audio and words >= _FEWEST_WORDS else 0.0
