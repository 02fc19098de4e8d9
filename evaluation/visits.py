"""A person's visits: their order in time, and the change from one to the next."""

import re
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError, listing
from evaluation.dataset import Dataset
from evaluation.outcome import Outcome
from evaluation.participants import averaged
from evaluation.row_scores import answers
from evaluation.scoring import scoring_of
from features.names import fold
from models.forecast.conformal import LEVEL

_DAYS = {
    "h|hrs?|hours?": 1 / 24,
    "d|days?": 1.0,
    "w|wks?|weeks?": 7.0,
    "m|mos?|mths?|mon|months?": 365.25 / 12,
    "y|yrs?|years?": 365.25,
}
_STAGES = ("screening|screen|scr?", "baseline|base|bl|pre|pre ?(test|op|treatment)|before|initial")
_LATER_STAGES = (
    "mid|during",
    "post|post ?(test|op|treatment)|after",
    "follow ?up|fu",
    "end|final|last|exit|end of (study|treatment)|eos|eot",
)
_POST = 2  # the place of "post" among those
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()  # noqa: SIM905
_TOKEN = re.compile(r"(?<![^\s])-?\d+(?:[.,]\d+)?|\d+(?:[.,]\d+)?|[^\W\d_]+")
_REDCAP_ARM = re.compile(r"_arm_\d+$")
_FEWEST_CHANGES = 20


