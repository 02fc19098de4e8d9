"""Estimates with their intervals, side by side."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from configs.plot_style import ACCENT, INK, canvas, label
from evaluation.bootstrap import Estimate


def plot_estimates(
    panels: Mapping[str, Mapping[str, Estimate]],
    *,
    references: Mapping[str, float] | None = None,
    shares: tuple[str, ...] = (),
) -> Figure:
    """A panel for each quantity, with a dot and a bar for each name.

    `references` draws a line in a panel, and the panels in `shares` are shown as percentages.
    """
    names = list(next(iter(panels.values())))
    positions = np.arange(len(names))
    with canvas(len(panels), height=0.75 + 0.33 * len(names), sharey=True) as (figure, axes):
        for ax, (title, estimates) in zip(axes, panels.items(), strict=True):
            value, low, high = np.array([estimates[name] for name in names], float).T
            if references and title in references:
                ax.axvline(references[title], color=INK, linewidth=0.8)
            ax.hlines(positions, low, high, color=ACCENT, linewidth=2.5, alpha=0.55)
            ax.scatter(value, positions, 36, color=ACCENT, linewidths=0, zorder=3)
            ax.set_title(label(title, 44))
            ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
            if title in shares:
                ax.xaxis.set_major_formatter(PercentFormatter(1))
        axes[0].set_yticks(positions, [label(name) for name in names])
        axes[0].set_ylim(len(names) - 0.4, -0.6)
    return figure
