"""Recordings as the study flow reads them: a corpus for `adress`, and new ones for `predict`."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError, InputWarning, listing
from evaluation.outcome import Outcome
from features.names import Names, label
from features.problems import Problems
from features.speech import caveats
from features.speech.added import AddedTable
from features.speech.baselines import Silence, Words, baseline_sources
from features.speech.choosing import fitted_sources, spelt
from features.speech.corpora.facts import MMSE_RANGE, cases, is_mmse
from features.speech.corpora.finding import find_corpus, find_recordings
from features.speech.corpora.labels import NO_FILE, TARGET, usual_name
from features.speech.corpora.releases import FROM_PITT
from features.speech.corpora.table import corpus_table
from features.speech.extraction import Extraction
from features.speech.fitting import FEWEST_WITH_SOURCE, SourceTables, has_values, source_tables
from features.speech.recording import Recording
from features.speech.source import SpeechSource, TaskSource
from features.speech.sources.covariates import COVARIATES, Covariates
from features.speech.speakers.interviewers import Interviewers
from features.speech.speakers.participant import UNCLEAR
from features.speech.stored import StoredSource, StoredSpeech, Study, run_folder
from features.speech.tasks import OWN_COLUMNS, task_name
from features.speech.transcript_folder import short_digest
from pipeline._features.section import add_results, describe_corpus, describe_method
from pipeline._options import PredictOptions
from pipeline._report import Report, joined
from pipeline._run import Run
from pipeline._speech.arguments import AdressOptions
from pipeline._speech.corpus import (
    CorpusRows,
    added_tables,
    column_name,
    measurer_of,
    open_corpus,
    read_table_of,
    sources_asked,
)
from pipeline._study.labels import read_target
from pipeline._study.reader import Inputs, Reader, Target

_MMSE_CUTOFF = 24
_FEWEST_TO_BE_A_COPY = 20  # words; different people do give one short answer


class _Recordings(Reader):
    inputs = "speech"
    _stored: StoredSpeech

    def __init__(self, measured: CorpusRows, labels: Path | None) -> None:
        self.measured, self.extraction, self._labels = measured, measured.extraction, labels
        self.problems = measured.extraction.problems
        corpus, rows = measured.corpus, measured.rows
        self.path, self.ids = corpus.root, rows.index.to_numpy(object)
        self.noun = "participant" if measured.task else "recording"
        if measured.task or (measured.table["participant"] != measured.table.index).any():
            self.people = rows["participant"].to_numpy(object)
        ours = {*OWN_COLUMNS, "participant", "split"}
        self.names = [
            name for name in rows.columns[rows.notna().any()] if name.partition("@")[0] not in ours
        ]
        self.facts = rows[[*COVARIATES]].assign(case=cases(rows["diagnosis"]))
        self.facts = self.facts.dropna(axis="columns", how="all")
        self.excluded = {"had no recording": self._noted(NO_FILE)}

    def column(self, name: str, flag: str, as_text: bool = False) -> pd.Series:
        values = self.measured.rows[column_name(self.measured.rows, name, flag)]
        return values.astype(object).map(label, na_action="ignore") if as_text else values

    def target(self, name: str, as_classes: bool | None) -> Target:
        corpus, key = self.measured.corpus, f"({name})"
        y = corpus_table(corpus, self.problems, name, labels=self._labels)[TARGET]
        if self.problems.faults:
            self.problems.stop_on_faults()
        if as_classes is False and y.dtype.kind != "f":
            raise InputError(
                f"{self.path}: the target holds text, but the model gives a number. Check --target."
            )
        if is_text := as_classes or y.dtype.kind != "f":
            labels = y.astype(object).map(label, na_action="ignore")
            y = pd.Series(
                read_target(labels, True, f"{self.path}, column {name!r},"), y.index, object
            )
        y = self.measured.by_row(self.measured.table.assign(**{key: y}), [key])[key]
        values = y.to_numpy(object, na_value=None) if is_text else y.to_numpy(float)
        if is_mmse(name):
            return Target("MMSE", values, MMSE_RANGE, _MMSE_CUTOFF)
        return Target(name, values)

    def fingerprints(self, taken: Mapping[str, str]) -> pd.Series:
        marks = [
            (row, mark)
            for positions in self.measured.positions
            for row, at in enumerate(positions)
            for mark in (_fingerprints(self.extraction.recordings[at]) if at >= 0 else ())
        ]
        return pd.Series([mark for _, mark in marks], [row for row, _ in marks], object)

    def _noted(self, words: str) -> list[str]:
        """The ids with a note that holds these words."""
        notes = self.problems.notes.items()
        return list(dict.fromkeys(name for note, names in notes if words in note for name in names))

    def _add_results(
        self, run: Run, report: Report, fitted: Mapping[str, TaskSource], X: Any, ids: np.ndarray
    ) -> None:
        corpus, rows = self.measured.corpus, self.measured.rows.loc[ids]
        add_results(run, report, corpus, self.extraction, self._stored, fitted, X, rows)


class CorpusReader(_Recordings):
    def __init__(self, run: Run, arguments: AdressOptions, path: Path) -> None:
        self._arguments, (low, high), cutoff = arguments, MMSE_RANGE, arguments.cutoff
        if any(map(is_mmse, arguments.target)) and cutoff is not None and not low < cutoff <= high:
            raise InputError(f"--cutoff {cutoff:g} is no MMSE. Give one from 1 to {high}.")
        measured = open_corpus(run, arguments, path, find_corpus)
        if arguments.demo:
            measured.corpus = replace(measured.corpus, layout="synthetic", title="synthetic corpus")
        run.terminal.status(f"Found {describe_corpus(measured.corpus)}")
        super().__init__(measured, arguments.labels)
        # A target may go by another name here, such as "Gender" for "sex".
        self._targets = {usual_name(name) for name in arguments.target}
        self.names = [name for name in self.names if usual_name(name) not in self._targets]
        assert self.facts is not None
        self.facts = self.facts.drop(columns=list(self._targets), errors="ignore")
        self.is_test = (measured.rows["split"] == "test").to_numpy()

    def target(self, name: str, as_classes: bool | None) -> Target:
        target = super().target(name, as_classes)
        assert self.is_test is not None
        unscored = pd.isna(target.y)
        for each in self.ids[unscored & ~self.is_test]:
            self.problems.note(each, f"No {target.name} is given, so it was left out of training.")
        if not unscored[self.is_test].all():
            for each in self.ids[unscored & self.is_test]:
                self.problems.note(each, f"No {target.name} is given, so it was not scored.")
        elif self.is_test.any() and not self._arguments.folds:
            self.problems.note(
                "test set",
                f"No table with an ID and a {name!r} column lists these recordings, so nothing "
                "was scored. Put one under --data, or give --labels.",
            )
        return target

    def measure(self, run: Run, training: np.ndarray, taken: Mapping[str, str]) -> Inputs:
        measured, arguments, targets = self.measured, self._arguments, self._targets
        extraction, trained_on = self.extraction, measured.recordings_of(training)
        with run.stage("features"):
            sources = extraction.choose(**sources_asked(arguments, taken), training=trained_on)
            sources = [Covariates(targets) if isinstance(s, Covariates) else s for s in sources]
            rows = measured.measure(sources, baseline_sources(sources))
        sources, fitted, unusable = self._keep_what_training_has(sources, rows, training)
        self._reading = extraction.learnt(sources, trained_on)
        if len(arguments.target) == 1:  # so that a later default cannot change them
            run.record(sources=[each.name for each in sources if not isinstance(each, AddedTable)])
        words = Words()
        has_words = has_values(words.fit_transform(rows[training])).sum() >= FEWEST_WITH_SOURCE
        lengths = [each.seconds for each in extraction.recordings] + [np.nan]
        covariates = rows[[name for name in COVARIATES if name not in targets]].assign(
            **{f"seconds {n}": np.take(lengths, at) for n, at in enumerate(measured.positions)}
        )
        tables = {"covariates": covariates, "silence": self._silence(rows, training)}
        tables = {name: t.dropna(axis="columns", how="all") for name, t in tables.items()}
        caveats.warn_of_mixed_audio(extraction.recordings, sources)
        self.problems.warn()
        reduced = run.settings(self.regime).pca
        return Inputs(
            rows,
            dict.fromkeys(fitted),
            features=SourceTables(sources),
            tables={name: t.reset_index(drop=True) for name, t in tables.items() if t.size},
            baseline_features={"words": words} if has_words and words.tables_.sources_ else {},
            unusable={
                "had an unclear speaker": unusable & np.isin(self.ids, self._noted(UNCLEAR)),
                "had none of the sources": unusable,
            },
            readable=_readable(fitted),
            methods=describe_method(
                measured.corpus, extraction, self._reading, sources, arguments.preset
            ),
            settings={
                "pca": {n: reduced[s.name] for n, (_, s) in fitted.items() if s.name in reduced}
            },
        )

    def report(self, run: Run, target: str) -> Report:
        arguments, found = self._arguments, describe_corpus(self.measured.corpus)
        run.say(f"{found}.")
        title = f"{target[0].upper()}{target[1:]} from {'synthetic ' * arguments.demo}speech"
        return Report(title, f"{found}. {arguments.preset.capitalize()} preset.")

    def save(self, run: Run, outcome: Outcome) -> None:
        sources = tuple(StoredSource.of(*each) for each in outcome.transformer.sources_.values())
        study = Study(
            target=outcome.task.target,
            task=self.measured.task,
            visit=self.measured.visit,
            missing=self._arguments.missing,
            layout=self.measured.corpus.layout,
            synthetic=self._arguments.demo,
        )
        preset = self._arguments.preset
        self._stored = StoredSpeech(
            preset=preset, sources=sources, reading=self._reading, study=study
        )
        self._stored.write(run.folder / "model")
        assert self.extraction.interviewers is not None
        self.extraction.interviewers.write(run.folder)

    def describe(self, run: Run, report: Report, outcome: Outcome) -> None:
        used = outcome.train.followed_by(outcome.test) if len(outcome.test) else outcome.train
        self._add_results(run, report, outcome.transformer.sources_, used.X, used.ids)

    def _keep_what_training_has(
        self, sources: Sequence[SpeechSource], rows: pd.DataFrame, training: np.ndarray
    ) -> tuple[list[SpeechSource], dict[str, TaskSource], np.ndarray]:
        """The sources that enough training rows have; the same by task; and the rows with none."""
        fitter = SourceTables(sources)
        present = {source.name: np.zeros(len(rows), bool) for source in sources}
        for name, table in fitter.fit_transform(rows[training]).items():
            present[fitter.sources_[name].source.name][training] |= has_values(table)
        scarce = [name for name, has_it in present.items() if has_it.sum() < FEWEST_WITH_SOURCE]
        asked = {*spelt(self._arguments.sources), *added_tables(self._arguments.add)}
        if asked.intersection(scarce) or len(scarce) == len(sources):
            raise InputError(
                f"Fewer than {FEWEST_WITH_SOURCE} training recordings in {self.path} give "
                f"{listing(scarce) or 'any source'}. Add the files that are needed, or change "
                "--sources."
            )
        for name in scarce:
            self.problems.note(name, "Too few training recordings give this source to use it.")
        kept = [source for source in sources if source.name not in scarce]
        unusable = training & ~np.any([present[source.name] for source in kept], axis=0)
        for name in self.ids[unusable]:
            self.problems.note(name, "It has none of the sources, so it was left out of training.")
        fitted = {n: each for n, each in fitter.sources_.items() if each.source.name not in scarce}
        return kept, fitted, unusable

    def _silence(self, rows: pd.DataFrame, training: np.ndarray) -> pd.DataFrame:
        """The features of the silence baseline, if most training rows have some."""
        if not any(Silence.name in values for values in self.extraction.values):
            return pd.DataFrame()
        tables = SourceTables([Silence()]).fit_transform(rows)  # it learns nothing
        table = pd.concat(tables, axis="columns") if tables else rows[[]]
        if 2 * has_values(table)[training].sum() < training.sum():
            self.problems.note("silence", "Most recordings have too little for this baseline.")
            return pd.DataFrame()
        return table.set_axis(range(table.shape[1]), axis="columns")


class NewRecordings(_Recordings):
    """Treated as the training corpus of the model in `folder` was."""

    def __init__(self, run: Run, arguments: PredictOptions, folder: Path) -> None:
        if getattr(arguments, "id", None):
            raise InputError(
                "--id is for tables. Recordings are named by their files or a manifest."
            )
        self._arguments, self._stored = arguments, (stored := StoredSpeech.read(folder))
        self._fitted, study, trained = stored.fitted(), stored.study, stored.reading
        self.trained_target, self._added = study.target, added_tables(arguments.add)
        if unknown := self._added.keys() - {source.name for _, source in self._fitted.values()}:
            raise InputError(
                f"--add: the model was trained with no table named {listing(unknown)}."
            )
        speaker, language = arguments.speaker, arguments.language
        reading = trained.for_new(speaker or trained.speaker, language or trained.language)
        problems = Problems(skip_bad=arguments.skip_bad)
        with run.stage("read"):
            corpus = find_recordings(arguments.data, problems, labels=arguments.labels)
            corpus = replace(corpus, missing=(*study.missing, *arguments.missing))
            table = read_table_of(corpus, problems, arguments.labels, [study.task, study.visit])
        self._check_tasks(table, problems)
        extraction = Extraction(
            table,
            reading,
            measurer_of(run, arguments.cache),
            problems,
            run.beside(arguments.transcripts, "transcripts") if trained.asr_model else None,
            Interviewers.read(run_folder(folder), trained.interviewers),
        )
        has_visits = study.visit in table and table[study.visit].notna().any()
        measured = CorpusRows(corpus, extraction, study.task, study.visit if has_visits else None)
        super().__init__(measured, arguments.labels)
        if study.layout != corpus.layout and {study.layout, corpus.layout} <= set(FROM_PITT):
            language = measured.rows.get("language", pd.Series("", self.ids))
            self.familiar = (language != "Greek").to_numpy()
            warnings.warn(
                "ADReSS, ADReSSo and the English part of ADReSS-M are drawn from Pitt, so a model "
                "of one is never scored on another.",
                InputWarning,
                stacklevel=2,
            )

    def target(self, name: str, as_classes: bool | None) -> Target:
        target, study = super().target(name, as_classes), self._stored.study
        cutoff = target.cutoff if study.cutoff is None else study.cutoff
        return target._replace(cutoff=cutoff, whole_scores=study.whole_scores)

    def measure(self, run: Run, training: np.ndarray, taken: Mapping[str, str]) -> Inputs:
        """A source of --without is not measured, so openSMILE need never be started."""
        hidden = Names(self._arguments.without)
        fitted = {name: each for name, each in self._fitted.items() if hidden.find(name) is None}
        sources = fitted_sources(fitted, self._added)
        with run.stage("features"):
            self._X = source_tables(fitted, self.measured.measure(sources))
        if not any(has_values(part).any() for part in self._X.values()):
            raise InputError(
                f"No recording in {self.path} gives any of the model's sources "
                f"({joined(self._fitted)}). Add the audio or the transcripts that it needs."
            )
        self.problems.warn()
        return Inputs(dict(self._X), dict.fromkeys(self._fitted), readable=_readable(self._fitted))

    def describe(self, run: Run, report: Report, outcome: Outcome) -> None:
        self._add_results(run, report, self._fitted, self._X, self.ids)

    def _check_tasks(self, table: pd.DataFrame, problems: Problems) -> None:
        if (column := self._stored.study.task) is None:
            return
        known = sorted({task for task, _ in self._fitted.values()} - {""})
        if column not in table:
            raise InputError(
                f"The model tells the tasks {listing(known)} apart. List the recordings in a "
                f"manifest with the columns 'participant' and {column!r}."
            )
        for name, task in table[column].dropna().items():
            if task_name(task) not in known:
                problems.note(name, "The model was not trained on its task, so it was not used.")


def _fingerprints(recording: Recording) -> list[str]:
    """Of its file, and of what that holds: a copy may be in another format, or have other tags."""
    marks = [recording.digest]
    if recording.audio and not recording.checks["silent"]:
        marks.append(f"sound {recording.checks['content']:.0f}")
    elif recording.transcript and not recording.audio:
        said = [word for turn in recording.transcript.utterances for word in turn.words]
        marks.append(f"words {short_digest(said)}" if len(said) >= _FEWEST_TO_BE_A_COPY else "")
    return list(filter(None, marks))


def _readable(fitted: Mapping[str, TaskSource]) -> tuple[str, ...]:
    return tuple(name for name, (_, source) in fitted.items() if source.is_readable)
