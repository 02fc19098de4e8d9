"""The paper's figures: calibration by cluster, entropy under a shift, and the stress test."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from configs.plot_style import ACCENT, INK, MUTED, canvas
from evaluation.calibration import entropy
from evaluation.plots.curves import plot_entropies
from evaluation.shift import FAULTS
from evaluation.uci_results import Result
from models.forecast.plots import draw_calibration


def plot_calibration(results: Sequence[Result]) -> Figure:
    """Figures 4 and 10: a panel for each result, and a curve for each cluster."""
    with canvas(len(results)) as (figure, axes):
        for ax, result in zip(axes, results, strict=True):
            draw_calibration(ax, result.calibration())
            ax.set_title(f"{result.name}: {result.experiment.title}")
    return figure


def plot_entropy(results: Sequence[Result]) -> Figure:
    """Figures 3, 8 and 9 for one set: a panel for each shifted cluster, or one if unified."""
    shifted = results[0].experiment.shifted_columns
    conditions = ["Clean", *(f"{source} shifted" for source in shifted)]
    panels = {}
    for result in results:
        experiment = result.experiment
        prefix = f"{experiment.method}: " if len(results) > 1 else ""
        by_position = entropy(result.pooled("shifted_sigma")).T  # (sources, conditions, rows)
        entropies = dict(zip(experiment.sources, by_position, strict=True))
        for source in shifted:
            title = prefix + source if experiment.has_source_sigmas else experiment.method
            panels[title] = dict(zip(conditions, entropies[source], strict=True))
    return plot_entropies(panels)


def plot_stress(stress: pd.DataFrame) -> Figure:
    """For each set and fault, how often sigma and novelty name the broken source."""
    by_set = stress.groupby("dataset", sort=False)
    places = np.arange(len(FAULTS))
    with canvas(len(by_set), height=2.3, sharey=True) as (figure, axes):
        for ax, (name, shares) in zip(axes, by_set, strict=True):
            ax.barh(places - 0.2, shares["sigma"], 0.38, color=MUTED, label="Sigma")
            ax.barh(places + 0.2, shares["novelty"], 0.38, color=ACCENT, label="Novelty")
            ax.axvline(shares["chance"].max(), color=INK, linestyle=":", lw=1, label="Chance")
            ax.set_yticks(places, [fault.replace("_", " ") for fault in FAULTS])
            ax.set(title=name, xlim=(0, 1), ylim=(len(FAULTS) - 0.4, -0.6))
            ax.set_xlabel("Right source named")
            ax.xaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure
