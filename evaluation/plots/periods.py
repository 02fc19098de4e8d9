"""Scores over time."""

from collections.abc import Mapping
from itertools import cycle

import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from configs.plot_style import COLOURS, INK, canvas, label


def plot_periods(panels: Mapping[str, pd.DataFrame], shares: Mapping[str, float | None]) -> Figure:
    """A panel for each table, and a line for each of its columns, along its index.

    The panels in `shares` show percentages, with a dotted line at any level that is promised.
    """
    with canvas(len(panels), 1, height=1.9, sharex=True) as (figure, axes):
        figure.set_figwidth(9)
        for ax, (title, table) in zip(axes, panels.items(), strict=True):
            for (name, values), colour in zip(table.items(), cycle(COLOURS)):
                ax.plot(table.index, values, marker="o", ms=3, color=colour, label=label(name))
            ax.set(title=title, ylim=(-0.03, 1.03) if title in shares else (0, None))
            if title in shares:
                ax.yaxis.set_major_formatter(PercentFormatter(1))
            if (level := shares.get(title)) is not None:
                ax.axhline(level, color=INK, linestyle=":", linewidth=1)
            ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
        if table.index.dtype.kind == "M":
            ax.xaxis.set_major_locator(locator := AutoDateLocator())
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    return figure
