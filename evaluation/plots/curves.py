"""Densities, signals, and the curves of learning, of coverage and of risk against coverage."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.stats import gaussian_kde

from configs.plot_style import ACCENT, COLOURS, MUTED, NARROW, canvas, label
from models.folds import sample_rows
from models.forecast.plots import draw_calibration

_MOST_CURVE_POINTS = 200
_MOST_KERNELS = 2000
_MOST_STEPS = 1000


def draw_densities(ax: Axes, samples: Mapping[str, np.ndarray], legend: bool = True) -> None:
    """A kernel density for each named sample; a vertical line for one that does not vary."""
    for (name, sample), colour in zip(samples.items(), cycle(COLOURS)):
        values = np.asarray(sample, float)
        values = values[np.isfinite(values)]
        values = values[sample_rows(len(values), _MOST_KERNELS)]
        if not len(values):
            continue
        if np.ptp(values) <= 1e-6 * max(1.0, np.abs(values).max()):
            ax.axvline(values[0], color=colour, label=label(name))
            continue
        kernel = gaussian_kde(values)
        margin = 2.5 * kernel.factor * values.std()
        low, high = np.quantile(values, [0.002, 0.998])
        grid = np.linspace(low - margin, high + margin, 120)
        density = kernel(grid)
        ax.plot(grid, density, color=colour, label=label(name))
        ax.fill_between(grid, density, color=colour, alpha=0.12, linewidth=0)
    ax.set(yticks=[], ylim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if legend and ax.lines:
        ax.legend(loc="upper right")


def plot_entropies(panels: Mapping[str, Mapping[str, np.ndarray]]) -> Figure:
    """For each panel's name, the density of entropy in each group."""
    with canvas(len(panels), 4 if len(panels) % 3 else 3, height=2.3) as (figure, axes):
        for ax, (name, samples) in zip(axes, panels.items(), strict=True):
            draw_densities(ax, samples, legend=False)
            ax.set(title=label(name, 24), xlabel="Entropy (nats)")
        lines = {str(line.get_label()): line for ax in axes for line in ax.lines}
        figure.legend(lines.values(), lines, loc="outside upper right", ncols=min(len(lines), 4))
    return figure


def plot_learning(history: pd.DataFrame, loss: str = "Loss") -> Figure:
    """Each member's loss by epoch, from an estimator's `history_`."""
    names = {"training": "Rows it trains on", "validation": "Rows it holds out"}
    losses = history[list(names)].where(np.isfinite)
    with canvas(height=2.8, width=NARROW + 0.6) as (figure, (ax,)):
        lines = {}
        for (column, name), colour in zip(names.items(), COLOURS, strict=False):
            for _, member in history[losses[column].notna()].groupby("member"):
                shown = member.iloc[:: 1 + len(member) // _MOST_CURVE_POINTS]
                style: Any = {"color": colour, "alpha": 0.6, "marker": "o" * (len(shown) < 3)}
                (lines[name],) = ax.plot(shown["epoch"], shown[column], lw=1.1, **style)
        if lines:  # the first epochs would flatten the rest
            low, high = losses.min().min(), losses.quantile(0.97).max()
            margin = 0.1 * (high - low) or 1.0
            ax.set_ylim(low - margin, high + margin)
        ax.set(xlabel="Epoch", ylabel=loss)
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
        figure.legend(lines.values(), lines, loc="outside upper right", ncols=2)
    return figure


def plot_coverage(curves: Mapping[str, np.ndarray], rows: int) -> Figure:
    """Stated against observed coverage, for each named curve."""
    with canvas(height=3.6, width=4.0) as (figure, (ax,)):
        draw_calibration(ax, curves, rows)
    return figure


def plot_risk_coverage(curve: pd.DataFrame, error: str) -> Figure:
    """The result of `row_scores.risk_coverage`."""
    with canvas(height=3.2, width=NARROW) as (figure, (ax,)):
        ax.axhline(curve["error"].iloc[-1], color=MUTED, linewidth=1, label="Deferring at random")
        ax.plot(curve["kept"], curve["error"], color=ACCENT, label="Least certain first")
        ax.plot(curve["kept"], curve["oracle"], ":", color=MUTED, label="Largest errors first")
        ax.set(xlabel="Share kept", ylabel=error, xlim=(0, 1), ylim=(0, None))
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside upper right", ncols=2)
    return figure


def plot_windows(windows: Mapping[str, np.ndarray], channels: Sequence[str]) -> Figure:
    """A panel for each (steps, channels) window, on one scale, with a line for each channel."""
    with canvas(len(windows), height=1.9, sharey=True) as (figure, axes):
        for ax, (title, window) in zip(axes, windows.items(), strict=True):
            steps = np.arange(0, len(window), 1 + len(window) // _MOST_STEPS)
            for channel, values, colour in zip(channels, window.T, COLOURS, strict=False):
                ax.plot(steps, values[steps], color=colour, linewidth=1, label=label(channel))
            ax.set_title(label(title))
        figure.supxlabel("Step", fontsize="medium")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure
