"""The report's account of a table: how it was split, how each column was read, and its sources."""

import numpy as np
import pandas as pd

from features.layout import Column
from pipeline._report import Report, counted, joined, span
from pipeline._table.arguments import Arguments
from pipeline._table.inputs import Prepared


def add_table(report: Report, arguments: Arguments, ready: Prepared) -> None:
    section = report.section("The table", _split(arguments, ready), after="Calibration")
    tree = ready.inputs.tree
    if tree is not None and len(tree.names) > 1:
        from evaluation.dendrogram import plot_dendrogram

        section.figure(
            plot_dendrogram(tree, ready.inputs.cut),
            "How the columns were grouped into sources",
            "Columns that rise and fall together join near the left. Those joined before the cut "
            "share a colour and form a source. --threshold moves the cut; a sources file lets you "
            "group them by where they come from.",
        )
    columns = _columns(ready)
    section.table(
        columns,
        "How each column was read",
        "Check that amounts were read as numbers and codes as categories (--categorical makes "
        "them so). Values and gaps are those of the training rows.",
        formats={"Empty": ".0%"},
        folded=len(columns) > 30,
    )


def _split(arguments: Arguments, ready: Prepared) -> str:
    roles, scored = ready.roles, int(ready.test.labelled.sum())
    trained = f"The model learnt from {counted(len(ready.train), 'row')}"
    if ready.task.folds:
        text = f"{trained}, and each was scored by one of {ready.task.folds} others that did not."
        if ready.inputs.tree:
            text += " Each of those clustered the columns anew, from its own training rows."
    elif arguments.test:
        text = f"{trained}, and was tested on {scored:,} from {arguments.test.name}."
    elif roles.time:
        text = f"{trained}, and was tested on the {scored:,} latest by {' '.join(roles.times)}."
    else:
        text = f"{trained}, and was tested on {scored:,} others, drawn at random."
    if roles.group:
        text += f" Rows with the same {roles.group} were kept together."
    if not (roles.group or roles.time or arguments.test):
        text += (
            " If rows come in batches, from the same subjects or in order of time, a random split "
            "flatters the model: use --group or --time."
        )
    if unscored := len(ready.test) - scored:
        text += f" Forecast but not scored, for want of a target: {counted(unscored, 'row')}."
    return text


def _columns(ready: Prepared) -> pd.DataFrame:
    inputs = ready.train.X
    used = [
        (c.name, source.name, c.kind, _values(inputs[c.name], c), inputs[c.name].isna().mean())
        for source in ready.schema.sources
        for c in source.columns
    ]
    others = [
        (name, None, "not an input", reason, np.nan)
        for name, reason in ready.inputs.left_out.items()
        if name not in inputs
    ]
    return pd.DataFrame(used + others, columns=["Column", "Source", "Read as", "Values", "Empty"])


def _values(values: pd.Series, column: Column) -> str:
    if column.kind == "category":
        return joined(column.categories)
    if column.kind == "number" or values.isna().all():
        return span(values.min(), values.max()) if values.notna().any() else ""
    return f"{values.min()} to {values.max()}".replace(" 00:00:00", "").replace("1970-01-01 ", "")
