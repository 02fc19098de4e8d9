"""What `adress` checks of a corpus and its options before it trains."""

import warnings
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from configs.errors import InputError, InputWarning, listing
from features.names import Names
from features.problems import Problems
from features.speech.corpora.corpus import Corpus
from features.speech.corpora.facts import MMSE_RANGE, is_mmse
from features.speech.corpora.labels import TARGET, usual_name
from features.speech.material import audio_kinds
from features.speech.recording import Recording
from features.speech.source import SpeechSource
from features.speech.tasks import by_participant
from features.speech.transcripts.turns import participant_spans
from pipeline._report import counted, joined
from pipeline._speech.arguments import AdressOptions
from pipeline._speech.data import score_name

_MMSE_CUTOFF = 24
_FEWEST_PARTICIPANTS = 8


def usual_cutoff(arguments: AdressOptions) -> float | None:
    if not is_mmse(arguments.target):
        return None
    low, high = MMSE_RANGE
    if arguments.cutoff is not None and not low < arguments.cutoff <= high:
        raise InputError(f"--cutoff {arguments.cutoff:g} is no MMSE. Give one from 1 to {high}.")
    return _MMSE_CUTOFF


def column(option: Literal["audit", "task"], arguments: AdressOptions, table: pd.DataFrame) -> str:
    """The column that this option names."""
    name = getattr(arguments, option)
    known = table.drop(columns=[TARGET, "audio", "transcript", "segmentation"])
    names = known.dropna(axis="columns", how="all").columns
    complaint = f"--{option} {name}: no table of the corpus has that column."
    return names[Names(names).require(usual_name(name), complaint)]


def sides(rows: pd.DataFrame, arguments: AdressOptions) -> tuple[np.ndarray, np.ndarray]:
    """Which rows train, and which are tested. Under --folds, all with a score take their turn."""
    scored = rows[TARGET].notna().to_numpy()
    testing = (rows["split"] == "test").to_numpy() & ~(scored & bool(arguments.folds))
    return scored & ~testing, testing


def check_corpus(
    corpus: Corpus, table: pd.DataFrame, arguments: AdressOptions, problems: Problems
) -> np.ndarray:
    """Gives the training recordings."""
    score, scored = score_name(arguments.target), table[TARGET].notna().to_numpy()
    training, testing = sides(table, arguments)
    for name in table.index[~scored & ~testing]:
        problems.note(name, f"No {score} is given, so it was left out of training.")
    if scored[testing].any():
        for name in table.index[~scored & testing]:
            problems.note(name, f"No {score} is given, so it was estimated but not scored.")
    elif testing.any() and not arguments.folds:
        problems.note(
            "test set",
            f"No table with an ID and a {arguments.target!r} column lists these recordings, so "
            "nothing was scored. Put one under --data, or give --labels.",
        )

    people = table["participant"].to_numpy(object)
    if (count := len(set(people[training]))) < _FEWEST_PARTICIPANTS:
        problems.faults.append(
            f"{corpus.root} has {counted(count, 'training participant')} with a score in a column "
            f"{arguments.target!r}, and at least {_FEWEST_PARTICIPANTS} are needed. Check that the "
            "training recordings and their metadata are there, and check --target."
        )
    elif table[TARGET].dtype.kind == "f" and table[TARGET][training].nunique() == 1:
        problems.faults.append(f"{corpus.root}: all training scores are equal. Check --target.")
    if not arguments.folds and (both := sorted(set(people[training]) & set(people[testing]))):
        problems.faults.append(
            f"{corpus.root}: the participants {listing(both)} are in both the training and the "
            "test set. Keep each on one side, or use --folds."
        )
    with problems.collecting():
        if arguments.audit:
            column("audit", arguments, table)
        if arguments.task:
            named = table.rename(columns={TARGET: f"({arguments.target})"})
            by_participant(named, column("task", arguments, table), [f"({arguments.target})"])
    return training


def check_voice(
    arguments: AdressOptions, corpus: Corpus, recordings: Sequence[Recording], problems: Problems
) -> None:
    marked = (participant_spans(each.turns) for each in recordings if each.has("turns"))
    if arguments.voice == "participant" and not any(marked):
        problems.faults.append(
            f"--voice participant needs time marks or a segmentation, and {corpus.root} "
            "has neither. Use --voice all."
        )
        problems.stop_on_faults()


def warn_of_mixed_audio(recordings: Sequence[Recording], sources: Sequence[SpeechSource]) -> None:
    kinds = audio_kinds(recordings)
    if len(kinds) > 1 and any("audio" in source.needs for source in sources):
        warnings.warn(
            f"The audio is mixed: {joined(f'{count} {kind}' for kind, count in kinds.items())}. "
            f"All is resampled to {recordings[0].rate} Hz, but format and bandwidth still move "
            "acoustic features, so check that they do not go with the score.",
            InputWarning,
            stacklevel=2,
        )
