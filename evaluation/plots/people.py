"""What each source contributed to each row, and each participant's course."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from configs.plot_style import ACCENT, INK, canvas, label
from models.forecast.plots import draw_spreads as draw_spreads

_MOST_SOURCES = 24


def plot_contributions(parts: pd.DataFrame, what: str) -> Figure:
    """A line of dots for each column."""
    parts = parts.iloc[:, :_MOST_SOURCES]
    with canvas(height=0.9 + 0.42 * parts.shape[1]) as (figure, (ax,)):
        ax.axvline(0, color=INK, linewidth=0.8)
        draw_spreads(ax, parts)
        ax.set_yticks(range(parts.shape[1]), [label(name) for name in parts])
        ax.set(ylim=(parts.shape[1] - 0.4, -0.6), xlabel=f"Added to the {label(what, 60)}")
    return figure


def plot_courses(visits: pd.DataFrame, column: str, what: str) -> Figure:
    """A panel for each participant of `participants.courses`, with any interval and truth."""
    people = visits.groupby("participant", sort=False)
    with canvas(len(people), 4, height=1.9, sharey=True) as (figure, axes):
        for ax, (name, own) in zip(axes, people, strict=True):
            places = np.arange(len(own))
            ax.plot(places, own[column], marker="o", color=ACCENT, label=label(what, 60))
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
