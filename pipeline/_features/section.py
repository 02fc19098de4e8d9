"""What a speech run adds to any study's output: caveats, the features and the corpus's account."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from features.speech.choosing import fitted_sources, make_source
from features.speech.corpora.corpus import Corpus
from features.speech.extraction import Extraction
from features.speech.fitting import has_values
from features.speech.language import NAMES
from features.speech.source import SpeechSource, TaskSource, measurement
from features.speech.sources.disfluency import counts_table
from features.speech.speakers import diarization
from features.speech.stored import Reading, StoredSpeech
from pipeline._features.files import write_features, write_quality
from pipeline._report import Report, counted, joined
from pipeline._run import Run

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
    "participant": "Only the participant's own utterances were counted.",
    "authors": "Counts follow the paper's code, which also searches the interviewer's lines and "
    "the annotation tiers.",
}
_VOICES = {"all": "every voice", "participant": "the participant's voice alone"}
_MODELS = " or by Silero's speech detector and Resemblyzer's voice encoder"
_MOST_NAMED = 30


def describe_corpus(corpus: Corpus) -> str:
    people = len({recording.participant for recording in corpus.recordings})
    column = corpus.person_column
    by = f", by the column {column!r}" if column.casefold() not in ("", "participant") else ""
    return (
        f"{counted(len(corpus.recordings), 'recording')} of {counted(people, 'participant')} "
        f"({corpus.title}{by})"
    )


def describe_method(
    corpus: Corpus,
    extraction: Extraction,
    reading: Reading,
    sources: Sequence[SpeechSource],
    preset: str,
) -> str:
    sentences = [f"The corpus had {describe_corpus(corpus)}."]
    if any(each.transcript for each in extraction.recordings):
        sentences.append(_RULES[_rules(preset)])
    if languages := [NAMES[code] for code in reading.languages if code in NAMES]:
        sentences.append(f"The words were in {joined(languages)}.")
    if any("audio" in source.needs for source in sources):
        sentences.append(
            f"Audio was measured at {reading.sample_rate} Hz, on {_VOICES[reading.voice]}."
        )
    if divided := sum(bool(each.voices) for each in extraction.recordings):
        sentences.append(
            f"In {counted(divided, 'recording')}, who spoke when was found in the audio, by its "
            f"channels{_MODELS * diarization.is_installed()}. quality.csv says how each "
            "participant's voice was chosen."
        )
    if reading.made_with:
        makers = (f"{name} {version}" for name, version in reading.made_with.items())
        sentences.append(f"The features were made with {joined(makers, _MOST_NAMED)}.")
    return " ".join(sentences)


def add_results(
    run: Run,
    report: Report,
    corpus: Corpus,
    extraction: Extraction,
    stored: StoredSpeech,
    fitted: Mapping[str, TaskSource],
    X: Mapping[str, Any],
    rows: pd.DataFrame,
) -> None:
    """`X` is the features of these `rows` of the corpus."""
    if stored.study.synthetic:
        report.notice(_SYNTHETIC)
        run.say(_SYNTHETIC)
    report.notice(_RESEARCH_ONLY)
    if any(source.name == "acoustic" for _, source in fitted.values()):
        report.notice(_LICENCE)
    run.say("A research tool, and no diagnosis.")
    if transcripts := extraction.transcripts:
        run.say(f"The transcripts, which hold the participants' words, are in {transcripts}")
    write_quality(run, extraction)
    write_features(run, fitted, X, rows)
    run.write_csv("features.csv", _counts(extraction, stored.preset))
    run.metrics["synthetic"] = stored.study.synthetic
    run.metrics["corpus"] = {
        "layout": corpus.layout,
        "recordings": len(extraction.table),
        "from_cache": extraction.from_cache,
        "rules": _rules(stored.preset),
        **stored.reading.model_dump(include={"sample_rate", "voice", "languages", "made_with"}),
    }
    notes = extraction.problems.notes
    run.metrics["notes"] = [{"note": remark, "about": about} for remark, about in notes.items()]

    method = describe_method(
        corpus, extraction, stored.reading, fitted_sources(fitted), stored.preset
    )
    section = report.section("The recordings", method)
    noun = "participant" if stored.study.task else "recording"
    sources = pd.DataFrame(
        {
            "Source": name,
            f"{noun.capitalize()}s": int(has_values(X[name]).sum()) if name in X else 0,
            "What it is": source.description,
        }
        for name, (_, source) in fitted.items()
    )
    section.table(sources, "Sources", f"A {noun} that lacks a source is estimated from the others.")
    skipped = pd.DataFrame(
        {"Which": joined(subjects, _MOST_NAMED), "Why": remark}
        for remark, subjects in notes.items()
    )
    if len(skipped):
        section.table(skipped, "Skipped or incomplete", "metrics.json has the full list, as notes.")
    else:
        section.text("Nothing was skipped.")


def _rules(preset: str) -> str:
    return "authors" if preset == "paper" else "participant"


def _counts(extraction: Extraction, preset: str) -> pd.DataFrame:
    """Each recording's length, its counts as they are, and its timing."""
    counter, recordings = (
        make_source("disfluency", {"rules": _rules(preset)}),
        extraction.recordings,
    )
    counts = counts_table([measurement(counter, each) for each in recordings])
    timing = [values.get("timing") for values in extraction.values]
    parts = [
        pd.DataFrame({"id": extraction.table.index, "seconds": [r.seconds for r in recordings]}),
        counts.drop(columns="seconds").astype("Int64").add_prefix("count_"),
        pd.DataFrame(make_source("timing", {}).transform(timing)).add_prefix("timing_"),
    ]
    return pd.concat(parts, axis="columns")
