"""Source by source: what it adds, what it says alone, and how sure it is."""

import numpy as np
import pandas as pd

from evaluation import classification
from evaluation.ablation import score_ablations
from evaluation.calibration import entropy
from evaluation.outcome import Outcome
from evaluation.plots.estimates import plot_spreads
from evaluation.scoring import as_arrays
from pipeline._report import Report, joined, number
from pipeline._run import Run
from pipeline._study.sections.wording import FORMATS, TITLES, shown


def add_sources(run: Run, report: Report, outcome: Outcome) -> None:
    _add_ablations(run, report, outcome.once)
    if outcome.has_classes:
        _add_probabilities(run, report, outcome)
    else:
        _add_sigmas(run, report, outcome.once)


def _add_ablations(run: Run, report: Report, outcome: Outcome) -> None:
    sample = outcome.ablated.index.to_numpy(int)
    found = score_ablations(outcome.ablated, outcome.rows.y[sample], outcome.units[sample])
    if not found:
        return
    run.metrics["worth"] = found
    error, *_, size = outcome.scores
    first, last = TITLES[error], TITLES[size]
    table = pd.DataFrame(
        {
            "Source": name,
            f"{first} with all": shown(error, cases["all"][error]),
            f"{first} without": shown(error, cases["without"][error]),
            "Rise (95%)": shown(error, cases[f"{error}_rise"]),
            f"{first} alone": shown(error, cases["alone"][error]),
            f"{last} with all": cases["all"][size],
            f"{last} without": cases["without"][size],
            f"{last} alone": cases["alone"][size],
            "Coverage without": cases["without"]["coverage90"],
        }
        for name, cases in found.items()
    )
    reading = f"{last} is that of the 90% {'set' if outcome.has_classes else 'interval'}."
    if outcome.known.any():
        reading = (
            "Highlighted sources clearly lower the error. Where the rise spans zero, the others "
            "cover for that source, so it could go if it is costly; but two sources can cover for "
            f"each other, so drop one at a time. {reading}"
        )
    else:
        table = table.filter(regex=f"^(Source|{last})")
        reading += " A source matters if losing it makes that grow."
    sampled = f", on a sample of {outcome.task.count(len(sample))}" * (
        len(sample) < len(outcome.rows)
    )
    report.section(
        "What each source adds",
        f"The same model, asked again without each source and with it alone{sampled}. "
        f"Each line counts only the {outcome.task.noun}s that have that source and another.",
    ).table(
        table,
        "With, without and alone",
        reading,
        formats={"Coverage without": ".0%"},
        highlight=[
            row for row, cases in enumerate(found.values()) if cases[f"{error}_rise"].low > 0
        ],
    )


def _add_probabilities(run: Run, report: Report, outcome: Outcome) -> None:
    if not (alone := outcome.forecast.source_proba) or not outcome.known.any():
        return
    labels, scores = as_arrays(outcome.rows.y, outcome.forecast)[0], {}
    for name, proba in alone.items():
        if (rows := outcome.known & proba.notna().all(axis="columns").to_numpy()).any():
            arrays = labels[rows], proba.to_numpy(float)[rows]
            scores[name] = {
                "accuracy": classification.accuracy(*arrays),
                "auroc": classification.class_auroc(*arrays),
                "log_loss": classification.class_nll(*arrays),
            }
    run.metrics["by_source"] = scores
    table = pd.DataFrame(scores).T.rename(columns=TITLES).reset_index(names="Source")
    table["Columns"] = [joined(outcome.model.sources_.get(name, ()), 4) for name in scores]
    report.section(
        "What each source says alone",
        "Each source gives its own probabilities, and the model's answer pools them.",
    ).table(table, "The sources", "Each is scored on the rows that have it.", formats=FORMATS)


def _add_sigmas(run: Run, report: Report, outcome: Outcome) -> None:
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
    spreads = {"Sigma": sigmas, "Novelty": forecast.novelty}
    section.figure(
        [plot_spreads(table, name) for name, table in spreads.items() if table.count().any()],
        f"Sigma and novelty of each {noun}",
        f"Each dot is a {noun}, the line the median and the box the middle half. Sigmas that "
        f"spread widely mean that the source can tell hard {noun}s from easy ones. Novelty spreads "
        "evenly from 0 to 1 on data like the training data. A heap at 1 is unfamiliar.",
    )
    table = pd.DataFrame(
        {
            "Source": sigmas.columns,
            "Median sigma": sigmas.median(),
            "Mean entropy": sigmas.apply(entropy).mean(),
            "NLL": pd.Series(run.metrics["test"].get("nll_by_source", {}), dtype=float),
            "Columns": [joined(outcome.model.sources_.get(name, ()), 4) for name in sigmas],
        },
        index=sigmas.columns,
    )
    section.table(
        table if outcome.known.any() else table.drop(columns="NLL"),
        "The sources",
        "Lower is surer. Entropy, the paper's measure, is the logarithm of sigma plus a constant."
        + " NLL scores the shared estimate with that source's sigma." * bool(outcome.known.any()),
        formats={"Mean entropy": ".2f", "NLL": ".2f"},
    )
