"""`adress`: finding a corpus, checking all of it, and then the study that tables get too."""

from __future__ import annotations

import tempfile
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from configs.errors import InputError, InputWarning, listing
from features.names import Names
from features.speech.corpora.corpus import Corpus
from features.speech.corpora.facts import MMSE_RANGE, gather_facts, is_mmse
from features.speech.corpora.finding import find_corpus
from features.speech.corpora.labels import TARGET, usual_name
from features.speech.corpora.synthetic import write_synthetic_corpus
from features.speech.extraction import usual_sources
from features.speech.findings import Findings
from features.speech.material import Material, read_material
from features.speech.recipe import RECIPE_FILE, SOURCES, Recipe, SourceName
from features.speech.transcripts.talk import Rules
from features.speech.transcripts.turns import participant_spans
from pipeline._report import Report, counted, joined
from pipeline._run import Run
from pipeline._speech.data import SpeechData, extract_features, score_name
from pipeline._speech.results import add_results, describe_corpus
from pipeline._study import check_study, run_study

if TYPE_CHECKING:
    from pipeline.adress import Arguments

_MMSE_CUTOFF = 24
_USUAL_RATE = 16_000
_FEWEST_PARTICIPANTS = 8
_FEWEST_WITH_SOURCE = 5


def study_corpus(run: Run, arguments: Arguments) -> None:
    run.settings("speech")  # a bad setting is refused before any audio is measured
    if arguments.data is None:
        with tempfile.TemporaryDirectory(prefix="deepsplit-synthetic-") as folder:
            with run.stage("synthesis", "Making a synthetic corpus"):
                write_synthetic_corpus(Path(folder), seed=arguments.seed)
            data, training, testing = _prepare(run, arguments, Path(folder))
    else:
        data, training, testing = _prepare(run, arguments, arguments.data)
    data.findings.warn()

    title = f"{score_name(arguments.target)} from {'synthetic ' * arguments.demo}speech"
    found = describe_corpus(data.material.corpus)
    report = Report(title, f"{found}. {arguments.preset.capitalize()} preset.")
    run.say(f"{found}.")
    rows = data.rows(arguments.audit and _audit_column(arguments.audit, data.facts))
    task = data.task(arguments.folds or 0)
    outcome = run_study(run, arguments, report, task, rows[training], rows[testing])
    run.write_json(f"model/{RECIPE_FILE}", data.recipe.model_dump())
    add_results(run, report, data, outcome)
    run.write_report(report)


def _prepare(
    run: Run, arguments: Arguments, path: Path
) -> tuple[SpeechData, np.ndarray, np.ndarray]:
    """The checked data, and which recordings to train on and to forecast."""
    findings = Findings(skip_bad=arguments.skip_bad)
    rules: Rules = "authors" if arguments.preset == "paper" else "participant"
    chosen, cutoff = _named_sources(arguments), _cutoff(arguments)
    with run.stage("read"):
        corpus = find_corpus(path, findings, arguments.corpus)
        if arguments.demo:
            corpus = replace(corpus, layout="synthetic", title="synthetic corpus")
        run.terminal.status(f"Found {describe_corpus(corpus)}")
        material = read_material(corpus, rules, findings)
        extra = [usual_name(arguments.audit)] if arguments.audit else []
        facts = gather_facts(
            corpus, material.people, findings, arguments.target, extra, arguments.labels
        )
    training, testing = _divide(corpus, facts, arguments, findings)
    if arguments.audit:
        with findings.collecting():
            _audit_column(arguments.audit, facts)
    sources = chosen or usual_sources(material, set(facts.index[training]))
    if not sources or not training.any():
        findings.stop_on_faults()
        raise InputError(f"No training recording in {corpus.root} has audio or a transcript.")
    check_study(arguments, sources)
    _check_voice(arguments, material, findings)

    recipe = Recipe(
        sources=sources,
        rules=rules,
        sample_rate=_sample_rate(arguments, material),
        voice=arguments.voice,
        target=arguments.target,
        cutoff=cutoff,
        layout=corpus.layout,
        synthetic=arguments.demo,
        audio_kinds=tuple(material.audio_kinds),
    )
    features = extract_features(
        run, material, recipe, findings, cache=arguments.cache, remote=bool(arguments.cluster)
    )
    data = _fitted_to(SpeechData(material, facts, features, recipe, findings), training, arguments)
    _warn_of_mixed_audio(data)
    return data, training & data.features.usable, testing


def _named_sources(arguments: Arguments) -> tuple[SourceName, ...]:
    known = Names(SOURCES)
    positions = {known.require(name, f"--sources has no {name!r}.") for name in arguments.sources}
    return tuple(SOURCES[position] for position in sorted(positions))


