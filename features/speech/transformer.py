"""`SpeechFeatures`: recordings in, a table or a sequence for each source out."""

import os
import tempfile
import warnings
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from configs.errors import InputError, InputWarning, listing, suggestion
from configs.settings import PRESETS
from features.cache import FeatureCache
from features.pretrained.hub import WHISPER
from features.problems import Problems
from features.speech import choosing, material, saving
from features.speech.added import AddedTable, Given
from features.speech.language import LanguageChoice, checked_language
from features.speech.measuring import Measured, measure_all
from features.speech.recording import Recording, Voice
from features.speech.source import SpeechSource, TaskSource
from features.speech.stored import Reading, StoredSpeech, Study
from features.speech.tasks import MEASURED, by_task
from features.speech.transcribing import transcribe_missing
from features.workers import Workers

FEWEST_WITH_SOURCE = 5

_USUAL_RATE = 16_000
_PathLike = str | os.PathLike[str]


class SpeechFeatures(TransformerMixin, BaseEstimator):
    """Turns recordings into the dict of sources that an estimator takes.

    `X` is a DataFrame such as `read_corpus` gives: a row for each recording, with paths in the
    columns `audio`, `transcript` or `segmentation`, and perhaps `participant`.

    Args:
        sources: Names and `SpeechSource` objects. None, or "default" among them, stands for those
            that the training recordings allow.
        language: Such as "pt". By default each transcript's header, else English.
        speaker: The participant's name in transcripts with several speakers.
        preset: "paper" has the paper's sources and counting rules.
        voice: "participant" measures only the audio that time marks give to them.
        sample_rate: 16,000 by default; under "paper", the recordings' commonest.
        add: By the name of a new source, a DataFrame or a file with a row for each id.
        text_model, audio_model: A Hugging Face id or a folder. Giving one adds its embedding to
            the sources.
        transcribe: Have Whisper write the transcripts that are lacking: True, or a folder to keep
            them in.
        asr_model: That Whisper model.
        cache: A folder for measurements. Without one they last as long as the process.
        n_jobs: Recordings to measure at once; -1 for one a core.

    Attributes:
        sources_: By name, each fitted `source` with its `task`.
    """

    def __init__(
        self,
        sources: Sequence[str | SpeechSource] | None = None,
        *,
        language: str | None = None,
        speaker: str | None = None,
        preset: str = "default",
        voice: Voice = "all",
        sample_rate: int | None = None,
        add: Mapping[str, Given] | None = None,
        text_model: str | None = None,
        audio_model: str | None = None,
        transcribe: bool | _PathLike = False,
        asr_model: str | None = None,
        cache: _PathLike | None = None,
        n_jobs: int = -1,
    ) -> None:
        self.sources, self.language, self.speaker, self.preset = sources, language, speaker, preset
        self.voice, self.sample_rate, self.add = voice, sample_rate, add
        self.text_model, self.audio_model = text_model, audio_model
        self.transcribe, self.asr_model = transcribe, asr_model
        self.cache, self.n_jobs = cache, n_jobs

    def fit(self, X: pd.DataFrame, y: Any = None, groups: Any = None) -> Self:
        self.fit_transform(X, y, groups)
        return self

    def fit_transform(self, X: pd.DataFrame, y: Any = None, groups: Any = None) -> dict[str, Any]:
        """Unlike `transform` on the same rows, it never counts a text towards its own norm.

        `groups` names each row's participant, in place of the column `participant`.
        """
        self.__dict__.pop("sources_", None)
        is_measured = _is_measured(X)
        measured, sources = self._measurements(X)
        people = np.asarray(X.get("participant", X.index) if groups is None else groups, object)
        people = np.array([str(p) if pd.notna(p) else f"row {i}" for i, p in enumerate(people)])
        y = None if y is None else np.asarray(y)
        named = self._named()
        fitted, features = {}, {}
        for name, (task, source) in _for_each_task(sources, measured).items():
            values = _values(measured, task, source)
            is_named = source.name in named
            fewest = 1 if is_named else min(FEWEST_WITH_SOURCE, len(X))
            table = source.fit_transform(values, y, people) if any(map(_exists, values)) else None
            if table is not None and has_values(table).sum() >= fewest:
                fitted[name], features[name] = TaskSource(task, source), _indexed(table, X)
            elif is_named and not is_measured:
                message = f"No training recording gives the source {name!r}, so it was left out."
                warnings.warn(message, InputWarning, stacklevel=2)
        if not fitted and not is_measured:
            raise InputError("The recordings give none of the sources. Add audio or transcripts.")
        recordings = [cell.recording for cells in measured.values() for cell in cells if cell]
        self.sources_, self._reading = fitted, self._learnt_reading(recordings, fitted)
        return features

    def transform(self, X: pd.DataFrame) -> dict[str, Any]:
        """By source, a DataFrame with the index of `X`, or an array for a sequence."""
        check_is_fitted(self, "sources_")
        measured, _ = self._measurements(X)
        features = {}
        for name, (task, source) in self.sources_.items():
            table = source.transform(_values(measured, task, source))
            if table.size:
                features[name] = _indexed(table, X)
        return features

    def save(self, folder: _PathLike) -> None:
        """Write speech.json. In an estimator's folder, it lets `deepsplit predict` use the two."""
        self._stored(Study()).write(Path(folder).expanduser())

    @classmethod
    def load(cls, folder: _PathLike, sources: Sequence[SpeechSource] = (), **changes: Any) -> Self:
        """The fitted features of a run's folder, or of one that `save` wrote to.

        No code is stored, so pass your own `sources` again. `changes` sets parameters such as
        `speaker`, `add` and `cache`.
        """
        stored = StoredSpeech.read(Path(folder).expanduser())
        reading, fitted = stored.reading, saving.restored(stored.sources, sources)
        features = cls(
            list({source.name: source for _, source in fitted.values()}.values()),
            preset=stored.preset,
            transcribe=reading.asr_model is not None,
            **reading.model_dump(
                include={"language", "speaker", "voice", "sample_rate", "asr_model"}
            ),
        )
        features.sources_, features._reading = fitted, reading
        return features.set_params(**changes)

    def _stored(self, study: Study) -> StoredSpeech:
        check_is_fitted(self, "sources_")
        sources = saving.stored(self.sources_.values())
        return StoredSpeech(preset=self.preset, sources=sources, reading=self._reading, study=study)

    def _measurements(self, X: Any) -> tuple[dict[str, list[Any]], list[SpeechSource]]:
        """By task, each row's `Measured` or None; and the sources."""
        if _is_measured(X):
            tasks = {task: _cells(corpus[MEASURED]) for task, corpus in by_task(X).items()}
            recordings = [cell.recording for cells in tasks.values() for cell in cells if cell]
            return tasks, [] if hasattr(self, "sources_") else self._choose(recordings)
        problems, tasks = Problems(), by_task(X)
        workers = Workers(jobs=self.n_jobs)
        recordings = self._read(pd.concat(tasks.values()), problems, workers)
        problems.stop_on_faults()
        sources = self._choose(recordings)
        cells = self._measure(recordings, sources, problems, workers)
        problems.stop_on_faults()
        problems.warn()
        starts = {task: position * len(X) for position, task in enumerate(tasks)}
        return {task: cells[start : start + len(X)] for task, start in starts.items()}, sources

    def _read(self, corpus: pd.DataFrame, problems: Problems, workers: Workers) -> list[Recording]:
        if self.preset not in PRESETS:
            raise InputError(
                f"There is no preset {self.preset!r}. {suggestion(self.preset, PRESETS)}"
            )
        if self.voice not in ("all", "participant"):
            raise InputError(f"voice is 'all' or 'participant', not {self.voice!r}.")
        learnt = self._reading if hasattr(self, "sources_") else Reading()
        named = checked_language(self.language)
        language = LanguageChoice(named, *learnt.languages[:1])
        recordings = material.read_material(corpus, language, self.speaker, problems)
        rate = learnt.sample_rate if hasattr(self, "sources_") else self._rate(recordings)
        for recording in recordings:
            recording.rate, recording.voice, recording.decoder = rate, self.voice, learnt.decoder
        if self.transcribe:
            for source in self._choose(recordings):  # a wrong model is named before any work
                source.prepare(recordings)
            folder = _scratch().name if self.transcribe is True else self.transcribe
            asr = (self.asr_model or WHISPER, language, Path(folder).expanduser())
            transcribe_missing(recordings, *asr, self._cache(), workers, problems)
        material.note_mixed_transcribers(recordings, problems, learnt.transcribers)
        return recordings

    def _choose(
        self, recordings: Sequence[Recording], without: Collection[str] = ()
    ) -> list[SpeechSource]:
        """The sources to measure: those fitted, or else those that suit these recordings."""
        tables = self.add or {}
        if hasattr(self, "sources_"):
            kept = {s.name: s for name, (_, s) in self.sources_.items() if name not in without}
            return [
                source.reading(tables.get(name)) if isinstance(source, AddedTable) else source
                for name, source in kept.items()
            ]
        given, is_paper = self._given(), self.preset == "paper"
        names = ["text_embedding"] * bool(self.text_model) + ["audio_embedding"] * bool(
            self.audio_model
        )
        if choosing.DEFAULT in given:
            names += (choosing.paper_sources if is_paper else choosing.usual_sources)(recordings)
        added = [AddedTable(name, table) for name, table in tables.items()]
        given = [*choosing.spelt(set(names) - self._named()), *given, *added]
        options = {"text_model": _model(self.text_model), "audio_model": _model(self.audio_model)}
        counting = {"rules": "authors", "by_word": False} if is_paper else {}
        return choosing.named_sources(given, options | counting)

    def _measure(
        self,
        recordings: Sequence[Recording],
        sources: Sequence[SpeechSource],
        problems: Problems,
        workers: Workers,
    ) -> list[Measured]:
        for source in sources:
            with problems.collecting():
                source.prepare(recordings)
        if problems.faults:
            problems.stop_on_faults()
        if hasattr(self, "sources_"):
            saving.warn_of_changes(self._reading, sources, recordings, self._recogniser())
        if any("words" in source.needs for source in sources):
            material.note_strange_words(recordings, problems)
        silent = bool(self.transcribe) or "machine" in material.transcribers(recordings)
        return measure_all(
            recordings, sources, self._cache(), workers, problems, allow_silent=silent
        )

    def _given(self) -> list[Any]:
        sources = choosing.DEFAULT if self.sources is None else self.sources
        return [sources] if isinstance(sources, str | SpeechSource) else list(sources)

    def _named(self) -> set[str]:
        """The sources that were asked for, as against those that are there by default."""
        names = choosing.spelt(entry for entry in self._given() if isinstance(entry, str))
        return {*names, *(getattr(entry, "name", "") for entry in self._given()), *(self.add or ())}

    def _rate(self, recordings: Sequence[Recording]) -> int:
        rates = Counter(each.kind[1] for each in recordings if each.kind)
        as_recorded = self.preset == "paper" and rates
        return self.sample_rate or (rates.most_common(1)[0][0] if as_recorded else _USUAL_RATE)

    def _cache(self) -> FeatureCache:
        return FeatureCache(None if self.cache is None else Path(self.cache).expanduser())

    def _recogniser(self) -> str | None:
        return _model(self.asr_model or WHISPER) if self.transcribe else None

    def _learnt_reading(
        self, recordings: Sequence[Recording], fitted: Mapping[str, TaskSource]
    ) -> Reading:
        languages = Counter(each.language for each in recordings if each.has("words"))
        return Reading(
            sample_rate=recordings[0].rate,
            voice=self.voice,
            language=checked_language(self.language),
            languages=tuple(language for language, _ in languages.most_common()),
            speaker=self.speaker,
            asr_model=self._recogniser(),
            transcribers=tuple(material.transcribers(recordings)),
            audio_kinds=tuple(material.audio_kinds(recordings)),
            made_with=saving.made_with([s for _, s in fitted.values()], self._recogniser()),
        )


