"""Figures for a diagnosis: confusion, cases found, and ROC, calibration and decision curves."""

from collections.abc import Mapping, Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import roc_curve

from configs.plot_style import ACCENT, ALERT, COLOURS, INK, MUTED, NARROW, canvas, label
from evaluation.classification import auroc


def plot_confusion(counts: np.ndarray, classes: Sequence[Any]) -> Figure:
    """A line for each true class, shaded by its shares."""
    names, shares = (
        [label(c, 18) for c in classes],
        counts / counts.sum(axis=1, keepdims=True).clip(1e-9),
    )
    with canvas(height=1.5 + 0.42 * len(names), width=2.4 + 0.55 * len(names)) as (figure, (ax,)):
        ax.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1.15, edgecolors="white")
        for true, said in product(range(len(names)), repeat=2):
            text, colour = (
                f"{counts[true, said]:,.0f}",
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
    with canvas(height=3.8 + 0.2 * len(curves), width=4.0) as (figure, (ax,)):
        for (name, (chance, is_case)), colour in zip(curves.items(), cycle(COLOURS)):
            title = f"{label(name)}: AUROC {auroc(chance, is_case):.2f}"
            ax.plot(*roc_curve(is_case, chance)[:2], color=colour, label=title)
        _unit_square(ax, "False alarms (1 − specificity)", "Cases found (sensitivity)")
        figure.legend(loc="outside upper center")
    return figure


def plot_frequencies(bins: pd.DataFrame, what: str) -> Figure:
    """The result of `classification.frequencies`."""
    with canvas(height=3.6, width=4.0) as (figure, (ax,)):
        ax.vlines(bins["stated"], bins["low"], bins["high"], color=ACCENT, alpha=0.4, linewidth=2.5)
        ax.plot(bins["stated"], bins["value"], color=ACCENT, marker="o", linewidth=1)
        _unit_square(ax, f"Stated chance of {label(what)}", "How often it was so")
    return figure


def plot_counts(bars: Mapping[str, Mapping[str, float]]) -> Figure:
    """A bar for each group, split into its counts that were right and wrong, in that order."""
    with canvas(height=0.3 + 1.1 * len(bars), width=NARROW) as (figure, (ax,)):
        for place, (title, counts) in enumerate(bars.items()):
            (right, rights), (wrong, wrongs) = counts.items()
            share = rights / (rights + wrongs)
            ax.barh(place, [share, 1 - share], 0.32, [0, share], color=[ACCENT, ALERT])
            ax.text(0, place - 0.22, label(title, 44), weight="bold", size=10.5)
            ax.text(0, place + 0.22, f"{rights:,.0f} {right}", color=ACCENT, va="top", size=10.5)
            end = f"{wrongs:,.0f} {wrong}"
            ax.text(1, place + 0.22, end, color=ALERT, va="top", ha="right", size=10.5)
        ax.set(xlim=(0, 1), ylim=(len(bars) - 0.5, -0.5))
        ax.set_axis_off()
    return figure


def plot_decision_curve(curve: pd.DataFrame) -> Figure:
    """The result of `screening.decision_curve`."""
    top = curve["everyone"].iloc[0] + 0.01
    with canvas(height=3.6, width=NARROW) as (figure, (ax,)):
        ax.plot(curve["threshold"], curve["model"], color=ACCENT, label="By the model")
        ax.plot(curve["threshold"], curve["everyone"], color=COLOURS[1], label="On all")
        ax.axhline(0, color=INK, linewidth=1, label="On none")
        ax.set(xlim=(0, min(1, max(0.5, 3 * top))), ylim=(-0.2 * top, 1.1 * top))
        ax.set(xlabel="Chance from which you would act", ylabel="Net benefit")
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside upper right", ncols=3)
    return figure


def _unit_square(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.plot([0, 1], [0, 1], color=MUTED, linewidth=1, zorder=1)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=xlabel, ylabel=ylabel)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
