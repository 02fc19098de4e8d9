"""The plots behind a forecast's `plot` methods, which the reports also use."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.stats import binom

from configs.errors import InputError
from configs.plot_style import ACCENT, ALERT, COLOURS, MUTED, canvas, label
from models.folds import sample_rows
from models.forecast.coverage import LEVELS, gaussian_curve, interval_curve

Forecast = Any  # `models.forecast.numbers` imports this module, so its class cannot be named here

MOST_INTERVALS = 250
_MOST_SOURCES = 24
_MOST_SOURCE_PANELS = 7


def plot_forecast(forecast: Forecast, y: Any = None, target: str = "target") -> Figure:
    """Estimates with their 90% intervals, in order of size and, given `y`, against the truth."""
    truth = np.full(len(forecast), np.nan) if y is None else _truth(forecast, y)
    order = np.argsort(forecast.mean)[: np.isfinite(forecast.mean).sum()]
    order = order[sample_rows(len(order), MOST_INTERVALS)]
    mean, truth = forecast.mean[order], truth[order]
    lower, upper = (bound[order] for bound in forecast.interval(0.9))
    missed = (truth < lower) | (truth > upper)
    is_scored = bool(np.isfinite(truth).any())
    size, name = (18 if len(order) <= 80 else 8), label(target)
    with canvas(1 + is_scored, height=3.7, sharey=True) as (figure, axes):
        ranked, rank = axes[-1], np.arange(1, len(order) + 1)
        ranked.fill_between(
            rank, lower, upper, step="mid", color=ACCENT, alpha=0.18, lw=0, label="90% interval"
        )
        ranked.plot(
            rank, mean, color=ACCENT, marker="o" if len(rank) < 20 else "", label="Estimate"
        )
        if len(order) < 3:
            ranked.vlines(rank, lower, upper, color=ACCENT, alpha=0.18, linewidth=12)
        ranked.set_xlabel("In order of estimate")
        ranked.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
        axes[0].set_ylabel(f"Estimated {name}")
        if is_scored:
            ranked.scatter(rank[~missed], truth[~missed], size, color=MUTED, lw=0, label="Truth")
            ranked.scatter(
                rank[missed], truth[missed], size, color=ALERT, lw=0, label="Truth, outside"
            )
            colours = np.where(missed, ALERT, ACCENT).tolist()
            ends = [np.nanmin(truth), np.nanmax(truth)]
            axes[0].plot(ends, ends, color=MUTED, linewidth=1)
            axes[0].vlines(truth, lower, upper, colors=colours, alpha=0.3, linewidth=1)
            axes[0].scatter(truth, mean, size, c=colours, linewidths=0, zorder=3)
            axes[0].set_xlabel(f"True {name}")
            axes[0].locator_params(axis="x", nbins=6, steps=[1, 2, 5, 10])
        figure.legend(loc="outside upper right", ncols=4)
    return figure


def plot_sources(forecast: Forecast) -> Figure:
    """How each source's sigma, and its novelty if known, spread over the rows."""
    panels = {"Sigma": forecast.source_sigma, "Novelty": forecast.novelty}
    panels = {name: frame for name, frame in panels.items() if frame.notna().any(axis=None)}
    if not panels:
        raise InputError("This forecast has no sigma by source. Use plot() instead.")
    names = list(next(iter(panels.values())).columns[:_MOST_SOURCES])
    with canvas(len(panels), height=0.9 + 0.42 * len(names), sharey=True) as (figure, axes):
        for ax, (title, frame) in zip(axes, panels.items(), strict=True):
            draw_spreads(ax, frame[names])
            ax.set_title(title)
            ax.set(xlim=(-0.02, 1.02) if title == "Novelty" else (0, None))
        axes[0].set_yticks(range(len(names)), [label(name) for name in names])
        axes[0].set_ylim(len(names) - 0.4, -0.6)
    return figure


def plot_calibration(forecast: Forecast, y: Any) -> Figure:
    """Stated against observed coverage: of the intervals, and of each source's raw Gaussian."""
    y = _truth(forecast, y)
    sigmas = forecast.source_sigma.iloc[:, :_MOST_SOURCE_PANELS]
    overall = {
        "Reported interval": interval_curve(y, forecast),
        "Raw Gaussian": gaussian_curve(y, forecast.mean, forecast.sigma),
    }
    by_source = {name: gaussian_curve(y, forecast.mean, sigmas[name]) for name in sigmas}
    panels = {"Whole forecast": overall, "Raw Gaussian, by source": by_source}
    rows = int(np.isfinite(y + forecast.mean).sum())
    with canvas(1 + bool(by_source), height=3.6, sharey=True) as (figure, axes):
        for ax, (title, curves) in zip(axes, panels.items(), strict=False):
            draw_calibration(ax, curves, rows)
            ax.set_title(title)
            ax.label_outer()
    return figure


def draw_calibration(ax: Axes, curves: Mapping[str, np.ndarray], rows: int = 0) -> None:
    """Coverage at `LEVELS`. Given `rows`, a band shows where chance would put a perfect model."""
    ax.plot([0, 1], [0, 1], color=MUTED, linewidth=1)
    if rows:
        grid = np.linspace(0, 1, 41)
        low, high = np.clip(binom.interval(0.95, rows, grid), 0, rows) / rows
        ax.fill_between(grid, low, high, color=MUTED, alpha=0.13, linewidth=0)
    for (name, curve), colour in zip(curves.items(), cycle(COLOURS)):
        ax.plot(LEVELS, curve, marker="o", color=colour, label=label(name))
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="Stated coverage", ylabel="Observed coverage")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(loc="upper left")


def draw_spreads(ax: Axes, frame: pd.DataFrame) -> None:
    """A dot for each row, over a bar from the first quartile to the third."""
    jitter = np.random.default_rng(0).uniform(-0.26, 0.26, MOST_INTERVALS)
    for position, ((_, column), colour) in enumerate(zip(frame.items(), cycle(COLOURS))):
        values = column.dropna().to_numpy()
        if len(values):
            shown = values[sample_rows(len(values), MOST_INTERVALS)]
            first, median, third = np.quantile(values, [0.25, 0.5, 0.75])
            ax.barh(position, third - first, 0.7, left=first, color=colour, alpha=0.16)
            ax.scatter(shown, position + jitter[: len(shown)], 9, color=colour, alpha=0.6, lw=0)
            ax.vlines(median, position - 0.35, position + 0.35, color=colour, linewidth=2)
    ax.grid(axis="y", visible=False)


def _truth(forecast: Forecast, y: Any) -> np.ndarray:
    truth = np.asarray(y, float).ravel()
    if len(truth) != len(forecast):
        raise InputError(f"y has {len(truth)} values, but the forecast has {len(forecast)} rows.")
    return truth
