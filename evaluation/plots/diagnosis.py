"""Figures for a diagnosis: confusion, ROC curves, reliability, and the chance of being a case."""

from collections.abc import Mapping, Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import roc_curve

from configs.plot_style import ACCENT, ALERT, COLOURS, INK, MUTED, canvas, label
from evaluation.classification import auroc
from evaluation.screening import FLAG_FROM
from models.folds import sample_rows

_MOST_DOTS = 1000


def plot_confusion(counts: np.ndarray, classes: Sequence[Any]) -> Figure:
    """A line for each true class, shaded by its shares."""
    names, shares = (
        [label(c, 18) for c in classes],
        counts / counts.sum(axis=1, keepdims=True).clip(1e-9),
    )
    with canvas(height=1.5 + 0.42 * len(names)) as (figure, (ax,)):
        figure.set_figwidth(2.4 + 0.62 * len(names))
        ax.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1.15, edgecolors="white")
        for true, said in product(range(len(names)), repeat=2):
            text, colour = (
                f"{round(counts[true, said], 1):,.10g}",
                "white" if shares[true, said] > 0.6 else INK,
            )
            ax.text(said + 0.5, true + 0.5, text, ha="center", va="center", color=colour)
        middles, turned = np.arange(len(names)) + 0.5, max(map(len, names)) > 8
        ax.set_xticks(middles, names, rotation=30 * turned, ha="right" if turned else "center")
        ax.set_yticks(middles, names)
        ax.set(xlabel="The model said", ylabel="Truth", ylim=(len(names), 0), frame_on=False)
        ax.tick_params(length=0)
        ax.grid(False)
    return figure


def plot_roc(curves: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    """For each name, its rows' chances and whether they are cases."""
    with canvas(height=3.6) as (figure, (ax,)):
        for (name, (chance, is_case)), colour in zip(curves.items(), cycle(COLOURS)):
            title = f"{label(name)}: AUROC {auroc(chance, is_case):.2f}"
            ax.plot(*roc_curve(is_case, chance)[:2], color=colour, label=title)
        _unit_square(ax, "False alarms (1 − specificity)", "Cases found (sensitivity)")
        figure.set_size_inches(4.4, 4.2 + 0.2 * len(curves))
        figure.legend(loc="outside upper center")
    return figure


def plot_frequencies(bins: pd.DataFrame, what: str) -> Figure:
    """The result of `classification.frequencies`."""
    with canvas(height=3.6) as (figure, (ax,)):
        figure.set_figwidth(4.0)
        ax.vlines(bins["stated"], bins["low"], bins["high"], color=ACCENT, alpha=0.4, linewidth=2.5)
        ax.plot(bins["stated"], bins["value"], color=ACCENT, marker="o", linewidth=1)
        _unit_square(ax, f"Stated chance of {label(what)}", "How often it was so")
    return figure


def plot_chances(
    y: np.ndarray, chance: np.ndarray, right: np.ndarray, cut: float, target: str
) -> Figure:
    """Each row's chance of being a case against its true score, with a cross where it is wrong."""
    some = sample_rows(len(y), _MOST_DOTS)
    y, chance, right = y[some], chance[some], right[some]
    with canvas() as (figure, (ax,)):
        ax.axvline(cut, color=MUTED, linestyle="--", linewidth=1)
        ax.axhline(FLAG_FROM, color=MUTED, linestyle="--", linewidth=1)
        ax.scatter(y[right], chance[right], s=22, color=ACCENT, alpha=0.7, linewidths=0)
        ax.scatter(y[~right], chance[~right], s=30, color=ALERT, marker="x")
        ax.set(xlabel=f"True {label(target)}", ylabel="Chance of being a case", ylim=(-0.04, 1.04))
    return figure


def _unit_square(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.plot([0, 1], [0, 1], color=MUTED, linewidth=1, zorder=1)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=xlabel, ylabel=ylabel)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
