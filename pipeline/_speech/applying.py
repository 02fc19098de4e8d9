"""`predict` for a speech model: new recordings, treated as its training corpus was."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError, InputWarning, listing
from features.problems import Problems
from features.speech.corpora.finding import find_recordings
from features.speech.corpora.labels import TARGET
from features.speech.corpora.releases import FROM_PITT
from features.speech.corpora.table import corpus_table
from features.speech.material import note_absent_files
from features.speech.stored import StoredSpeech, Study
from features.speech.tasks import task_name
from features.speech.transformer import SpeechFeatures, has_values
from pipeline._options import PredictOptions
from pipeline._report import Report, joined
from pipeline._run import Run
from pipeline._speech.data import SpeechData, added_tables, beside_run, fingerprints, workers_of
from pipeline._speech.results import add_results, readable_sources
from pipeline._study import apply_model, check_study


def predict_recordings(
    run: Run, arguments: PredictOptions, report: Report, folder: Path, load_model: Callable[[], Any]
) -> None:
    """The model in `folder` is loaded only once all input has been checked."""
    if arguments.id:
        raise InputError("--id is for tables. Recordings are named by their files or a manifest.")
    study, features = StoredSpeech.read(folder).study, _loaded_features(run, arguments, folder)
    without = check_study(arguments, features.sources_)
    problems, workers = Problems(skip_bad=arguments.skip_bad), workers_of(run, arguments)
    with run.stage("read"):
        missing = (*study.missing, *arguments.missing)
        corpus = replace(find_recordings(arguments.data, problems), missing=missing)
        extra = [study.task] if study.task else []
        table = corpus_table(corpus, problems, arguments.target or study.target, extra)
        _check_tasks(table, study, features, problems)
        recordings = features._read(table, problems, workers)
    with run.stage("features"):
        # A source left out on request is not measured, so openSMILE need never be started.
        sources = features._choose(recordings, without)
        measured = features._measure(recordings, sources, problems, workers)
        problems.stop_on_faults()
        note_absent_files(recordings, sources, problems)
        data = SpeechData(corpus, table, measured, study, problems)
        _withhold_familiar_scores(data)
        X = {
            name: part
            for name, part in features.transform(data.rows).items()
            if name not in without
        }
    if not any(has_values(part).any() for part in X.values()):
        raise InputError(
            f"No recording in {arguments.data} gives any of the model's sources "
            f"({joined(features.sources_)}). Add the audio or the transcripts that it needs."
        )
    problems.warn()
    task = data.task(readable=readable_sources(features))
    model, rows = load_model(), data.dataset(X)
    if rows.has_classes and rows.labelled.any() and not hasattr(model, "classes_"):
        raise InputError(
            f"{corpus.root}: the target holds text, but the model gives a number. Check --target."
        )
    outcome = apply_model(run, arguments, report, task, model, rows, folder)
    add_results(run, report, data, features, X, outcome.rows.ids)


def _loaded_features(run: Run, arguments: PredictOptions, folder: Path) -> SpeechFeatures:
    features = SpeechFeatures.load(folder, cache=beside_run(run, arguments.cache, "feature-cache"))
    added = added_tables(arguments.add)
    if unknown := added.keys() - {source.name for _, source in features.sources_.values()}:
        raise InputError(f"--add: the model was trained with no table named {listing(unknown)}.")
    return features.set_params(
        add=added,
        speaker=arguments.speaker or features.speaker,
        language=arguments.language or features.language,
        transcribe=features.transcribe and beside_run(run, arguments.transcripts, "transcripts"),
    )


def _check_tasks(
    table: pd.DataFrame, study: Study, features: SpeechFeatures, problems: Problems
) -> None:
    if study.task is None:
        return
    known = sorted({task for task, _ in features.sources_.values()} - {""})
    if study.task not in table:
        raise InputError(
            f"The model tells the tasks {listing(known)} apart. List the recordings in a manifest "
            f"with the columns 'participant' and {study.task!r}."
        )
    for name, task in table[study.task].dropna().items():
        if task_name(task) not in known:
            problems.note(name, "The model was not trained on its task, so it was not used.")


def _withhold_familiar_scores(data: SpeechData) -> None:
    """Scoring what the model trained on, or the same people again, would flatter it."""
    trained_on, withheld = set(data.study.trained_on), np.zeros(len(data.table), bool)
    for row, recording in enumerate(data.recordings):
        file, person = fingerprints(recording)
        # Where no participant is named, an id that comes again is as likely another study's.
        is_known = person in trained_on and recording.participant != recording.id
        if file in trained_on or is_known:
            what = "recording" if file in trained_on else "participant"
            data.problems.note(
                recording.id, f"The model was trained on this {what}, so it was not scored."
            )
            withheld[row] = True
    layouts = {data.study.layout, data.corpus.layout}
    if len(layouts) > 1 and layouts <= set(FROM_PITT):
        withheld |= (
            data.table.get("language", pd.Series("", data.table.index)) != "Greek"
        ).to_numpy()
        warnings.warn(
            "ADReSS, ADReSSo and the English part of ADReSS-M are drawn from Pitt, so a model of "
            "one is never scored on another.",
            InputWarning,
            stacklevel=2,
        )
    if data.study.task:  # one estimate is made of all of a person's recordings
        withheld = data.table["participant"].isin(data.table["participant"][withheld]).to_numpy()
    data.table.loc[withheld, [TARGET, "diagnosis"]] = np.nan
