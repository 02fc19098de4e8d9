"""Our model beside its baselines, on the same rows."""

from typing import NamedTuple

from evaluation.bootstrap import Estimate
from evaluation.row_scores import answers, difference, estimate, row_scores
from evaluation.study import OURS, Outcome


class Comparison(NamedTuple):
    """95% intervals by method. A gain is a baseline's score less ours, on the same rows."""

    rmse: dict[str, Estimate]
    nll: dict[str, Estimate]
    rmse_gain: dict[str, Estimate]
    nll_gain: dict[str, Estimate]
    coverage90: Estimate


def compare(outcome: Outcome) -> Comparison | None:
    """None if no row can be scored."""
    known = outcome.known
    if not known.any():
        return None
    y, units = outcome.rows.y[known], outcome.units[known]
    scores = {
        name: row_scores(y, answers(forecast[known])).assign(nll=-forecast[known].logpdf(y))
        for name, forecast in ({OURS: outcome.forecast} | outcome.baselines).items()
    }
    keys, ours = ("rmse", "nll"), scores[OURS]
    rmse, nll = ({name: estimate(scores[name][key], units) for name in scores} for key in keys)
    rmse_gain, nll_gain = (
        {name: difference(scores[name][key], ours[key], units) for name in outcome.baselines}
        for key in keys
    )
    return Comparison(rmse, nll, rmse_gain, nll_gain, estimate(ours["coverage90"], units))
