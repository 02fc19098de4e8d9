"""Figures for classifiers of images."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from configs.plot_style import COLOURS, MUTED, canvas, label

_GALLERY_WIDTH = 12
_BINS = 30


def plot_histograms(panels: Mapping[str, Mapping[str, np.ndarray]], quantity: str) -> Figure:
    """For each panel's name, the share of each set's images by `quantity`, on a log axis."""
    values = np.concatenate([sample for sets in panels.values() for sample in sets.values()])
    edges = np.histogram_bin_edges(values, _BINS)
    with canvas(len(panels), 4, height=2.6, sharex=True, sharey=True) as (figure, axes):
        for ax, (title, sets) in zip(axes, panels.items(), strict=True):
            for (name, sample), colour in zip(sets.items(), COLOURS, strict=False):
                shares = 100 * np.histogram(sample, edges)[0] / len(sample)
                ax.stairs(shares, edges, color=colour, label=label(name), linewidth=1.5)
                ax.stairs(shares, edges, color=colour, fill=True, alpha=0.12)
            ax.set(title=label(title), xlabel=quantity, yscale="log", ylim=(0.02, 120))
        axes[0].set_ylabel("Images (%)")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


def plot_reliability(panels: Mapping[str, Mapping[str, pd.DataFrame]]) -> Figure:
    """For each panel's name, curves from `classification.reliability`, dots sized by their rows."""
    with canvas(len(panels), 4, height=2.7, sharex=True, sharey=True) as (figure, axes):
        for ax, (title, curves) in zip(axes, panels.items(), strict=True):
            ax.plot([0, 1], [0, 1], color=MUTED, linewidth=1)
            for (name, curve), colour in zip(curves.items(), COLOURS, strict=False):
                points = curve["confidence"], curve["accuracy"]
                ax.plot(*points, color=colour, linewidth=1, label=name)
                ax.scatter(*points, 4 * np.log2(1 + curve["rows"]), color=colour, linewidth=0)
            ax.set(title=label(title), xlabel="Confidence")
        axes[0].set_ylabel("Accuracy")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


def plot_gallery(strips: Mapping[str, tuple[np.ndarray, Sequence[str]]]) -> Figure:
    """For each strip's title, its first images side by side, each over its caption."""
    with canvas(len(strips), 1, height=1.05) as (figure, axes):
        figure.set_figwidth(9)
        figure.set_figheight(1.3 * len(strips))
        for ax, (title, (images, captions)) in zip(axes, strips.items(), strict=True):
            shown = np.pad(
                images[:_GALLERY_WIDTH], [(0, 0), (0, 0), (0, 1)], constant_values=np.nan
            )
            ax.imshow(np.hstack(list(shown)), cmap="gray", vmin=0, vmax=1, interpolation="nearest")
            centres = (np.arange(len(shown)) + 0.5) * shown.shape[2] - 1
            ax.set_xticks(centres, captions[: len(shown)])
            ax.set(title=title, yticks=[], frame_on=False)
            ax.tick_params(length=0)
            ax.grid(False)
    return figure


def plot_trends(
    curves: Mapping[str, pd.DataFrame], x: str, xlabel: str, columns: Mapping[str, str]
) -> Figure:
    """A panel for each of `columns` (name to title), with a line for each named table."""
    with canvas(len(columns), 4, height=2.6, sharex=True) as (figure, axes):
        for ax, (column, title) in zip(axes, columns.items(), strict=True):
            for name, curve in curves.items():
                ax.plot(curve[x], curve[column], marker="o", markersize=3, label=label(name))
            ticks = np.unique(np.concatenate([curve[x] for curve in curves.values()]))
            ax.set(title=title, xlabel=xlabel, xticks=ticks[:: 1 + len(ticks) // 6])
            if "accuracy" in column:
                ax.yaxis.set_major_formatter(PercentFormatter(1))
        if len(curves) > 1:
            figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure
