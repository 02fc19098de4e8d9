"""Which rows to hand to a person, and what that gains."""

import numpy as np

from evaluation.outcome import Outcome
from evaluation.plots.curves import plot_risk_coverage
from evaluation.row_scores import averages, risk_coverage
from evaluation.scoring import scoring_of
from pipeline._options import Forecasting
from pipeline._report import Report, number
from pipeline._run import Run
from pipeline._study.sections.wording import TITLES, score_name, shown

_FEWEST_FOR_A_CURVE = 20
_EXAMPLE_SHARE_KEPT = 0.8


def add_deferral(run: Run, report: Report, outcome: Outcome, arguments: Forecasting) -> None:
    forecast, known, noun = outcome.forecast, outcome.known, outcome.task.noun
    errors = outcome.scores.iloc[:, 0]
    key, is_asked = (
        errors.name,
        arguments.defer_width is not None or arguments.defer_share is not None,
    )
    if not is_asked and known.sum() < _FEWEST_FOR_A_CURVE:
        return
    section = report.section(
        "When to defer",
        f"The least certain {noun}s can be handed to a person. --defer-width or "
        "--defer-share marks them in the defer column of predictions.csv.",
    )
    if is_asked:
        deferred = forecast.defer(arguments.defer_width, arguments.defer_share)
        run.metrics["defer"] = {"n": int(deferred.sum())}
        text = f"Deferred {outcome.task.count(deferred.sum())} of {len(deferred):,}."
        for name, rows in (("kept", known & ~deferred), ("deferred", known & deferred)):
            if rows.any():
                error = run.metrics["defer"][f"{key}_{name}"] = averages(outcome.scores[rows])[key]
                text += f" {TITLES[key]} is {shown(key, error)} on those {name}."
        section.text(text)
        run.say(text)
    if known.sum() >= _FEWEST_FOR_A_CURVE:
        curve = risk_coverage(errors[known], scoring_of(forecast).doubt(forecast[known]))
        example = curve.iloc[np.abs(curve["kept"] - _EXAMPLE_SHARE_KEPT).argmin()]
        rule = f"intervals wider than {number(example['doubt'])}"
        if outcome.has_classes:
            rule = f"answers that are under {1 - example['doubt']:.0%} sure"
        section.figure(
            plot_risk_coverage(curve, TITLES[key]),
            "Risk against coverage",
            f"The error on the {noun}s kept, as more are deferred from right to left. The further "
            "the blue line falls, the better the model knows when it is wrong; the dotted line "
            f"needs hindsight. Deferring {rule} keeps {example['kept']:.0%}, and takes the "
            f"{score_name(key)} from {shown(key, curve['error'].iloc[-1])} to "
            f"{shown(key, example['error'])}.",
        )
