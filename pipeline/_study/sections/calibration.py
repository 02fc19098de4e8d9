"""Whether the estimates, the intervals and the stated chances can be taken at their word."""

import numpy as np
import pandas as pd

from evaluation.classification import frequencies
from evaluation.outcome import Outcome
from evaluation.plots.curves import plot_coverage
from evaluation.plots.diagnosis import plot_frequencies
from evaluation.scores import Scores
from evaluation.scoring import as_arrays
from models.forecast.coverage import LEVELS, gaussian_curve, interval_curve
from pipeline._report import Report, Section, with_interval

_FEWEST_FOR_A_CURVE = 10


def add_calibration(report: Report, scores: Scores) -> None:
    outcome, line = scores.outcome, scores.calibration
    if line is None or outcome.once.known.sum() < _FEWEST_FOR_A_CURVE:
        return
    section = report.section("Calibration")
    what, fitted = "estimates", "the true values against the estimates"
    if outcome.has_classes:
        what, fitted = "chances", "what happened against the stated log odds"
        fitted += ", for each class against the rest" * (scores.rule.positive is None)
    slope = with_interval(line.slope, ".2f")
    if np.isfinite(line.slope.value):
        report.finding(f"The calibration slope is {slope}, where 1 is ideal.")
    section.table(
        pd.DataFrame(
            [
                ("Slope", slope, 1),
                ("Intercept", with_interval(line.intercept), 0),
                ("Calibration in the large", with_interval(line.in_the_large), 0),
            ],
            columns=["Measure", "Value (95% interval)", "Ideal"],
        ),
        "Calibration slope and intercept",
        f"The regression line of {fitted}. A slope under 1 means that the {what} are too extreme, "
        "and over 1 too timid. Calibration in the large is the intercept with the slope held at "
        f"1: above zero, the {what} are too low on average.",
    )
    if outcome.has_classes:
        _add_chances(section, scores)
    else:
        _add_intervals(section, outcome.once)


def _add_chances(section: Section, scores: Scores) -> None:
    outcome, rule, known = scores.outcome, scores.rule, scores.outcome.known
    y, bins = outcome.rows.y[known], int(np.clip(outcome.once.known.sum() // 15, 3, 10))
    if rule.positive is None:
        labels, proba = as_arrays(y, outcome.forecast[known])
        stated, happened = proba.max(axis=1), proba.argmax(axis=1) == labels
    else:
        stated, happened = scores.chance[known], rule.is_case(y)
    what = rule.positive or "the likeliest class"
    section.figure(
        plot_frequencies(frequencies(stated, happened, outcome.units[known], bins), what),
        "Calibration curve",
        f"The {outcome.task.noun}s are put in {bins} groups by their stated chance of {what}. A "
        "dot on the diagonal means that this chance was right. Its bar is a 95% interval.",
    )


def _add_intervals(section: Section, outcome: Outcome) -> None:
    y, forecast = outcome.rows.y[outcome.known], outcome.forecast[outcome.known]
    how = (
        f"Their width is learnt from the errors on training {outcome.task.noun}s that were held "
        "out, which makes them conformal. Their coverage is approximate, so it is measured here."
    )
    if np.array_equal(forecast.interval(), forecast.interval(conformal=False)):
        how = "This model held nothing out to learn their width from, so they are plain Gaussian."
    curves = {
        "Reported interval": interval_curve(y, forecast),
        "Raw Gaussian": gaussian_curve(y, forecast.mean, forecast.sigma),
    }
    section.text(f"Intervals that claim 90% should hold the truth nine times in ten. {how}").figure(
        plot_coverage(curves, len(y)),
        "Stated against observed coverage",
        "The diagonal is right. Below it the intervals are too narrow, and above it too wide. A "
        f"perfect model would stay within the grey band on {outcome.task.count(len(y))}. The raw "
        "Gaussian takes sigma at its word, as the paper does.",
    )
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
