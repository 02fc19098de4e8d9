"""What a speech run adds to any study's output: caveats, the features and the corpus's account."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from features.speech.choosing import make_source
from features.speech.corpora.corpus import Corpus
from features.speech.language import NAMES
from features.speech.source import measurement
from features.speech.sources.disfluency import counts_table
from features.speech.transformer import SpeechFeatures, has_values
from pipeline._report import Report, counted, joined
from pipeline._run import Run
from pipeline._speech.data import SpeechData

_RESEARCH_ONLY = (
    "This is a research tool, and no estimate here is a diagnosis. Its authors have not run it on "
    "the real DementiaBank corpora, and it has had no clinical validation."
)
_SYNTHETIC = (
    "Synthetic: the model was trained on invented voices, transcripts and scores. "
    "No figure here says anything about dementia."
)
_LICENCE = (
    "The acoustic features come from openSMILE. Its licence allows research, but forbids use in a "
    "product, free or paid, without a commercial licence from audEERING. That covers the features "
    "and this model too. Training with --sources can leave openSMILE out."
)
_RULES = {
    "participant": "Only the participant's own utterances are counted.",
    "authors": "Counts follow the paper's code, which also searches the interviewer's lines and "
    "the annotation tiers.",
}
_VOICES = {"all": "every voice", "participant": "the participant's voice alone"}
_MOST_NAMED = 30


def describe_corpus(corpus: Corpus) -> str:
    people = len({recording.participant for recording in corpus.recordings})
    return (
        f"{counted(len(corpus.recordings), 'recording')} of {counted(people, 'participant')} "
        f"({corpus.title})"
    )


def describe_method(data: SpeechData, features: SpeechFeatures) -> str:
    reading, sentences = features._reading, [f"{describe_corpus(data.corpus)}."]
    if any(each.has("turns") for each in data.recordings):
        sentences.append(_RULES[_rules(features)])
    if reading.languages:
        sentences.append(
            f"The words' language is {joined(NAMES.get(c, c) for c in reading.languages)}."
        )
    if any("audio" in source.needs for _, source in features.sources_.values()):
        sentences.append(
            f"Audio is measured at {reading.sample_rate} Hz, on {_VOICES[reading.voice]}."
        )
    if reading.made_with:
        makers = (f"{name} {version}" for name, version in reading.made_with.items())
        sentences.append(f"The features were made with {joined(makers, _MOST_NAMED)}.")
    return " ".join(sentences)


def readable_sources(features: SpeechFeatures) -> tuple[str, ...]:
    return tuple(name for name, (_, source) in features.sources_.items() if source.is_readable)


def add_results(
    run: Run,
    report: Report,
    data: SpeechData,
    features: SpeechFeatures,
    X: Mapping[str, Any],
    ids: np.ndarray,
) -> None:
    """`X` is the features of the rows with these `ids`."""
    if data.study.synthetic:
        report.notice(_SYNTHETIC)
        run.say(_SYNTHETIC)
    report.notice(_RESEARCH_ONLY)
    if any(source.name == "acoustic" for _, source in features.sources_.values()):
        report.notice(_LICENCE)
    run.say("A research tool, and no diagnosis.")
    if features.transcribe:
        run.say(
            f"The transcripts, which hold the participants' words, are in {features.transcribe}"
        )
    run.write_csv("features.csv", _counts(data, features))
    (run.folder / "features").mkdir()
    for name, values in X.items():
        if isinstance(values, pd.DataFrame):
            table = values.set_axis(pd.Index(ids, name="id"))
            run.write_csv(f"features/{name}.csv", table.reset_index())
    run.metrics["synthetic"] = data.study.synthetic
    run.metrics["corpus"] = {
        "layout": data.corpus.layout,
        "recordings": len(data.table),
        "from_cache": sum(each.from_cache for each in data.measured),
        "rules": _rules(features),
        **features._reading.model_dump(include={"sample_rate", "voice", "languages", "made_with"}),
    }
    notes = data.problems.notes
    run.metrics["notes"] = [{"note": remark, "about": about} for remark, about in notes.items()]
    _add_corpus(report, data, features, X)


def _rules(features: SpeechFeatures) -> str:
    return "authors" if features.preset == "paper" else "participant"


def _counts(data: SpeechData, features: SpeechFeatures) -> pd.DataFrame:
    """Each recording's length, its counts as they are, and its timing."""
    counter = make_source("disfluency", {"rules": _rules(features)})
    counts = counts_table([measurement(counter, each) for each in data.recordings])
    timing = [each.values.get("timing") for each in data.measured]
    parts = [
        pd.DataFrame({"id": data.table.index, "seconds": [r.seconds for r in data.recordings]}),
        counts.drop(columns="seconds").astype("Int64").add_prefix("count_"),
        pd.DataFrame(make_source("timing", {}).transform(timing)).add_prefix("timing_"),
    ]
    return pd.concat(parts, axis="columns")


def _add_corpus(
    report: Report, data: SpeechData, features: SpeechFeatures, X: Mapping[str, Any]
) -> None:
    section = report.section("The recordings", describe_method(data, features))
    noun = data.task().noun
    sources = pd.DataFrame(
        {
            "Source": name,
            f"{noun.capitalize()}s": int(has_values(X[name]).sum()) if name in X else 0,
            "What it is": source.description,
        }
        for name, (_, source) in features.sources_.items()
    )
    section.table(sources, "Sources", f"A {noun} that lacks a source is estimated from the others.")
    notes = pd.DataFrame(
        {"Which": joined(subjects, _MOST_NAMED), "Why": remark}
        for remark, subjects in data.problems.notes.items()
    )
    if len(notes):
        section.table(notes, "Skipped or incomplete", "metrics.json has the full list, as notes.")
    else:
        section.text("Nothing was skipped.")
