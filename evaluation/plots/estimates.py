"""Estimates: against the truth, with their intervals, by source, by visit and over time."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from configs.plot_style import ACCENT, ALERT, COLOURS, INK, MUTED, NARROW, canvas, label
from evaluation.bootstrap import Estimate
from models.folds import sample_rows
from models.forecast.plots import MOST_INTERVALS, draw_spreads

_MOST_SOURCES = 24
_SKEWED, _TAIL = 20, 4.5  # times the least value and the median; beyond both, scales are logs


def plot_against_truth(
    y: np.ndarray,
    answered: pd.DataFrame,
    target: str,
    marked: Mapping[str, np.ndarray],
    cutoff: float | None = None,
) -> Figure:
    """Each row's estimate and interval. The first of `marked` is red, and any second amber."""
    some = sample_rows(len(y), MOST_INTERVALS)
    y, (estimate, lower, upper) = y[some], answered.to_numpy(float)[some].T
    groups = {name: rows[some] for name, rows in marked.items()}
    groups["_"] = ~np.any([np.zeros(len(y), bool), *groups.values()], axis=0)
    styles = [*[(ALERT, "X"), (COLOURS[1], "^")][: len(marked)], (ACCENT, "o")]
    with canvas(height=3.5, width=NARROW) as (figure, (ax,)):
        ax.plot([y.min(), y.max()], [y.min(), y.max()], color=MUTED, linewidth=1)
        ax.vlines(y, lower, upper, color=ACCENT, alpha=0.15, linewidth=1)
        if cutoff is not None:
            ax.axvline(cutoff, color=INK, linestyle="--", linewidth=0.8)
        for (name, rows), (colour, marker) in zip(groups.items(), styles, strict=True):
            size, layer = (
                (22 if len(y) <= 80 else 9) * (1 if name == "_" else 1.8),
                3 + (name != "_"),
            )
            ax.scatter(
                y[rows], estimate[rows], size, colour, marker=marker, lw=0, label=name, zorder=layer
            )
        top = max(y.max(), upper.max())
        if min(lower.min(), y.min()) > 0 and top > max(_SKEWED * y.min(), _TAIL * np.median(y)):
            ax.set(xscale="log", yscale="log")
        else:
            ax.locator_params(nbins=5, steps=[1, 2, 5, 10])
        ax.set(xlabel=f"True {label(target)}", ylabel=f"Estimated {label(target)}")
        if marked:
            figure.legend(loc="outside upper right", ncols=2, handletextpad=0)
    return figure


def plot_estimates(
    panels: Mapping[str, Mapping[str, Estimate]],
    *,
    references: Mapping[str, float] | None = None,
    shares: Sequence[str] = (),
) -> list[Figure]:
    """A forest plot for each quantity, with a dot and a bar for each name.

    `references` draws a line in a plot, and those in `shares` are shown as percentages.
    """
    figures: list[Figure] = []
    for title, estimates in panels.items():
        value, low, high = np.array(list(estimates.values()), float).T
        places = np.arange(len(estimates))
        with canvas(height=0.75 + 0.3 * len(places), width=NARROW) as (figure, (ax,)):
            if references and title in references:
                ax.axvline(references[title], color=INK, linewidth=0.8)
            ax.hlines(places, low, high, color=ACCENT, linewidth=2.5, alpha=0.55)
            ax.scatter(value, places, 36, color=ACCENT, linewidths=0, zorder=3)
            ax.set_yticks(places, [label(name) for name in estimates])
            ax.set(xlabel=label(title, 36), ylim=(len(places) - 0.4, -0.6))
            ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
            if title in shares:
                ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
        figures.append(figure)
    return figures


def plot_spreads(values: pd.DataFrame, what: str) -> Figure:
    """A line of dots for each column, beside zero."""
    values = values.iloc[:, :_MOST_SOURCES]
    with canvas(height=0.9 + 0.36 * values.shape[1], width=NARROW) as (figure, (ax,)):
        ax.axvline(0, color=INK, linewidth=0.8)
        draw_spreads(ax, values)
        ax.set_yticks(range(values.shape[1]), [label(name, 22) for name in values])
        ax.set(ylim=(values.shape[1] - 0.4, -0.6), xlabel=label(what, 44))
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return figure


def plot_courses(visits: pd.DataFrame, column: str, what: str) -> Figure:
    """A panel for each participant in `visits.courses`, with any interval and truth."""
    people = visits.groupby("participant", sort=False)
    with canvas(len(people), 2, height=1.8, width=NARROW + 0.6, sharey=True) as (figure, axes):
        for ax, (name, own) in zip(axes, people, strict=True):
            places = np.arange(len(own))
            ax.plot(places, own[column], marker="o", color=ACCENT, label=label(what, 24))
            if "lower" in own:
                band = places, own["lower"], own["upper"]
                ax.fill_between(*band, color=ACCENT, alpha=0.15, lw=0, label="90% interval")
                ax.plot(places, own["target"], "x", color=INK, label="Truth")
            step = 1 + len(own) // 5
            names = [label(visit, 10) for visit in own["visit"].iloc[::step]]
            ax.set_xticks(places[::step], names, rotation=30 * (max(map(len, names)) > 4))
            ax.set(title=label(name, 20), xlim=(-0.3, len(own) - 0.7))
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


def plot_periods(
    panels: Mapping[str, pd.DataFrame], shares: Mapping[str, float | None]
) -> list[Figure]:
    """A plot for each table, and a line for each of its columns, along its index.

    Those in `shares` show percentages, with a dotted line at any level that is promised.
    """
    figures: list[Figure] = []
    for title, table in panels.items():
        with canvas(height=2.4 + 0.1 * table.shape[1], width=NARROW + 0.4) as (figure, (ax,)):
            for (name, values), colour in zip(table.items(), cycle(COLOURS)):
                ax.plot(table.index, values, marker="o", ms=3, color=colour, label=label(name))
            ax.set(ylabel=title, ylim=(-0.03, 1.03) if title in shares else (0, None))
            if title in shares:
                ax.yaxis.set_major_formatter(PercentFormatter(1))
            if (level := shares.get(title)) is not None:
                ax.axhline(level, color=INK, linestyle=":", linewidth=1)
            if table.index.dtype.kind == "M":
                ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
                ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
            figure.legend(loc="outside upper center", ncols=2)
        figures.append(figure)
    return figures


def plot_flow(steps: Sequence[tuple[str, Sequence[str]]]) -> Figure:
    """Boxes down the page. Each step has its text, and lines on what then left the study."""
    gaps = [0.62 + 0.2 * len(left) for _, left in steps]
    with canvas(height=sum(gaps) - 0.1, width=NARROW + 0.6) as (figure, (ax,)):
        ax.remove()
        box = {"boxstyle": "round,pad=0.5", "facecolor": "#eaf3fb", "edgecolor": ACCENT}
        inches, heights = figure.dpi_scale_trans, sum(gaps) - 0.35 - np.cumsum([0, *gaps[:-1]])
        figure.add_artist(Line2D([0.4, 0.4], heights[[0, -1]], color=MUTED, transform=inches))
        for (text, left), height in zip(steps, heights, strict=True):
            figure.text(0.15, height, label(text, 72), transform=inches, va="center", bbox=box)
            lines = "\n".join(label(line, 66) for line in left)
            figure.text(0.55, height - 0.3, lines, transform=inches, va="top", linespacing=1.5)
    return figure
