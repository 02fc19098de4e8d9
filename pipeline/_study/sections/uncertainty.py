"""Whether the stated uncertainty holds, and what each source makes of it."""

import numpy as np
import pandas as pd

from evaluation.calibration import LEVELS, entropy, gaussian_curve, interval_curve
from evaluation.outcome import Outcome
from evaluation.plots.curves import plot_entropies
from models.forecast.plots import plot_calibration, plot_sources
from pipeline._report import Report, joined, number
from pipeline._run import Run

_FEWEST_FOR_A_CURVE = 10
_MOST_DENSITIES = 8


def add_calibration(report: Report, outcome: Outcome) -> None:
    if outcome.known.sum() < _FEWEST_FOR_A_CURVE:
        return
    y, forecast = outcome.rows.y[outcome.known], outcome.forecast[outcome.known]
    how = (
        "The reported ones "
        f"are conformal: their width is learnt from errors on training {outcome.task.noun}s that "
        "were held out. Those also chose when to stop training, so the coverage is approximate, "
        "and is measured here."
    )
    if np.array_equal(forecast.interval(), forecast.interval(conformal=False)):
        how = "This model held nothing out to learn their width from, so they are plain Gaussian."
    section = report.section(
        "Calibration", f"An interval that claims 90% should hold the truth nine times in ten. {how}"
    )
    section.figure(
        plot_calibration(forecast, y),
        "Stated against observed coverage",
        "On the diagonal is right; below it is overconfident, and above it too cautious. A perfect "
        f"model would wander within the grey band on {outcome.task.count(len(y))}. The raw "
        "Gaussian takes sigma at its word, as the paper does.",
    )
    curves = {
        "Reported interval": interval_curve(y, forecast),
        "Raw Gaussian": gaussian_curve(y, forecast.mean, forecast.sigma),
    }
    for name, sigma in forecast.source_sigma.items():
        curves[f"Raw Gaussian: {name}"] = gaussian_curve(y, forecast.mean, sigma)
    levels = [f"{level:.0%}" for level in LEVELS]
    table = pd.DataFrame(curves.values(), columns=levels)
    table["Mean gap"] = (table - LEVELS).abs().mean(axis="columns")
    table.insert(0, "Interval", list(curves))
    section.table(
        table,
        "The same as numbers",
        "The share of true values inside the interval that each column names. The mean gap from "
        "the stated share is the calibration error.",
        formats=dict.fromkeys(levels, ".0%") | {"Mean gap": ".1%"},
        folded=True,
    )


def add_sources(run: Run, report: Report, outcome: Outcome) -> None:
    forecast, noun = outcome.forecast, outcome.task.noun
    sigmas = forecast.source_sigma
    if not sigmas.notna().any(axis=None):  # a method with one sigma for all sources
        return
    disagreement = np.nanmean(forecast.disagreement**2) / np.nanmean(forecast.sigma**2)
    section = report.section(
        "Uncertainty by source",
        "A source's sigma is the error to expect of the shared estimate, judged from that source "
        "alone; it is not a share of a total. "
        f"The overall sigma averages {number(np.nanmean(forecast.sigma))}. "
        f"Of its variance, {disagreement:.0%} is disagreement between the networks, which more "
        "training data would reduce; the rest is noise that they all expect.",
    )
    section.figure(
        plot_sources(forecast),
        f"Sigma and novelty of each {noun}",
        f"Each dot is a {noun}, the line the median and the box the middle half. Sigmas that "
        f"spread widely mean that the source can tell hard {noun}s from easy ones. Novelty spreads "
        "evenly from 0 to 1 on data like the training data; a heap at 1 is unfamiliar.",
    )
    if sigmas.count().max() >= _FEWEST_FOR_A_CURVE:
        entropies = {str(name): entropy(sigmas[name]) for name in sigmas.columns[:_MOST_DENSITIES]}
        section.figure(
            plot_entropies({"": entropies}),
            "Entropy",
            "The paper's measure of uncertainty: the logarithm of sigma, plus a constant. Further "
            "right is less sure, and 0.69 further is twice the sigma.",
        )
    table = pd.DataFrame(
        {
            "Source": sigmas.columns,
            "Median sigma": sigmas.median(),
            "Mean entropy": sigmas.apply(entropy).mean(),
            "NLL": pd.Series(run.metrics["test"].get("nll_by_source", {}), dtype=float),
            "Columns": [_some(outcome.model.sources_.get(name, [])) for name in sigmas],
        },
        index=sigmas.columns,
    )
    section.table(
        table if outcome.known.any() else table.drop(columns="NLL"),
        "The sources",
        "Lower sigma and entropy mean surer."
        + " NLL scores the shared estimate with that source's sigma." * bool(outcome.known.any()),
        formats={"Mean entropy": ".2f", "NLL": ".2f"},
    )


def _some(columns: list[str]) -> str:
    return joined(columns, 6 if len(columns) < 100 else 2)