def _cutoff(arguments: Arguments) -> float | None:
    if not is_mmse(arguments.target):
        return arguments.cutoff
    low, high = MMSE_RANGE
    if arguments.cutoff is not None and not low < arguments.cutoff <= high:
        raise InputError(f"--cutoff {arguments.cutoff:g} is no MMSE. Give one from 1 to {high}.")
    return _MMSE_CUTOFF if arguments.cutoff is None else arguments.cutoff


def _sample_rate(arguments: Arguments, material: Material) -> int:
    rates = Counter(header.rate for header in material.headers.values())
    as_recorded = arguments.preset == "paper" and rates
    return arguments.sample_rate or (rates.most_common(1)[0][0] if as_recorded else _USUAL_RATE)


def _audit_column(name: str, facts: pd.DataFrame) -> str:
    known = facts.drop(columns=TARGET).dropna(axis="columns", how="all").columns
    complaint = f"--audit {name}: no table of the corpus has that column."
    return known[Names(known).require(usual_name(name), complaint)]


def _divide(
    corpus: Corpus, facts: pd.DataFrame, arguments: Arguments, findings: Findings
) -> tuple[np.ndarray, np.ndarray]:
    """Under --folds, every recording with a score takes its turn on both sides."""
    score, scored = score_name(arguments.target), facts[TARGET].notna().to_numpy()
    testing = np.array([recording.split == "test" for recording in corpus.recordings], bool)
    if arguments.folds:
        testing &= ~scored
    training = scored & ~testing
    for name in facts.index[~scored & ~testing]:
        findings.note(name, f"No {score} is given, so it was left out of training.")
    if scored[testing].any():
        for name in facts.index[~scored & testing]:
            findings.note(name, f"No {score} is given, so it was estimated but not scored.")
    elif testing.any() and not arguments.folds:
        findings.note(
            "test set",
            f"No table with an ID and a {arguments.target!r} column lists these recordings, so "
            "nothing was scored. Put one under --data, or give --labels.",
        )

    people = np.array([recording.participant for recording in corpus.recordings])
    if (count := len(set(people[training]))) < _FEWEST_PARTICIPANTS:
        findings.faults.append(
            f"{corpus.root} has {counted(count, 'training participant')} with a score in a column "
            f"{arguments.target!r}, and at least {_FEWEST_PARTICIPANTS} are needed. Check that the "
            "training recordings and their metadata are there, and check --target."
        )
    elif facts[TARGET][training].nunique() == 1:
        findings.faults.append(f"{corpus.root}: all training scores are equal. Check --target.")
    if not arguments.folds and (both := sorted(set(people[training]) & set(people[testing]))):
        findings.faults.append(
            f"{corpus.root}: the participants {listing(both)} are in both the training and the "
            "test set. Keep each on one side, or use --folds."
        )
    return training, testing


def _check_voice(arguments: Arguments, material: Material, findings: Findings) -> None:
    marked = (participant_spans(talk.turns) for talk in material.talks.values())
    if arguments.voice == "participant" and not any(marked):
        findings.faults.append(
            f"--voice participant needs time marks or a segmentation, and {material.corpus.root} "
            "has neither. Use --voice all."
        )
        findings.stop_on_faults()


def _fitted_to(data: SpeechData, training: np.ndarray, arguments: Arguments) -> SpeechData:
    """Drops what too few training recordings have, and completes the recipe."""
    sources, scarce = {}, []
    for name, values in data.features.sources.items():
        if data.features.present(name)[training].sum() < _FEWEST_WITH_SOURCE:
            scarce.append(name)
            data.findings.note(name, "Too few training recordings give this source to use it.")
        elif isinstance(values, pd.DataFrame):
            sources[name] = values.loc[:, values[training].notna().any()]
        else:
            sources[name] = values
    if scarce and (arguments.sources or not sources):
        raise InputError(
            f"Fewer than {_FEWEST_WITH_SOURCE} training recordings in {data.material.corpus.root} "
            f"give {listing(scarce)}. Add the files that are needed, or change --sources."
        )
    features = replace(data.features, sources=sources)
    for name in data.facts.index[training & ~features.usable]:
        data.findings.note(name, "It has none of the sources, so it was left out of training.")
    used = training & features.usable
    learnt = {
        "sources": tuple(sources),
        "whole_scores": bool((data.facts[TARGET][used] % 1 == 0).all()),
        "trained_on": tuple(sorted(filter(None, data.fingerprints[used].tolist()))),
    }
    return replace(data, features=features, recipe=data.recipe.model_copy(update=learnt))


def _warn_of_mixed_audio(data: SpeechData) -> None:
    kinds = data.material.audio_kinds
    if len(kinds) > 1 and "acoustic" in data.recipe.sources:
        warnings.warn(
            f"The audio is mixed: {joined(f'{count} {kind}' for kind, count in kinds.items())}. "
            f"All is resampled to {data.recipe.sample_rate} Hz, but format and bandwidth still "
            "move acoustic features, so check that they do not go with the score.",
            InputWarning,
            stacklevel=2,
        )
