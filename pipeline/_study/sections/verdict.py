"""The few sentences and figures that open the report, and the summary on stdout."""

from collections.abc import Mapping

import numpy as np

from evaluation.baselines import baselines
from evaluation.bootstrap import Estimate
from evaluation.comparison import Comparison
from evaluation.metrics import width
from evaluation.study import OURS, Outcome
from evaluation.two_sample import Shift, shifted_sources
from pipeline._report import Report, counted, joined, number, span
from pipeline._report.report import Tone
from pipeline._run import Run

_FEW_ROWS = 100
_FEWEST_TO_JUDGE = 10
_NEGLIGIBLE = 0.01  # of the RMSE
_TOLERATED = (0.87, 0.94)  # coverage this near 90% is no fault, however many rows confirm it


def give_verdict(
    run: Run,
    report: Report,
    outcome: Outcome,
    comparison: Comparison | None,
    drift: Mapping[str, Shift] | None,
) -> None:
    forecast, target = outcome.forecast, outcome.task.target
    answered = np.isfinite(forecast.mean)
    tone: Tone = "neutral"
    if comparison is None:
        sentences = [
            f"Estimated {target} for {outcome.task.count(answered.sum())}.",
            "No true values were given, so nothing was scored.",
        ]
    else:
        sentences, tone = _judge(outcome, comparison)
    sentences += _cautions(outcome, drift)
    if not answered.any() or shifted_sources(drift or {}):
        tone = "bad"
    report.verdict(*sentences, tone=tone)
    for sentence in sentences:
        run.say(sentence)
    if answered.any():
        _add_stats(report, outcome, comparison)


def _judge(outcome: Outcome, comparison: Comparison) -> tuple[list[str], Tone]:
    rmse, gains = comparison.rmse, comparison.rmse_gain
    scored = outcome.task.count(outcome.known.sum())
    headline = f"{outcome.task.target} is estimated with an RMSE of {number(rmse[OURS].value)}"
    units = len(np.unique(outcome.units[outcome.known]))
    if units < _FEWEST_TO_JUDGE:
        if units < outcome.known.sum():
            scored += f" in {counted(units, 'independent group')}"
        sentences = [f"{headline}.", f"That is on {scored}: too little to judge the model by."]
        if gains:
            scores = (f"{baselines()[name].title} {number(rmse[name].value)}" for name in gains)
            sentences.append(f"The baselines scored: {joined(scores)}.")
        return sentences, "neutral"
    if not np.ptp(outcome.rows.y[outcome.known]):
        return [f"{headline}.", "Every true value is the same, so that shows little."], "neutral"
    tone: Tone = "neutral"
    if "mean" in gains and gains["mean"].low > 0:
        tone, saved = "good", gains["mean"].value / rmse["mean"].value
        headline += (
            f", {min(saved, 0.99):.0%}{' or more' * (saved > 0.99)} below the training mean's"
        )
    elif "mean" in gains:
        tone = "bad"
        how = "worse than" if gains["mean"].high < 0 else "not clearly better than"
        headline += f", which is {how} always guessing the training mean"
    verdicts: dict[str, list[str]] = {}
    for name in gains:
        if name != "mean":
            described = f"{baselines()[name].title} ({number(rmse[name].value)})"
            verdicts.setdefault(_standing(gains[name], rmse[name].value), []).append(described)
    sentences = [f"{headline}."]
    if verdicts:
        clauses = "; it ".join(f"{how} {joined(names)}" for how, names in verdicts.items())
        sentences.append(f"It {clauses}.")
    held = comparison.coverage90
    too_narrow = held.high < 0.9 and held.value < _TOLERATED[0]
    if too_narrow:
        reading = "they are too narrow, so trust them less than they claim"
    elif held.low > 0.9 and held.value > _TOLERATED[1]:
        reading = "they are wider than they need be"
    else:
        reading = f"that is {'consistent with' if held.low <= 0.9 <= held.high else 'near'} 90%"
    sentences.append(f"The 90% intervals held {held.value:.0%} of {scored}: {reading}.")
    if outcome.known.sum() < _FEW_ROWS and outcome.baselines:
        sentences.append("So small a test decides little: only large differences can show.")
    if too_narrow or "loses to" in verdicts:
        tone = "neutral" if tone == "good" else "bad"
    return sentences, tone


def _standing(gain: Estimate, theirs: float) -> str:
    if max(abs(gain.low), abs(gain.high)) < _NEGLIGIBLE * theirs:
        return "is level with"
    return "beats" if gain.low > 0 else "loses to" if gain.high < 0 else "cannot be told apart from"


def _cautions(outcome: Outcome, drift: Mapping[str, Shift] | None) -> list[str]:
    cautions = []
    if outcome.task.without:
        cautions.append(f"As asked, the forecasts do without {joined(outcome.task.without)}.")
    if empty := np.isnan(outcome.forecast.mean).sum():
        cautions.append(f"{outcome.task.count(empty)} had no source at all, and got no estimate.")
    if drifted := shifted_sources(drift or {}):
        cautions.append(f"Drift since training in {joined(drifted)}: the intervals may not hold.")
    suspects = outcome.forecast.suspect
    if flagged := np.sum(suspects != ""):
        expected = len(outcome.rows) * outcome.model.false_alarm_rate
        names, counts = np.unique(suspects[suspects != ""], return_counts=True)
        usual = f"{'most often ' * (len(names) > 1)}{names[counts.argmax()]}"
        cautions.append(
            f"{outcome.task.count(flagged)} had a suspect source ({usual}); "
            f"clean data would give about {expected:,.{int(expected < 10)}f}."
        )
    return cautions


def _add_stats(report: Report, outcome: Outcome, comparison: Comparison | None) -> None:
    forecast = outcome.forecast[np.isfinite(outcome.forecast.mean)]
    if comparison is None:
        report.stat(f"{outcome.task.noun.capitalize()}s", f"{len(forecast):,}", "with an estimate")
        ends = span(forecast.mean.min(), forecast.mean.max())
        report.stat("Median estimate", number(np.median(forecast.mean)), f"from {ends}")
    else:
        for name, estimate, spec in (
            ("RMSE", comparison.rmse[OURS], ""),
            ("NLL", comparison.nll[OURS], ".2f"),
            ("Coverage", comparison.coverage90, ".0%"),
        ):
            interval = f"95% interval: {span(estimate.low, estimate.high, spec)}"
            report.stat(name, number(estimate.value, spec), interval)
    half = width(*forecast.interval()) / 2
    report.stat(
        "Typical 90% interval", f"± {number(half)}", f"in the units of {outcome.task.target}"
    )
