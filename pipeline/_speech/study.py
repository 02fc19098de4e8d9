"""`adress`: finding a corpus, checking all of it, and then the study that tables get too."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from configs.errors import InputError, listing
from features.names import label
from features.problems import Problems
from features.speech import choosing, material
from features.speech.added import AddedTable
from features.speech.baselines import Silence, Words, with_baselines
from features.speech.corpora.finding import find_corpus
from features.speech.corpora.labels import TARGET, usual_name
from features.speech.corpora.synthetic import write_synthetic_corpus
from features.speech.corpora.table import corpus_table
from features.speech.recording import Recording
from features.speech.source import SpeechSource
from features.speech.stored import Study
from features.speech.transformer import FEWEST_WITH_SOURCE, SpeechFeatures, has_values
from pipeline._report import Report
from pipeline._run import Run
from pipeline._speech import checks
from pipeline._speech.arguments import AdressOptions
from pipeline._speech.data import (
    SpeechData,
    added_tables,
    beside_run,
    score_name,
    workers_of,
)
from pipeline._speech.results import add_results, describe_corpus, describe_method, readable_sources
from pipeline._study import check_study, run_study
from pipeline._study.labels import read_target


def study_corpus(run: Run, arguments: AdressOptions) -> None:
    run.settings("speech")  # a bad setting is refused before any audio is measured
    if arguments.data is None:
        with tempfile.TemporaryDirectory(prefix="deepsplit-synthetic-") as folder:
            with run.stage("synthesis", "Making a synthetic corpus"):
                write_synthetic_corpus(Path(folder), seed=arguments.seed)
            data, features = _measure(run, arguments, Path(folder))
    else:
        data, features = _measure(run, arguments, arguments.data)
    training, testing = checks.sides(data.rows, arguments)
    training = _keep_what_training_has(data, features, training, arguments)
    _record_sources(run, arguments, features)
    rows = data.dataset(
        data.rows, arguments.audit and checks.column("audit", arguments, data.table)
    )
    if (silence := _silence(data, training)) is not None:
        rows.tables["silence"] = silence
    words = Words()
    has_words = has_values(words.fit_transform(data.rows[training])).sum() >= FEWEST_WITH_SOURCE
    task = data.task(
        folds=arguments.folds or 0,
        features=features,
        baseline_features={"words": words} if has_words and words.features_.sources_ else {},
        readable=readable_sources(features),
        methods=describe_method(data, features),
    )
    data.problems.warn()

    title = f"{score_name(arguments.target)} from {'synthetic ' * arguments.demo}speech"
    found = describe_corpus(data.corpus)
    report = Report(
        title[0].upper() + title[1:], f"{found}. {arguments.preset.capitalize()} preset."
    )
    run.say(f"{found}.")
    outcome = run_study(run, arguments, report, task, rows[training], rows[testing])
    study = data.study.model_copy(update={"trained_on": data.fingerprints(training)})
    outcome.transformer._stored(study).write(run.folder / "model")
    used = outcome.train.followed_by(outcome.test) if len(outcome.test) else outcome.train
    add_results(run, report, data, outcome.transformer, used.X, used.ids)
    run.write_report(report)


def _measure(run: Run, arguments: AdressOptions, path: Path) -> tuple[SpeechData, SpeechFeatures]:
    """Measures every good recording, and only then stops on the faults found so far."""
    problems, workers = Problems(skip_bad=arguments.skip_bad), workers_of(run, arguments)
    features, cutoff = _features(run, arguments), checks.usual_cutoff(arguments)
    with run.stage("read"):
        corpus = find_corpus(path, problems, arguments.corpus, arguments.labels)
        corpus = replace(corpus, missing=arguments.missing)
        if arguments.demo:
            corpus = replace(corpus, layout="synthetic", title="synthetic corpus")
        run.terminal.status(f"Found {describe_corpus(corpus)}")
        extra = [usual_name(name) for name in (arguments.audit, arguments.task) if name]
        table = corpus_table(corpus, problems, arguments.target, extra, arguments.labels)
        if arguments.classes or table[TARGET].dtype.kind != "f":
            labels = table[TARGET].astype(object).map(label, na_action="ignore")
            place = f"{corpus.root}, column {arguments.target!r},"
            table[TARGET] = pd.Series(read_target(labels, True, place), table.index, object)
        training = checks.check_corpus(corpus, table, arguments, problems)
        if problems.faults and arguments.transcribe:  # they would wait on hours of work
            problems.stop_on_faults()
        recordings = features._read(table, problems, workers)
    sources = _sources(arguments, features, [recordings[row] for row in np.flatnonzero(training)])
    if not sources or not training.any():
        problems.stop_on_faults()
        raise InputError(f"No training recording in {corpus.root} has audio or a transcript.")
    if not arguments.task:
        check_study(arguments, [source.name for source in sources])
    checks.check_voice(arguments, corpus, recordings, problems)
    with run.stage("features"):
        measured = features._measure(recordings, with_baselines(sources), problems, workers)
    problems.stop_on_faults()
    material.note_absent_files(recordings, sources, problems)
    checks.warn_of_mixed_audio(recordings, sources)
    for source in sources:
        for name in source.left_out if isinstance(source, AddedTable) else ():
            problems.note(name, f"This column of {source.name!r} is a label, so it was left out.")
    study = Study(
        target=arguments.target,
        task=arguments.task and checks.column("task", arguments, table),
        missing=arguments.missing,
        cutoff=cutoff,
        layout=corpus.layout,
        synthetic=arguments.demo,
    )
    features.set_params(sources=sources)
    return SpeechData(corpus, table, measured, study, problems), features


def _features(run: Run, arguments: AdressOptions) -> SpeechFeatures:
    added = added_tables(arguments.add)
    run.record(add=[f"{name}={path.absolute()}" for name, path in added.items()])
    tables = [
        AddedTable(name, path, arguments.target, arguments.missing) for name, path in added.items()
    ]
    shared = {"language", "speaker", "preset", "voice", "sample_rate"}
    return SpeechFeatures(
        [*choosing.spelt(arguments.sources or [choosing.DEFAULT]), *tables],
        **arguments.model_dump(include=shared | {"text_model", "audio_model", "asr_model"}),
        transcribe=arguments.transcribe and beside_run(run, arguments.transcripts, "transcripts"),
        cache=beside_run(run, arguments.cache, "feature-cache"),
    )


def _sources(
    arguments: AdressOptions, features: SpeechFeatures, training: list[Recording]
) -> list[SpeechSource]:
    # Only a config.yaml of format version 1 lists no sources. It meant the paper's.
    if "sources" in arguments.model_fields_set and not arguments.sources:
        options = {"by_word": False, "rules": "authors" if arguments.preset == "paper" else None}
        tables = list(features.sources or ())[1:]
        return choosing.named_sources([*choosing.paper_sources(training), *tables], options)
    return features._choose(training)


def _keep_what_training_has(
    data: SpeechData, features: SpeechFeatures, training: np.ndarray, arguments: AdressOptions
) -> np.ndarray:
    """Drops the sources that too few training rows have, and gives the rows that have any left."""
    given: list[SpeechSource] = list(features.sources or ())  # type: ignore[arg-type]
    tables = features.fit_transform(data.rows[training])
    present = {source.name: np.zeros(training.sum(), bool) for source in given}
    for name, (_, source) in features.sources_.items():
        present[source.name] |= has_values(tables[name])
    scarce = [name for name, rows in present.items() if rows.sum() < FEWEST_WITH_SOURCE]
    asked = {*choosing.spelt(arguments.sources), *added_tables(arguments.add)}
    if asked.intersection(scarce) or len(scarce) == len(given):
        raise InputError(
            f"Fewer than {FEWEST_WITH_SOURCE} training recordings in {data.corpus.root} give "
            f"{listing(scarce)}. Add the files that are needed, or change --sources."
        )
    for name in scarce:
        data.problems.note(name, "Too few training recordings give this source to use it.")
    features.set_params(sources=[source for source in given if source.name not in scarce])
    usable = training.copy()
    usable[training] = np.any([present[name] for name in present if name not in scarce], axis=0)
    for name in data.rows.index[training & ~usable]:
        data.problems.note(name, "It has none of the sources, so it was left out of training.")
    features.fit(data.rows[usable])
    return usable


def _record_sources(run: Run, arguments: AdressOptions, features: SpeechFeatures) -> None:
    """config.yaml names the sources, so that a later default cannot change them."""
    ours = (s.name for _, s in features.sources_.values() if not isinstance(s, AddedTable))
    run.record(sources=list(dict.fromkeys(ours)))
    check_study(arguments, features.sources_)
    reduced = run.settings("speech").pca
    by_task = {n: reduced[s.name] for n, (_, s) in features.sources_.items() if s.name in reduced}
    run.overrides["pca"] = by_task | run.overrides.get("pca", {})


def _silence(data: SpeechData, training: np.ndarray) -> pd.DataFrame | None:
    """The features of the silence baseline, if most training rows have some."""
    if not any(Silence.name in each.values for each in data.measured):
        return None
    features = SpeechFeatures([Silence()])
    tables = features.fit_transform(data.rows)  # it learns nothing
    table = pd.concat(tables, axis="columns") if tables else pd.DataFrame(index=data.rows.index)
    if 2 * has_values(table)[training].sum() < training.sum():
        data.problems.note("silence", "Most recordings have too little of it for this baseline.")
        return None
    return table.set_axis(range(table.shape[1]), axis="columns").reset_index(drop=True)
