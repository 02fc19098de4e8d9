"""What a user can act on: which sources to keep, and which rows to hand to a person."""

import numpy as np
import pandas as pd

from evaluation.deferral import risk_coverage
from evaluation.metrics import rmse
from evaluation.plots.curves import plot_risk_coverage
from evaluation.study import Outcome
from evaluation.worth import source_worth
from pipeline._options import Forecasting
from pipeline._report import Report, number, span
from pipeline._run import Run

_FEWEST_FOR_A_CURVE = 20
_EXAMPLE_SHARE_KEPT = 0.8


def add_worth(run: Run, report: Report, outcome: Outcome) -> None:
    sample = outcome.ablated.index.to_numpy(int)
    worth = source_worth(outcome.ablated, outcome.rows.y[sample], outcome.units[sample])
    if not worth:
        return
    run.metrics["worth"] = worth
    table = pd.DataFrame(
        {
            "Source": name,
            "RMSE with all": cases["all"]["rmse"],
            "RMSE without": cases["without"]["rmse"],
            "Rise (95%)": span(cases["rmse_rise"].low, cases["rmse_rise"].high),
            "RMSE alone": cases["alone"]["rmse"],
            "Width with all": cases["all"]["width90"],
            "Width without": cases["without"]["width90"],
            "Width alone": cases["alone"]["width90"],
            "Coverage without": cases["without"]["coverage90"],
        }
        for name, cases in worth.items()
    )
    reading = "Width is that of the 90% interval. A source matters if losing it widens them."
    if table["RMSE with all"].notna().any():
        reading = (
            "Highlighted sources clearly lower the error. Where the rise spans zero, the others "
            "cover for that source, so it could go if it is costly; but two sources can cover for "
            "each other, so drop one at a time. Width is that of the 90% interval."
        )
    else:
        table = table.filter(regex="^(Source|Width)")
    sampled = f", on a sample of {outcome.task.count(len(sample))}" * (
        len(sample) < len(outcome.rows)
    )
    report.section(
        "What each source is worth",
        f"The same model, asked again without each source and with it alone{sampled}. "
        f"Each line counts only the {outcome.task.noun}s that have that source and another.",
    ).table(
        table,
        "With, without and alone",
        reading,
        formats={"Coverage without": ".0%"},
        highlight=[row for row, cases in enumerate(worth.values()) if cases["rmse_rise"].low > 0],
    )


def add_deferral(run: Run, report: Report, outcome: Outcome, arguments: Forecasting) -> None:
    forecast, known, noun = outcome.forecast, outcome.known, outcome.task.noun
    is_asked = arguments.defer_width is not None or arguments.defer_share is not None
    if not is_asked and known.sum() < _FEWEST_FOR_A_CURVE:
        return
    section = report.section(
        "When to defer",
        f"The {noun}s with the widest intervals can be handed to a person. --defer-width or "
        "--defer-share marks them in the defer column of predictions.csv.",
    )
    if is_asked:
        deferred = forecast.defer(arguments.defer_width, arguments.defer_share)
        run.metrics["defer"] = {"n": int(deferred.sum())}
        text = f"Deferred {outcome.task.count(deferred.sum())} of {len(deferred):,}."
        for name, rows in (("kept", known & ~deferred), ("deferred", known & deferred)):
            if rows.any():
                error = rmse(outcome.rows.y[rows], forecast.mean[rows])
                run.metrics["defer"][f"rmse_{name}"] = error
                text += f" RMSE is {number(error)} on those {name}."
        section.text(text)
        run.say(text)
    if known.sum() >= _FEWEST_FOR_A_CURVE:
        lower, upper = forecast[known].interval()
        curve = risk_coverage(outcome.rows.y[known], forecast.mean[known], upper - lower)
        example = curve.iloc[np.abs(curve["kept"] - _EXAMPLE_SHARE_KEPT).argmin()]
        section.figure(
            plot_risk_coverage(curve, outcome.task.target),
            "Risk against coverage",
            f"The error on the {noun}s kept, as more are deferred from right to left. The further "
            "the blue line falls, the better the model knows when it is wrong; the dotted line "
            f"needs hindsight. Deferring intervals wider than {number(example['width'])} keeps "
            f"{example['kept']:.0%}, and takes RMSE from {number(curve['rmse'].iloc[-1])} to "
            f"{number(example['rmse'])}.",
        )
