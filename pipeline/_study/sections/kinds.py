"""What the model makes of text, photos and windows."""

from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd

from evaluation.outcome import Outcome
from evaluation.plots.curves import plot_windows
from features.fitted import FittedSource
from features.measuring import File, measure_rows, opened_rows
from features.reduction import ridge_targets, standardised
from features.sources.image import ImageSource, read_photo
from features.sources.text import TextSource
from features.sources.window import WindowSource
from pipeline._report import Report, joined
from pipeline._report.report import Section

_TERMS, _PHOTOS, _MEASURES, _CLASSES = 12, 6, 8, 12
_THUMBNAIL = 160  # pixels
_MOST_WINDOWS = 600
_THIRDS = ("Lowest third", "Middle third", "Highest third")


def add_kinds(report: Report, outcome: Outcome) -> None:
    """It adds nothing for a model of plain columns."""
    schema, outcome = outcome.model.schema_, outcome.once
    if not schema.measured:
        return
    section = report.section(
        "Text, photos and signals",
        "These sources are measured before the model sees them. Text, photos and signals then "
        "give an estimate of their own, which the model weighs against the other sources.",
    ).table(
        pd.DataFrame(map(_how_read, schema.measured.values())),
        "How each was read",
        "The kind comes from the column's content. A sources file can set it, and --ignore leaves "
        "a column out.",
    )
    for name, cells in schema.cells(outcome.rows.X, schema.measured).items():
        fitted = schema.measured[name]
        if not fitted.reduction:
            continue
        if isinstance(fitted.source, TextSource):
            _add_terms(section, fitted, fitted.source, outcome)
        elif isinstance(fitted.source, ImageSource):
            _add_photos(section, name, cells, outcome)
        elif isinstance(fitted.source, WindowSource):
            _add_windows(section, fitted, fitted.source, cells, outcome)


def _how_read(fitted: FittedSource) -> dict[str, str]:
    source, notes = fitted.source, []
    if model := getattr(source, "model", None):
        notes.append(f"The encoder is {Path(model.rpartition('@')[0] or model).name}.")
    if fitted.reduction and not fitted.reduction["slopes"].any():
        notes.append("It did no better than chance in training, so the estimate ignores it.")
    return {
        "Source": source.name,
        "Columns": joined(source.columns),
        "Read as": " ".join([source.description, *notes]),
    }


def _add_terms(
    section: Section, fitted: FittedSource, source: TextSource, outcome: Outcome
) -> None:
    words, slopes = np.array(source.words_), fitted.reduction["slopes"][: len(source.words_)]
    if not slopes.any():
        return
    labels = fitted.estimate_labels
    if len(labels) > 1:
        sides = dict(zip(labels, slopes.T, strict=True))
    else:
        down, up = outcome.forecast.classes if outcome.has_classes else ("Lower", "Higher")
        sides = {up: slopes[:, 0], down: -slopes[:, 0]}
    lines = {
        side: ", ".join(f"“{words[i]}”" for i in np.argsort(-pull)[:_TERMS] if pull[i] > 0)
        for side, pull in sides.items()
    }
    section.table(
        pd.DataFrame({"Points to": lines.keys(), "Words and pairs of words": lines.values()}),
        f"The n-grams that count most in the source {source.name}",
        "The strongest come first. At least five training rows (or people) share each.",
    )


def _add_photos(section: Section, name: str, cells: pd.DataFrame, outcome: Outcome) -> None:
    novelty, shown = outcome.forecast.novelty[name].to_numpy(), []
    strangest = np.argsort(-novelty, kind="stable")[: min(_PHOTOS, np.sum(~np.isnan(novelty)))]
    for row in strangest:
        for cell in cells.iloc[row].dropna():
            read_photo(File(Path(str(cell)), ""), _THUMBNAIL).save(jpeg := BytesIO(), "JPEG")
            shown.append((jpeg.getvalue(), f"{outcome.rows.ids[row]}: {novelty[row]:.1%}"))
    if shown:
        section.images(
            shown,
            f"The strangest photos of the source {name}",
            "Under each stand its row's id and its novelty: the share of training photos that are "
            "less strange. Look for pictures that do not belong here.",
        )


def _add_windows(
    section: Section,
    fitted: FittedSource,
    source: WindowSource,
    cells: pd.DataFrame,
    outcome: Outcome,
) -> None:
    rows = np.flatnonzero(outcome.rows.labelled & ~outcome.forecast.missing[source.name].to_numpy())
    rows = np.random.default_rng(0).permutation(rows)[:_MOST_WINDOWS]
    if len(rows) < len(_THIRDS) or not source.channels_:
        return
    cells, y = cells.iloc[rows], pd.Series(outcome.rows.y[rows])
    measures = standardised(fitted.reduction, source.transform(measure_rows(source, cells)))
    if outcome.has_classes:
        kinds = y.astype(str)
    else:
        kinds = pd.qcut(y.rank(method="first"), len(_THIRDS), _THIRDS)
    typical = {}
    for kind, places in list(y.groupby(kinds).indices.items())[:_CLASSES]:
        own = measures[places]
        nearest = places[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
        typical[kind] = source.windows(opened_rows(source, cells.iloc[[nearest]]))[0]
    section.figure(
        plot_windows(typical, source.channels_[0]),
        f"Typical windows of {source.name}",
        "Each is the real window whose measures lie nearest the middle of its class, or of its "
        "third of the target.",
    )
    readable = pd.DataFrame(measures, columns=source.measure_names()).drop(columns="")
    with np.errstate(all="ignore"):  # a constant measure has no correlation
        links = ridge_targets(y).apply(readable.rank().corrwith).dropna()
    if len(links):
        best = links.abs().max(axis=1).nlargest(_MEASURES).index
        links = links.loc[best].rename(columns=lambda label: str(label) or outcome.task.target)
        section.table(
            links.reset_index(names="Measure", allow_duplicates=True),
            f"The named measures of {source.name} that follow the target most",
            "Correlations of each measure's ranks with the target, or with being of a class.",
            formats=dict.fromkeys(links.columns, "+.2f"),
            folded=True,
        )