def visit_times(visits: pd.Series) -> np.ndarray:
    """Numbers that order the visits in time, NaN where unknown. Dates and durations give days."""
    if visits.dtype.kind == "M":
        return ((visits - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(float)
    if visits.dtype.kind in "iuf":
        return visits.to_numpy(float)
    codes, names = pd.factorize(visits)
    words = [_TOKEN.findall(_REDCAP_ARM.sub("", fold(name))) for name in names]
    stages = np.array([_stage(" ".join(each)) for each in words])
    numbered = [each for each, stage in zip(words, stages, strict=True) if np.isnan(stage)]
    counted = list(map(_counted, numbered))
    scales = {scale for scale, _ in counted}
    # Beside "post", "6 weeks" may lie on either side, but "6-week follow-up" comes after.
    is_early = (stages > 0) & (stages <= _POST) & bool(numbered)
    are_later = all({"follow", "followup", "fu", "post", "after"} & {*each} for each in numbered)
    if None in scales or len(scales) > 1 or (is_early.any() and not are_later):
        raise InputError(
            f"the visits {listing(names)} cannot be put in order. Write them all as numbers, "
            "as dates like 2024-01-31, or like 'baseline', '6 months' and '1 year'."
        )
    numbers = [number for _, number in counted]
    first, last = min(numbers, default=1), max(numbers, default=0)
    start = 0 if first > 0 else first - 1
    times = np.where(stages <= 0, stages + start, stages + last)
    times[is_early] = start + (first - start) * stages[is_early] / (_POST + 1)
    times[np.isnan(stages)] = numbers
    return np.append(times, np.nan)[codes]


def _stage(name: str) -> float:
    """Up to 0 for a stage that comes before the numbered visits, above 0 for one after them."""
    stages = enumerate((*_STAGES, *_LATER_STAGES), 1 - len(_STAGES))
    found = (place for place, names in stages if re.fullmatch(f"({names})( visit)?", name))
    return float(next(found, np.nan))


def _counted(words: list[str]) -> tuple[str | None, float]:
    """A visit's number, and what it counts: days, or whatever its other words say."""
    words = [str(_ORDINALS.index(word) + 1) if word in _ORDINALS else word for word in words]
    numbers = [float(word.replace(",", ".")) for word in words if not word.isalpha()]
    units = [days for word in words for names, days in _DAYS.items() if re.fullmatch(names, word)]
    if numbers and len(numbers) == len(units):
        is_earlier = not {"before", "pre", "prior"}.isdisjoint(words)
        return "days", float(np.dot(numbers, units)) * (-1 if is_earlier else 1)
    if len(numbers) != 1:
        return None, np.nan
    letters = [word for word in words if word.isalpha() and word not in ("st", "nd", "rd", "th")]
    return re.sub("^(v|visit)$", "", "".join(letters)), numbers[0]


def courses(outcome: Outcome) -> pd.DataFrame:
    """A line for each visit of those who came more than once, with the change since the last."""
    table, codes = _visits(outcome.rows)
    factors = _mean(outcome.place.get("change_factor", np.ones(len(codes))), codes)
    table = _estimated(table, codes, outcome.rows, outcome.forecast)
    table = _with_changes(table, factors[table.index], outcome.task.history)
    return table.drop(columns="time").reset_index(drop=True)


def class_courses(outcome: Outcome) -> pd.DataFrame:
    """The same lines, with each visit's probabilities and set."""
    table, codes = _visits(outcome.rows)
    told = averaged(outcome, codes).forecast.to_frame().filter(regex="^(predicted$|p_|set$)")
    return _in_order(table.join(told)).drop(columns="time").reset_index(drop=True)


def change_factor(rows: Dataset, forecast: Any) -> float:
    """By how much a change's interval is narrower than if a person's errors were independent.

    It is the conformal quantile of the changes in out-of-fold forecasts of training rows.
    """
    if rows.visits is None or forecast is None or not scoring_of(forecast).has_sigma:
        return 1.0
    table = _with_changes(_estimated(*_visits(rows), rows, forecast), 1.0, False)
    error = table["true_change"] - table["change"]
    side = table["change_upper"].where(error > 0, table["change_lower"]) - table["change"]
    ratios = np.sort((error / side).dropna())
    if len(ratios) < _FEWEST_CHANGES:
        return 1.0
    return float(ratios[int(np.ceil(LEVEL * (len(ratios) + 1))) - 1])


def _visits(rows: Dataset) -> tuple[pd.DataFrame, np.ndarray]:
    """A line for each visit, and the line of each row."""
    assert rows.facts is not None
    lines = pd.DataFrame({"participant": rows.participants, "time": rows.visits})
    codes = lines.groupby(list(lines), sort=False, dropna=False).ngroup().to_numpy()
    lines = lines.assign(visit=rows.facts["visit"].to_numpy(), target=rows.y)
    return lines.groupby(codes).first(), codes


def _mean(values: Any, codes: np.ndarray) -> Any:
    return pd.DataFrame(values).groupby(codes).mean().squeeze("columns")


def _estimated(
    table: pd.DataFrame, codes: np.ndarray, rows: Dataset, forecast: Any
) -> pd.DataFrame:
    """Each visit's estimate, interval and true score are the means of its rows'."""
    told = _mean(answers(forecast), codes).rename(columns={"estimate": "mean"})
    return _in_order(table.assign(target=_mean(rows.y, codes)).join(told))


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    """Without the visits that have no person, time or forecast, and those who came only once."""
    table = table.dropna(subset=["participant", "time", table.columns[-1]])
    table = table[table.duplicated("participant", keep=False)]
    return table.sort_values(["participant", "time"], kind="stable")


def _with_changes(table: pd.DataFrame, factor: Any, scores_are_known: bool) -> pd.DataFrame:
    """Where the last true score is known, a change is measured from that, and errs only once."""
    before = table.groupby("participant").shift()
    start = before["mean"]
    down = factor * np.hypot(table["mean"] - table["lower"], before["upper"] - start)
    up = factor * np.hypot(table["upper"] - table["mean"], start - before["lower"])
    if scores_are_known:
        is_known = before["target"].notna()
        start = start.mask(is_known, before["target"])
        down = down.mask(is_known, table["mean"] - table["lower"])
        up = up.mask(is_known, table["upper"] - table["mean"])
    change = table["mean"] - start
    return table.assign(
        change=change,
        change_lower=change - down,
        change_upper=change + up,
        true_change=table["target"] - before["target"],
    )
