"""What a speech run adds to any study's output: caveats, features.csv and the corpus's account."""

import pandas as pd

from features.speech.corpora.corpus import Corpus
from pipeline._report import Report, counted, joined
from pipeline._run import Run
from pipeline._speech.data import SpeechData
from pipeline._study import Outcome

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
_MEANINGS = {
    "interventions": "Who speaks, participant or interviewer, in each of the first 32 utterances.",
    "disfluency": "Rates of fillers, repeats, pauses, prompts, words and the like.",
    "acoustic": "6,373 openSMILE measures of the sound, reduced to their principal components.",
    "timing": "Pauses and speaking rate, measured in the sound.",
}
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


def add_results(run: Run, report: Report, data: SpeechData, outcome: Outcome) -> None:
    recipe = data.recipe
    if recipe.synthetic:
        report.notice(_SYNTHETIC)
        run.say(_SYNTHETIC)
    report.notice(_RESEARCH_ONLY)
    if "acoustic" in outcome.model.sources_:
        report.notice(_LICENCE)
    run.say("A research tool, and no diagnosis.")
    run.write_csv("features.csv", _feature_table(data))
    run.metrics["synthetic"] = recipe.synthetic
    run.metrics["corpus"] = {
        "layout": data.material.corpus.layout,
        "recordings": len(data.facts),
        "from_cache": data.features.from_cache,
        **recipe.model_dump(include={"rules", "sample_rate", "voice"}),
    }
    run.metrics["notes"] = [
        {"note": remark, "about": subjects} for remark, subjects in data.findings.notes.items()
    ]
    _add_corpus(report, data)


def _feature_table(data: SpeechData) -> pd.DataFrame:
    features = data.features
    parts = [
        pd.DataFrame({"id": data.facts.index, "seconds": features.seconds}),
        features.counts.astype("Int64").add_prefix("count_"),
    ]
    if "timing" in features.sources:
        parts.append(features.sources["timing"].add_prefix("timing_"))
    return pd.concat(parts, axis="columns")


def _add_corpus(report: Report, data: SpeechData) -> None:
    recipe, method = data.recipe, [f"{describe_corpus(data.material.corpus)}."]
    if data.material.talks:
        method.append(_RULES[recipe.rules])
    if {"acoustic", "timing"} & {*recipe.sources}:
        method.append(f"Audio is measured at {recipe.sample_rate} Hz, on {_VOICES[recipe.voice]}.")
    section = report.section("The recordings", " ".join(method))
    sources = pd.DataFrame(
        {"Source": name, "Recordings": int(data.features.present(name).sum()), "What it is": text}
        for name, text in _MEANINGS.items()
        if name in recipe.sources
    )
    section.table(
        sources, "Sources", "A recording that lacks a source is estimated from the others."
    )
    notes = pd.DataFrame(
        {"Which": joined(subjects, _MOST_NAMED), "Why": remark}
        for remark, subjects in data.findings.notes.items()
    )
    if len(notes):
        section.table(notes, "Skipped or incomplete", "metrics.json has the full list, as notes.")
    else:
        section.text("Nothing was skipped.")
