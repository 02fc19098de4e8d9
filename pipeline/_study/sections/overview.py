"""One page for several targets, which allows for the number of tests."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from evaluation.baselines import baselines
from evaluation.bootstrap import Estimate
from evaluation.comparison import holm
from evaluation.plots.estimates import plot_estimates
from pipeline._report import Report, counted, joined, with_interval
from pipeline._run import Run
from pipeline._study.sections.wording import TITLES, p_value, shown

_LEVEL = 0.05


def add_overview(run: Run, report: Report, studies: Mapping[str, Mapping[str, Any]]) -> None:
    """`studies` has each target's metrics, with the `folder` of its study under targets/."""
    lines = pd.DataFrame([_line(metrics) for metrics in studies.values()], list(studies))
    lines["p_holm"] = holm(lines["p_value"])
    lines["added_value_p_holm"] = holm(lines["added_value_p_value"])
    run.metrics["targets"] = lines.to_dict("index")
    run.write_csv("overview.csv", lines.reset_index(names="target"))

    is_better = lines["gain"] > 0
    clear = lines.index[is_better & (lines["p_holm"] < _LEVEL)]
    lucky = lines.index[is_better & (lines["p_value"] < _LEVEL)].difference(clear, sort=False)
    sentences = [
        f"The model clearly beats guessing for {len(clear) or 'none'} of "
        f"{counted(len(lines), 'target')}{': ' * bool(len(clear))}{joined(clear, 12)}.",
        "That allows for the number of targets, since one of many can look good by chance.",
    ]
    if len(lucky):
        sentences.append(f"Tested alone, {joined(lucky)} would have passed too, but may be chance.")
    if lines["added_value_p_holm"].notna().any():
        adds = lines.index[(lines["added_value"] > 0) & (lines["added_value_p_holm"] < _LEVEL)]
        sentences.append(
            f"It clearly adds to the covariates for {joined(adds, 12) or 'no target'}."
        )
    sentences.append("Next: read each target's own report, and publish the results of them all.")
    report.verdict(*sentences, tone="neutral" if len(clear) else "bad")
    for sentence in sentences:
        run.say(sentence)

    gains = {str(n): Estimate(*row) for n, row in lines[["gain", "low", "high"]].iterrows()}
    title = "Error saved over guessing"
    report.picture.figure(
        plot_estimates({title: gains}, references={title: 0}, shares=[title]),
        "How much better than guessing?",
        "Each bar is a 95% interval for that target alone.",
    )
    report.section("Each target").links(
        {name: f"targets/{metrics['folder']}/report.html" for name, metrics in studies.items()}
    ).table(
        pd.DataFrame(
            {
                "Target": name,
                "Scored": line["n"],
                "Error": f"{TITLES[line['score']]} {shown(line['score'], line['model'])}",
                "Saved over guessing": with_interval(gains[str(name)], ".0%"),
                "p": p_value(line["p_value"]),
                "p (Holm)": p_value(line["p_holm"]),
                "Added value, p (Holm)": p_value(line["added_value_p_holm"]),
            }
            for name, line in lines[lines["n"] > 0].iterrows()
        ),
        "The tests",
        "Holm's p-value allows for testing every target. Added value is tested against the "
        "covariates, such as age, where there are any. overview.csv has these figures.",
    )


def _line(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """`gain` and its interval are shares of the error of guessing."""
    line = {"folder": metrics["folder"], "n": metrics["test"]["n"], "score": None}
    line |= dict.fromkeys(["model", "guess", "gain", "low", "high", "p_value"], np.nan)
    for name in (name for name in metrics["baselines"] if baselines()[name].is_guess):
        key, test = metrics["compared_by"], metrics["comparisons"][name]
        guess = metrics["baselines"][name][key] or np.nan
        line |= {"score": key, "model": metrics["test"][key], "guess": guess}
        line |= {"gain": test.difference / guess, "low": test.low / guess}
        line |= {"high": test.high / guess, "p_value": test.p_value}
    added = metrics.get("added_value")
    return line | {
        "added_value": added.difference if added else np.nan,
        "added_value_p_value": added.p_value if added else np.nan,
    }
