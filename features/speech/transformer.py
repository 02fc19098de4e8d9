"""`SpeechFeatures`: recordings in, a table or a sequence for each source out."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from configs.errors import InputError, InputWarning, listing
from features.cache import FeatureCache, process_folder
from features.pretrained.hub import WHISPER
from features.problems import Problems
from features.speech.added import AddedTable, Given
from features.speech.choosing import DEFAULT, asked_for, fitted_sources
from features.speech.extraction import Extraction, model_name, new_reading
from features.speech.fitting import SourceTables, source_tables
from features.speech.measuring import Measurer
from features.speech.recording import Voice
from features.speech.source import SpeechSource
from features.speech.speakers.interviewers import Interviewers
from features.speech.stored import Reading, StoredSource, StoredSpeech, run_folder
from features.speech.tasks import one_a_row, with_measurements
from features.workers import Workers

_PathLike = str | os.PathLike[str]


class SpeechFeatures(TransformerMixin, BaseEstimator):
    """Turns recordings into the dict of sources that an estimator takes.

    `X` is a DataFrame such as `read_corpus` gives: a row for each recording, with paths in the
    columns `audio`, `transcript` or `segmentation`, and perhaps `participant`.

    Args:
        sources: Names and `SpeechSource` objects. None, or "default" among them, stands for those
            that the training recordings allow.
        language: Such as "pt". By default it is found from the transcripts, or the recordings.
        speaker: Who the participant is: a name in the transcripts, or "first", "second", "left",
            "right", "most" or "all". By default it is worked out.
        preset: "paper" has the paper's sources and counting rules.
        voice: "participant" measures their speech alone, and "all" everyone's. The default is
            "participant", but "all" under "paper".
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
        voice: Voice | None = None,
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
        asr_model = (self.asr_model or WHISPER) if self.transcribe else None
        reading = new_reading(
            asr_model, self.language, self.speaker, self.preset, self.voice, self.sample_rate
        )
        listed = DEFAULT if self.sources is None else self.sources
        given: list[Any] = [listed] if isinstance(listed, str | SpeechSource) else list(listed)
        given += [AddedTable(name, table) for name, table in (self.add or {}).items()]
        extraction = self._extraction(X, reading)
        sources = extraction.choose(given, self.preset, self.text_model, self.audio_model)
        rows = with_measurements(X, extraction.measure(sources))
        extraction.problems.warn()

        asked = asked_for(given)
        fitter = SourceTables(sources, optional={source.name for source in sources} - asked)
        tables = fitter.fit_transform(rows, y, groups)
        fitted = fitted_sources(fitter.sources_)
        for name in sorted({source.name for source in sources} & asked - {s.name for s in fitted}):
            message = f"No training recording gives the source {name!r}, so it was left out."
            warnings.warn(message, InputWarning, stacklevel=2)
        if not tables:
            raise InputError("The recordings give none of the sources. Add audio or transcripts.")
        self.sources_, self._reading = fitter.sources_, extraction.learnt(fitted)
        self._interviewers = extraction.interviewers
        return tables

    def transform(self, X: pd.DataFrame) -> dict[str, Any]:
        """By source, a DataFrame with the index of `X`, or an array for a sequence."""
        check_is_fitted(self, "sources_")
        changes: dict[str, Any] = {"voice": self.voice or self._reading.voice}
        if self.transcribe:
            trained = self._reading.asr_model or WHISPER
            is_other = self.asr_model and not trained.startswith(f"{model_name(self.asr_model)}@")
            changes["asr_model"] = model_name(self.asr_model) if is_other else trained
        reading = self._reading.for_new(self.speaker, self.language, **changes)
        extraction = self._extraction(X, reading, self._interviewers)
        rows = with_measurements(X, extraction.measure(fitted_sources(self.sources_, self.add)))
        extraction.problems.warn()
        return source_tables(self.sources_, rows)

    def save(self, folder: _PathLike) -> None:
        """Writes speech.json. In an estimator's folder, it lets `deepsplit predict` use the two.

        The interviewers' voice prints identify people, and are not saved.
        """
        check_is_fitted(self, "sources_")
        sources = tuple(StoredSource.of(*each) for each in self.sources_.values())
        stored = StoredSpeech(preset=self.preset, sources=sources, reading=self._reading)
        stored.write(Path(folder).expanduser())

    @classmethod
    def load(cls, folder: _PathLike, sources: Sequence[SpeechSource] = (), **changes: Any) -> Self:
        """The fitted features of a run's folder, or of one that `save` wrote to.

        No code is stored, so pass your own `sources` again. `changes` sets parameters such as
        `speaker`, `add` and `cache`.
        """
        stored = StoredSpeech.read(path := Path(folder).expanduser())
        reading, fitted = stored.reading, stored.fitted(sources)
        features = cls(
            fitted_sources(fitted),
            preset=stored.preset,
            transcribe=reading.asr_model is not None,
            **reading.model_dump(
                include={"language", "speaker", "voice", "sample_rate", "asr_model"}
            ),
        )
        features.sources_, features._reading = fitted, reading
        features._interviewers = Interviewers.read(run_folder(path), reading.interviewers)
        return features.set_params(**changes)

    def _extraction(
        self, X: pd.DataFrame, reading: Reading, interviewers: Interviewers | None = None
    ) -> Extraction:
        cache = FeatureCache(None if self.cache is None else Path(self.cache).expanduser())
        folder = process_folder() / "transcripts" if self.transcribe is True else self.transcribe
        transcripts = Path(folder).expanduser() if folder else None
        measurer = Measurer(cache, Workers(jobs=self.n_jobs))
        return Extraction(_recordings(X), reading, measurer, Problems(), transcripts, interviewers)


def _recordings(X: Any) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame) or not len(X):
        raise InputError("SpeechFeatures takes a DataFrame of recordings, as from `read_corpus`.")
    corpus = one_a_row(X)
    if not len(corpus.columns.intersection(["audio", "transcript", "segmentation"])):
        raise InputError(
            f"The recordings need paths in a column 'audio' or 'transcript', and have only "
            f"{listing(X.columns)}. Start from `read_corpus`."
        )
    return corpus
