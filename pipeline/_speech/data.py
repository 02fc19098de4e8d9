"""A measured corpus, in the form that a study takes."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError
from features.names import fold
from features.problems import Problems
from features.speech.corpora.corpus import Corpus
from features.speech.corpora.facts import MMSE_RANGE, cases, is_mmse
from features.speech.corpora.labels import TARGET, usual_name
from features.speech.measuring import Measured
from features.speech.recording import Recording
from features.speech.sources.covariates import COVARIATES
from features.speech.stored import Study
from features.speech.tasks import MEASURED, by_participant, by_task
from features.workers import Workers
from pipeline._options import Parallel
from pipeline._run import Run
from pipeline._study import Dataset, Task

_FINGERPRINT_LENGTH = 16


@dataclass(frozen=True)
class SpeechData:
    corpus: Corpus
    table: pd.DataFrame  # a row for each recording, with its `TARGET`
    measured: list[Measured]
    study: Study
    problems: Problems

    @property
    def recordings(self) -> list[Recording]:
        return [each.recording for each in self.measured]

    @cached_property
    def rows(self) -> pd.DataFrame:
        """What is estimated: each recording or, with tasks, each participant."""
        seconds = [each.seconds for each in self.recordings]
        table = self.table.assign(**{"seconds": seconds, MEASURED: self.measured})
        if self.study.task is None:
            return table
        table = table.rename(columns={TARGET: f"({self.study.target})"})
        wide = by_participant(table, self.study.task, [f"({self.study.target})"])
        return wide.rename(columns={f"({self.study.target})": TARGET})

    def dataset(self, X: Any, audit: str | None = None) -> Dataset:
        rows, own = self.rows, usual_name(self.study.target)
        people = rows["participant"].to_numpy(object)
        lengths = {f"seconds {task}": part["seconds"] for task, part in by_task(rows).items()}
        covariates = rows[[name for name in COVARIATES if name != own]].assign(**lengths)
        facts = rows[[name for name in (*COVARIATES, "visit", "date") if name in rows]]
        facts = facts.assign(case=cases(rows["diagnosis"]))
        is_numeric = rows[TARGET].dtype.kind == "f"
        return Dataset(
            X,
            rows.index,
            rows[TARGET].to_numpy(
                float if is_numeric else object, na_value=np.nan if is_numeric else None
            ),
            groups=people if len(set(people)) < len(people) else None,
            audit=rows[audit] if audit else None,
            tables={"covariates": _known(covariates)} if _known(covariates).size else {},
            participants=people,
            facts=_known(facts),
        )

    def fingerprints(self, rows: np.ndarray) -> tuple[str, ...]:
        """Of the files and the participants in these rows."""
        cells = (
            cell for part in by_task(self.rows[rows]).values() for cell in part[MEASURED].dropna()
        )
        return tuple(
            sorted({mark for cell in cells for mark in fingerprints(cell.recording)} - {""})
        )

    def task(self, **details: Any) -> Task:
        return Task(
            target=score_name(self.study.target),
            noun="recording" if self.study.task is None else "participant",
            track="speech",
            bounds=MMSE_RANGE if is_mmse(self.study.target) else None,
            cutoff=self.study.cutoff,
            whole_scores=self.study.whole_scores,
            **details,
        )


def fingerprints(recording: Recording) -> tuple[str, str]:
    """Enough of a digest to know the file again, and the same for its participant."""
    person = hashlib.sha256(f"participant {fold(recording.participant)}".encode()).hexdigest()
    return recording.digest[:_FINGERPRINT_LENGTH], person[:_FINGERPRINT_LENGTH]


def score_name(target: str) -> str:
    return "MMSE" if is_mmse(target) else target


def added_tables(given: Sequence[str]) -> dict[str, Path]:
    """From --add."""
    tables: dict[str, Path] = {}
    for entry in given:
        name, _, file = entry.partition("=")
        if not (name and file) or name in tables:
            raise InputError(
                f"--add {entry}: give each table its own name, as in --add mri=mri.csv."
            )
        tables[name] = Path(file).expanduser()
    return tables


def beside_run(run: Run, given: Path | None, name: str) -> Path:
    """A folder that outlives the run: the one `given`, or else `name` beside --out."""
    out = Path(os.path.realpath(run.out))
    folder = given or out.parent / name
    if Path(os.path.realpath(folder)).is_relative_to(out) and run.folder != run.out:
        raise InputError(f"{folder} is in the run's folder. Give the {name} one beside it.")
    return folder


def workers_of(run: Run, arguments: Parallel) -> Workers:
    return Workers(run.map, remote=bool(arguments.cluster))


def _known(table: pd.DataFrame) -> pd.DataFrame:
    return table.dropna(axis="columns", how="all").reset_index(drop=True)
