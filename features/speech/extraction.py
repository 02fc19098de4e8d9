"""The feature sets of a corpus: a row for each recording, all NaN where a source is missing."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from features.speech.audio.cache import FeatureCache
from features.speech.audio.measuring import MEASURES, Job, Measurement
from features.speech.audio.survey import Workers, survey
from features.speech.audio.timing import TIMING
from features.speech.corpora.corpus import Recording
from features.speech.findings import Findings
from features.speech.material import Material
from features.speech.recipe import Recipe, SourceName
from features.speech.transcripts import turns
from features.speech.transcripts.disfluency import COUNTS, rates

_CLIPPED_SHARE = 0.01
_SLACK_SECONDS = 2


@dataclass(frozen=True)
class SpeechFeatures:
    """In the order of the corpus's recordings."""

    sources: dict[str, Any]  # interventions is an array (rows, 32, 3), and the others DataFrames
    seconds: np.ndarray
    counts: pd.DataFrame
    from_cache: int

    def present(self, source: str) -> np.ndarray:
        values = np.asarray(self.sources[source])
        return ~np.isnan(values.reshape(len(values), -1)).all(axis=1)

    @property
    def usable(self) -> np.ndarray:
        """Which recordings have any source at all."""
        return np.any([self.present(source) for source in self.sources], axis=0)


def usual_sources(material: Material, training: Collection[str]) -> tuple[SourceName, ...]:
    """The paper's three where there are transcripts; timing stands in where most have none."""
    recordings = [each for each in material.corpus.recordings if each.id in training]
    transcripts = sum(bool(each.transcript) and each.id in material.talks for each in recordings)
    has_audio = any(name in material.headers for name in training)
    wanted: dict[SourceName, bool] = {
        "interventions": any(name in material.talks for name in training),
        "disfluency": transcripts > 0,
        "acoustic": has_audio,
        "timing": has_audio and 2 * transcripts < len(recordings),
    }
    return tuple(source for source, is_wanted in wanted.items() if is_wanted)


def extract(
    material: Material,
    recipe: Recipe,
    cache_folder: Path,
    findings: Findings,
    workers: Workers = Workers(),  # noqa: B008 (it is frozen)
) -> SpeechFeatures:
    recordings, talks = material.corpus.recordings, material.talks
    ids = [recording.id for recording in recordings]
    cache = FeatureCache(cache_folder)
    jobs = {
        each.id: Job(each.audio, recipe.sample_rate, _spans(each.id, material, recipe, findings))
        for each in recordings
        if each.audio and each.id in material.headers
    }
    surveyed = survey(jobs, material.digests, cache, workers, findings)
    measured = surveyed.measured
    seconds = np.array([_seconds(name, material, measured.get(name), findings) for name in ids])
    counts = _stack({name: talk.counts for name, talk in talks.items()}, ids, (len(COUNTS),))

    sources: dict[str, Any] = {}
    for source in recipe.sources:
        if source == "interventions":
            steps = {name: turns.one_hot(talk.steps) for name, talk in talks.items()}
            sources[source] = _stack(steps, ids, (turns.STEPS, len(turns.CHANNELS)))
        elif source == "disfluency":
            sources[source] = pd.DataFrame(rates(counts, seconds), columns=COUNTS)
        else:
            names = cache.functional_names() if source == "acoustic" else TIMING
            values = {name: each[source]["values"] for name, each in measured.items()}
            sources[source] = pd.DataFrame(_stack(values, ids, (len(names),)), columns=names)
    for recording, length in zip(recordings, seconds, strict=True):
        _note_absent_files(recording, length, recipe, findings)
    from_cache = surveyed.from_cache if MEASURES.keys() & recipe.sources else 0
    return SpeechFeatures(sources, seconds, pd.DataFrame(counts, columns=COUNTS), from_cache)


def _stack(values: dict[str, np.ndarray], ids: list[str], shape: tuple[int, ...]) -> np.ndarray:
    missing = np.full(shape, np.nan)
    return np.stack([values.get(name, missing) for name in ids], dtype=np.float32)


def _spans(
    name: str, material: Material, recipe: Recipe, findings: Findings
) -> dict[str, tuple[turns.Span, ...]]:
    """What part of the recording each source hears. Timing needs the participant's silences."""
    sources = [source for source in recipe.sources if source in MEASURES]
    if recipe.voice == "all" or not sources:
        return dict.fromkeys(sources, ())
    spoken = material.talks[name].turns if name in material.talks else ()
    heard = {"acoustic": turns.participant_spans(spoken), "timing": turns.floor_spans(spoken)}
    if not heard["acoustic"]:
        findings.note(name, "No time marks say who speaks, so every voice was measured.")
    return {source: heard[source] for source in sources}


def _seconds(
    name: str, material: Material, measured: dict[str, Measurement] | None, findings: Findings
) -> float:
    """The length of the audio, or else the time of the last utterance, or else NaN."""
    talk = material.talks.get(name)
    last_mark = turns.last_time_mark(talk.turns) if talk else np.nan
    if measured is None:
        return last_mark
    header = material.headers[name]
    decoded = next(iter(measured.values()), {"seconds": header.seconds, "clipped": 0})
    seconds = float(decoded["seconds"])
    if header.cut_short or seconds < header.seconds - _SLACK_SECONDS:
        findings.note(name, "The audio ends before its header says. Check that it is whole.")
    if last_mark > seconds + _SLACK_SECONDS:
        findings.note(name, "Time marks run past the end of the audio. Check that the two match.")
    if decoded["clipped"] > _CLIPPED_SHARE:
        findings.note(name, "Over 1% of the audio is clipped, which distorts acoustic features.")
    return seconds


def _note_absent_files(
    recording: Recording, seconds: float, recipe: Recipe, findings: Findings
) -> None:
    has_turns = recording.transcript or recording.segmentation
    if not has_turns and {"interventions", "disfluency"} & {*recipe.sources}:
        findings.note(recording.id, "There is no transcript or segmentation.")
    if not recording.audio and MEASURES.keys() & recipe.sources:
        findings.note(recording.id, "There is no audio.")
    if recording.transcript and not recording.audio and "disfluency" in recipe.sources:
        findings.note(
            recording.id,
            "With no audio and no time marks, there are no disfluency rates."
            if np.isnan(seconds)
            else "With no audio, disfluency rates take their length from the last time mark.",
        )
