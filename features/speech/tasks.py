"""A person's recordings of different tasks, side by side in one row."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from configs.errors import InputError, listing
from features.names import fold, label

MEASURED = "(measured)"
"""The column in which a corpus carries what has been measured."""
OWN_COLUMNS = ("audio", "transcript", "segmentation", "speaker", "language", "seconds", MEASURED)
MAX_TASKS = 20

_JOIN = "@"  # a column for one task is "audio@picture"


def by_participant(
    corpus: pd.DataFrame, column: str, agreeing: Iterable[str] = (), visit: str | None = None
) -> pd.DataFrame:
    """A row for each participant, or each of their visits. The `agreeing` columns must not vary."""
    if corpus[column].isna().any():
        raise InputError(
            f"--task {column}: {listing(corpus.index[corpus[column].isna()])} have no task. "
            "Fill in the column."
        )
    tasks = corpus[column].astype(object).map(task_name)
    if tasks.nunique() > MAX_TASKS:
        raise InputError(
            f"--task {column} has {tasks.nunique()} values, and the limit is {MAX_TASKS}. "
            "Name the column that says which task was recorded."
        )
    rows = corpus["participant"].astype(object)
    known = corpus.columns[corpus.notna().any()]
    visit = visit or next((name for name in ("visit", "date") if name in known), None)
    if visit and pd.concat([rows, tasks], axis="columns").duplicated().any():
        rows = rows + " " + corpus[visit].astype(object).map(label)
    if (twice := pd.concat([rows, tasks], axis="columns").duplicated(keep=False)).any():
        raise InputError(
            f"--task {column}: {listing(corpus.index[twice])} repeat a task of one participant. "
            "Check the 'participant' column, or add a 'visit' column that tells them apart."
        )
    shared = corpus.drop(columns=[*OWN_COLUMNS, column], errors="ignore").groupby(rows, sort=False)
    for name in agreeing:
        if (differs := shared[name].nunique() > 1).any():
            raise InputError(
                f"The recordings of {listing(differs.index[differs])} disagree on "
                f"{name.strip('()')}, and --task makes one estimate of them. Correct the table."
            )
    wide = shared.first().rename_axis("id")
    for task in sorted(set(tasks)):
        own = corpus[tasks == task].set_axis(rows[tasks == task])
        for name in corpus.columns.intersection(OWN_COLUMNS):
            wide[f"{name}{_JOIN}{task}"] = own[name]
    return wide


def by_task(corpus: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The corpus as each task sees it. One that has no tasks has the one task ""."""
    parts = {name: str(name).partition(_JOIN) for name in corpus.columns}
    own = {name: part for name, part in parts.items() if part[1] and part[0] in OWN_COLUMNS}
    shared = corpus.drop(columns=list(own))
    tasks = {
        task: shared.assign(
            **{part[0]: corpus[name] for name, part in own.items() if part[2] == task}
        )
        for task in dict.fromkeys(part[2] for part in own.values())
    }
    return tasks or {"": corpus}


def one_a_row(corpus: pd.DataFrame) -> pd.DataFrame:
    """Each task's recordings, one task below another."""
    return pd.concat(by_task(corpus).values())


def with_measurements(corpus: pd.DataFrame, measured: Sequence[Any]) -> pd.DataFrame:
    """With `MEASURED` for each task. The measurements are in the order of `one_a_row`."""
    cells = pd.Series(measured, dtype=object).to_numpy().reshape(-1, len(corpus))
    names = (f"{MEASURED}{_JOIN}{task}" if task else MEASURED for task in by_task(corpus))
    return corpus.assign(**dict(zip(names, cells, strict=True)))


def task_name(value: Any) -> str:
    """Fit for the name of a source, a column and a file."""
    return "".join(c if c.isalnum() else "_" for c in fold(value))[:40]
