"""Densities, learning curves and the risk-coverage curve."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.stats import gaussian_kde

from configs.plot_style import ACCENT, COLOURS, MUTED, canvas, label
from models.folds import sample_rows

_MOST_CURVE_POINTS = 200
_MOST_KERNELS = 2000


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
    names = {column: name for column, name in names.items() if history[column].notna().any()}
    with canvas(len(names), height=2.5, sharex=True) as (figure, axes):
        for ax, (column, name), colour in zip(axes, names.items(), COLOURS, strict=False):
            known = history[np.isfinite(history[column])]
            for _, member in known.groupby("member"):
                shown = member.iloc[:: 1 + len(member) // _MOST_CURVE_POINTS]
                dot = "o" if len(shown) < 3 else ""
                ax.plot(shown["epoch"], shown[column], color=colour, alpha=0.6, lw=1.1, marker=dot)
            if len(known):  # the first epochs would flatten the rest
                low, high = known[column].min(), known[column].quantile(0.97)
                margin = 0.1 * (high - low) or 1.0
                ax.set_ylim(low - margin, high + margin)
            ax.set(title=name, xlabel="Epoch", ylabel=loss)
            ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    return figure


def plot_risk_coverage(curve: pd.DataFrame, error: str) -> Figure:
    """The result of `evaluation.deferral.risk_coverage`."""
    with canvas(height=3.0) as (figure, (ax,)):
        ax.axhline(curve["error"].iloc[-1], color=MUTED, linewidth=1, label="Deferring at random")
        ax.plot(curve["kept"], curve["error"], color=ACCENT, label="Least certain first")
        ax.plot(curve["kept"], curve["oracle"], ":", color=MUTED, label="Largest errors first")
        ax.set(xlabel="Share kept", ylabel=error, xlim=(0, 1), ylim=(0, None))
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside upper right", ncols=3)
    return figure
