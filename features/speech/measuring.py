"""Every source's measurement of every recording: from the cache, on a worker, or else here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from configs.errors import InputError
from features.cache import FeatureCache
from features.problems import Problems
from features.speech.audio.reading import FLAWS
from features.speech.recording import Recording
from features.speech.source import SpeechSource, measurement
from features.speech.transcripts.turns import last_time_mark, participant_spans
from features.workers import Workers

_SLACK_SECONDS = 2


@dataclass(repr=False)
class Measured:
    """One recording's measurements by source. Some hold words, so it never leaves the machine."""

    recording: Recording
    values: dict[str, Any] = field(default_factory=dict)
    from_cache: bool = False


class SoundCheck(SpeechSource):
    """The audio's length, counted in samples since headers mislead, and its flaws."""

    name = "sound check"
    needs = ("audio",)
    version = 1

    def measure(self, recording: Recording) -> dict[str, float]:
        sound = recording.sound
        return {"seconds": sound.seconds} | {flaw: float(flaw in sound.flaws) for flaw in FLAWS}


def measure_all(
    recordings: Sequence[Recording],
    sources: Sequence[SpeechSource],
    cache: FeatureCache,
    workers: Workers,
    problems: Problems,
    *,
    allow_silent: bool = False,
) -> list[Measured]:
    """It sets each recording's `seconds`, and takes away audio that turns out to be bad.

    Each result is cached as it arrives, so that an interruption or a bad file loses none.
    """
    heard = [SoundCheck(), *(source for source in sources if source.needs == ("audio",))]
    results = {id(recording): Measured(recording) for recording in recordings}
    jobs = []
    for recording in (each for each in recordings if each.audio):
        result, wanted = results[id(recording)], []
        for source in heard:
            is_cached, result.values[source.name] = cache.read(source, recording)
            wanted += [] if is_cached else [source]
        jobs += [(recording, wanted)] if wanted else []
        result.from_cache = not wanted and len(heard) > 1
    faults = {}
    for (recording, wanted), found in workers.run(_measure_audio, jobs, "Measuring audio"):
        if isinstance(found, InputError):
            faults[id(recording)] = str(found)
            continue
        results[id(recording)].values |= found
        for source in wanted:
            cache.write(source, recording, found[source.name])

    for recording in recordings:
        values = results[id(recording)].values
        check = values.pop(SoundCheck.name, None)
        fault = faults.get(id(recording))
        if not fault and check is not None and check["silent"] and not allow_silent:
            fault = f"{recording.audio} is silent. Replace or remove the file."
        if fault:
            problems.bad_file(recording.id, fault, recording.audio)
            recording.audio, recording.kind, check = None, None, None
            values.clear()
        _settle_length(recording, check, problems)
        if recording.voice == "participant" and recording.audio and len(heard) > 1:
            _note_unmarked(recording, problems)
        own = replace(recording)  # a user's source may decode it, and the samples must not stay
        for source in (source for source in sources if source not in heard):
            is_cached, values[source.name] = cache.read(source, own)
            if not is_cached:
                with problems.collecting(recording.id):
                    values[source.name] = measurement(source, own)
                    cache.write(source, own, values[source.name])
    return list(results.values())


def _measure_audio(recording: Recording, sources: Sequence[SpeechSource]) -> dict[str, Any]:
    recording = replace(recording, decoded=recording.sound)
    return {source.name: measurement(source, recording) for source in sources}


def _settle_length(
    recording: Recording, check: Mapping[str, float] | None, problems: Problems
) -> None:
    last_mark = last_time_mark(recording.turns) if recording.has("turns") else np.nan
    recording.seconds = last_mark if check is None else float(check["seconds"])
    for flaw, remark in FLAWS.items():
        if check is not None and check[flaw]:
            problems.note(recording.id, remark)
    if last_mark > recording.seconds + _SLACK_SECONDS:
        remark = "Time marks run past the end of the audio. Check that the two match."
        problems.note(recording.id, remark)


def _note_unmarked(recording: Recording, problems: Problems) -> None:
    if not (recording.has("turns") and participant_spans(recording.turns)):
        problems.note(recording.id, "No time marks say who speaks, so every voice was measured.")
