"""The report's account of a table: how it was split, how each column was read, and its sources."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from evaluation.outcome import Outcome
from evaluation.plots.dendrogram import plot_dendrogram
from features.clustering import MAX_AUTO_SOURCES, FeatureTree
from features.division import Entry, columns_of
from pipeline._report import Report, counted, joined, span
from pipeline._table.columns import kind_of


def add_table(
    report: Report,
    outcome: Outcome,
    left_out: Mapping[str, str],
    tree: FeatureTree | None,
    threshold: float,
) -> None:
    task = outcome.task
    text = f"The saved model learnt from {counted(len(outcome.train), 'row')}. {task.split}"
    if task.folds and tree:
        text += " Each fold clustered the columns anew, from its own training rows."
    if outcome.train.groups is None and not task.leave_out:
        text += " If rows come in batches or in order of time, name that with --group or --time."
    if unscored := int(np.sum(~outcome.test.labelled)):
        text += f" Forecast but not scored: {counted(unscored, 'row')}."
    section = report.section("The table", text, after="Calibration")
    if tree is not None and len(tree.names) > 1:
        section.figure(
            plot_dendrogram(tree, tree.cut(threshold, MAX_AUTO_SOURCES)),
            "How the columns were grouped into sources",
            "Columns that rise and fall together join near the left. Those joined before the cut "
            "share a colour and form a source. --threshold moves the cut; a sources file lets you "
            "group them by where they come from.",
        )
    columns = _columns(outcome, left_out)
    section.table(
        columns,
        "How each column was read",
        "Check that amounts were read as numbers and codes as categories (--categorical makes "
        "them so). Values and gaps are those of the training rows.",
        formats={"Empty": ".0%"},
        folded=len(columns) > 30,
    )


def _columns(outcome: Outcome, left_out: Mapping[str, str]) -> pd.DataFrame:
    X = outcome.train.X
    used = [
        (name, source, *_reading(entry, X[name]), X[name].isna().mean())
        for source, entry in outcome.task.sources.items()
        for name in columns_of(entry)
    ]
    others = [
        (name, None, "not an input", reason, np.nan)
        for name, reason in left_out.items()
        if name not in X
    ]
    return pd.DataFrame(used + others, columns=["Column", "Source", "Read as", "Values", "Empty"])


def _reading(entry: Entry, values: pd.Series) -> tuple[str, str]:
    if isinstance(entry, list):
        return kind_of(values), _values(values)
    return entry.kind, entry.description


def _values(values: pd.Series) -> str:
    if values.isna().all():
        return ""
    if kind_of(values) == "category":
        return joined(values.value_counts().loc[lambda counts: counts > 0].index)
    if kind_of(values) == "number":
        return span(values.min(), values.max())
    return f"{values.min()} to {values.max()}".replace(" 00:00:00", "").replace("1970-01-01 ", "")
