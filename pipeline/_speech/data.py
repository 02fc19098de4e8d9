"""A corpus with its facts and features, in the form that a study takes."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from configs.errors import InputError
from features.speech.audio.survey import Workers
from features.speech.corpora.facts import IMPAIRED, MMSE_RANGE, is_mmse
from features.speech.corpora.labels import TARGET, usual_name
from features.speech.extraction import SpeechFeatures, extract
from features.speech.findings import Findings
from features.speech.material import Material
from features.speech.recipe import Recipe
from pipeline._run import Run
from pipeline._study import Dataset, Task

_COVARIATES = ("age", "sex", "education", "seconds")
_FINGERPRINT_LENGTH = 16


@dataclass(frozen=True)
class SpeechData:
    material: Material
    facts: pd.DataFrame  # indexed by ID, in the order of the recordings
    features: SpeechFeatures
    recipe: Recipe
    findings: Findings

    @property
    def fingerprints(self) -> np.ndarray:
        """Enough of each file's digest to know it again; empty where there is none."""
        digests = self.material.digests
        return np.array([digests.get(name, "")[:_FINGERPRINT_LENGTH] for name in self.facts.index])

    def rows(self, audit: str | None = None) -> Dataset:
        participants = [recording.participant for recording in self.material.corpus.recordings]
        known = self.facts.assign(seconds=self.features.seconds).reset_index(drop=True)
        covariates = [name for name in _COVARIATES if name != usual_name(self.recipe.target)]
        return Dataset(
            self.features.sources,
            self.facts.index,
            y=known[TARGET],
            groups=participants if len(set(participants)) < len(participants) else None,
            audit=known[audit] if audit else None,
            tables={"covariates": known[covariates].dropna(axis="columns", how="all")},
            participants=participants,
            facts=pd.DataFrame(
                {
                    "case": known["diagnosis"]
                    .eq(IMPAIRED)
                    .astype(float)
                    .where(known["diagnosis"].notna())
                }
            ),
        )

    def task(self, folds: int = 0) -> Task:
        bounds = MMSE_RANGE if is_mmse(self.recipe.target) else None
        return Task(
            target=score_name(self.recipe.target),
            noun="recording",
            track="speech",
            bounds=bounds,
            folds=folds,
            cutoff=self.recipe.cutoff,
            whole_scores=self.recipe.whole_scores,
        )


def score_name(target: str) -> str:
    return "MMSE" if is_mmse(target) else target


def extract_features(
    run: Run,
    material: Material,
    recipe: Recipe,
    findings: Findings,
    *,
    cache: Path | None,
    remote: bool,
) -> SpeechFeatures:
    """Measures every good recording, and only then stops on the faults found so far."""
    out = Path(os.path.realpath(run.out))
    cache = cache or out.parent / "feature-cache"
    if Path(os.path.realpath(cache)).is_relative_to(out):
        raise InputError(f"The cache {cache} is in the run's folder. Give --cache one beside it.")
    workers = Workers(partial(run.map, label="Measuring audio"), remote)
    with run.stage("features"):
        features = extract(material, recipe, cache, findings, workers)
    findings.stop_on_faults()
    return features
