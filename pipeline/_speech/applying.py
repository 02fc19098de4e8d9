"""`predict` for a speech model: new recordings, treated as its training corpus was."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from configs.errors import InputError, InputWarning
from features.speech.corpora.facts import gather_facts
from features.speech.corpora.finding import find_recordings
from features.speech.corpora.labels import TARGET
from features.speech.findings import Findings
from features.speech.material import read_material
from features.speech.recipe import RECIPE_FILE, Recipe
from pipeline._report import Report, joined
from pipeline._run import Run
from pipeline._speech.data import SpeechData, extract_features
from pipeline._speech.results import add_results
from pipeline._study import apply_model, check_study


def is_speech_model(model_folder: Path) -> bool:
    return (model_folder / RECIPE_FILE).is_file()


def predict_recordings(
    run: Run, arguments: Any, report: Report, model_folder: Path, load_model: Callable[[], Any]
) -> None:
    """`arguments` are `predict`'s. The model is loaded only once all input has been checked."""
    if arguments.id:
        raise InputError("--id is for tables. Recordings are named by their files or a manifest.")
    recipe = Recipe.read(model_folder)
    without = check_study(arguments, recipe.sources)
    # A source left out on request is not measured, so openSMILE need never be started.
    wanted = tuple(source for source in recipe.sources if source not in without)
    recipe = recipe.model_copy(update={"sources": wanted})
    findings = Findings(skip_bad=arguments.skip_bad)
    with run.stage("read"):
        corpus = find_recordings(arguments.data, findings)
        if not corpus.recordings:
            findings.stop_on_faults()
        material = read_material(corpus, recipe.rules, findings)
        facts = gather_facts(corpus, material.people, findings, arguments.target or recipe.target)
    features = extract_features(
        run, material, recipe, findings, cache=arguments.cache, remote=bool(arguments.cluster)
    )
    if not features.usable.any():
        raise InputError(
            f"No recording in {arguments.data} gives any of the model's sources "
            f"({joined(wanted)}). Add the audio or the transcripts that it needs."
        )
    data = SpeechData(material, facts, features, recipe, findings)
    _withhold_familiar_scores(data)
    _warn_of_other_audio(data)
    findings.warn()
    model = load_model()
    outcome = apply_model(
        run, arguments, report, data.task(), model, data.rows(), trained_in=model_folder.parent
    )
    add_results(run, report, data, outcome)


def _withhold_familiar_scores(data: SpeechData) -> None:
    """Scoring what the model trained on would flatter it."""
    familiar = np.isin(data.fingerprints, data.recipe.trained_on)
    for name in data.facts.index[familiar]:
        data.findings.note(name, "The model was trained on this recording, so it was not scored.")
    data.facts.loc[familiar, [TARGET, "diagnosis"]] = np.nan
    if {data.recipe.layout, data.material.corpus.layout} == {"adress", "pitt"}:
        data.facts[[TARGET, "diagnosis"]] = np.nan
        message = "ADReSS is drawn from Pitt, so a model of one is never scored on the other."
        warnings.warn(message, InputWarning, stacklevel=2)


def _warn_of_other_audio(data: SpeechData) -> None:
    new = [kind for kind in data.material.audio_kinds if kind not in data.recipe.audio_kinds]
    if new and "acoustic" in data.recipe.sources:
        warnings.warn(
            f"Some audio is {joined(new)}, but the model was trained on "
            f"{joined(data.recipe.audio_kinds)}. That alone can move the acoustic features.",
            InputWarning,
            stacklevel=2,
        )