def has_values(table: Any) -> np.ndarray:
    """(rows,): whether each row has anything of this source."""
    known = np.asarray(pd.notna(table))
    return np.asarray(known.any(axis=tuple(range(1, known.ndim))))


def _is_measured(X: Any) -> bool:
    if not isinstance(X, pd.DataFrame) or not len(X):
        raise InputError("SpeechFeatures takes a DataFrame of recordings, as from `read_corpus`.")
    columns = next(iter(by_task(X).values())).columns
    if not len(columns.intersection(["audio", "transcript", "segmentation", MEASURED])):
        raise InputError(
            f"The recordings need paths in a column 'audio' or 'transcript', and have only "
            f"{listing(X.columns)}. Start from `read_corpus`."
        )
    return MEASURED in columns


def _for_each_task(
    sources: Sequence[SpeechSource], tasks: Collection[str]
) -> dict[str, TaskSource]:
    """Each task has its own words and norms, so each gets a copy to fit."""
    return {
        (each := TaskSource(task, copy(source))).name: each
        for source in sources
        for task in ([""] if source.is_per_person else tasks)
    }


def _values(measured: Mapping[str, list[Any]], task: str, source: SpeechSource) -> list[Any]:
    """A source that is no task's own takes its value from the first task that has one."""
    tasks = [cells for name, cells in measured.items() if task in ("", name)]
    rows = zip(*tasks, strict=True) if tasks else [()] * len(next(iter(measured.values())))
    found = ((cell.values.get(source.name) for cell in cells if cell) for cells in rows)
    return [next(filter(_exists, values), None) for values in found]


def _exists(value: Any) -> bool:
    return value is not None


def _cells(column: pd.Series) -> list[Measured | None]:
    return [cell if isinstance(cell, Measured) else None for cell in column]


def _indexed(table: Any, X: pd.DataFrame) -> Any:
    return table.set_axis(X.index) if isinstance(table, pd.DataFrame) else table


def _model(name: _PathLike | None) -> str | None:
    """A folder by its whole path, so that a saved model finds it from anywhere."""
    if name is None:
        return None
    folder = Path(name).expanduser()
    return str(folder.absolute() if folder.is_dir() else name)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="deepsplit-transcripts-")
