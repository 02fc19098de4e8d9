"""People, not recordings: one estimate from several, and the change from visit to visit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from evaluation.dataset import Dataset
from evaluation.outcome import Outcome
from evaluation.row_scores import answers, doubt
from models.forecast.classes import ClassForecast
from models.forecast.conformal import LEVEL
from models.forecast.numbers import Forecast


def visit_of(rows: Dataset) -> pd.Series | None:
    """Each row's visit or date, if the rows have participants and either."""
    if rows.participants is None or rows.facts is None:
        return None
    known = (name for name in ("visit", "date") if name in rows.facts)
    columns = (rows.facts[name].reset_index(drop=True) for name in known)
    return next((column for column in columns if column.notna().any()), None)


def occasions(outcome: Outcome) -> np.ndarray | None:
    """Numbers the rows so that those of one participant, target and repeat share a number.

    None unless some participant has several, or if the target varies within one visit.
    """
    rows, visit = outcome.rows, visit_of(outcome.rows)
    if rows.participants is None:
        return None
    choices = [[], [visit]] if visit is not None else [[]]
    if not rows.labelled.any():  # nothing shows that two visits, or a table's rows, share a target
        choices = choices[-1:] if outcome.task.track == "speech" else []
    for keys in choices:
        codes = _numbered(outcome, *keys)
        if pd.Series(rows.y).groupby(codes).nunique().max() <= 1:
            return codes if codes.max() + 1 < len(codes) else None
    return None


def averaged(outcome: Outcome, codes: np.ndarray) -> Outcome:
    """One row for each code, named by its participant, with the mean of their forecasts."""
    first, parts = np.unique(codes, return_index=True)[1], outcome.contributions
    rows = outcome.rows[first]
    y = pd.Series(outcome.rows.y).groupby(codes).first().to_numpy(outcome.rows.y.dtype)
    return Outcome(
        replace(outcome.task, noun="participant"),
        outcome.model,
        replace(rows, ids=rows.participants, y=y),
        _mean_forecast(outcome.forecast, codes, outcome.task.bounds),
        {
            name: _mean_forecast(f, codes, outcome.task.bounds)
            for name, f in outcome.baselines.items()
        },
        contributions=parts.groupby(codes[parts.index]).mean() if len(parts) else parts,
        place=outcome.place.iloc[first].reset_index(drop=True),
    )


def courses(outcome: Outcome) -> pd.DataFrame:
    """A line for each visit of those who came more than once, with the change since the last.

    A change's 90% interval takes the two visits' errors for independent. One person's errors tend
    to agree, so it errs on the wide side.
    """
    if (visit := visit_of(outcome.rows)) is None:
        return pd.DataFrame()
    codes = _numbered(outcome, visit)
    visits = averaged(outcome, codes)
    table = pd.DataFrame({"participant": visits.rows.ids, "visit": visit_of(visits.rows)})
    table["target"] = visits.rows.y
    if outcome.has_classes:
        table = table.join(visits.forecast.to_frame().filter(regex="^(predicted$|p_|set$)"))
    else:
        table = table.join(answers(visits.forecast).rename(columns={"estimate": "mean"}))
    table = table[visits.answered & table["visit"].notna() & table["participant"].notna()]
    table = table[table.duplicated("participant", keep=False)]
    table = table.sort_values("visit", key=_in_order).sort_values("participant", kind="stable")
    if len(table) and not outcome.has_classes:
        before = table.groupby("participant").shift()
        change = table["mean"] - before["mean"]
        down = np.hypot(table["mean"] - table["lower"], before["upper"] - before["mean"])
        up = np.hypot(table["upper"] - table["mean"], before["mean"] - before["lower"])
        table = table.assign(change=change, change_lower=change - down, change_upper=change + up)
        table["true_change"] = table["target"] - before["target"]
    return table.reset_index(drop=True)


def _in_order(visits: pd.Series) -> pd.Series:
    """Text goes by the numbers in it, so that V10 follows V2; text with none keeps its place."""
    if visits.dtype.kind in "iufM":
        return visits
    text = visits.astype(str)
    if not text.str.contains(r"\d").all():
        return pd.Series(pd.factorize(text)[0], visits.index)
    return text.str.replace(r"\d+", lambda digits: digits[0].zfill(12), regex=True)


def _numbered(outcome: Outcome, *keys: Any) -> np.ndarray:
    """A row of no known participant stands alone."""
    people = Dataset(None, outcome.rows.ids, groups=outcome.rows.participants).units
    repeat = outcome.place["repeat"].clip(lower=1)
    return repeat.groupby([repeat, people, *keys], sort=False, dropna=False).ngroup().to_numpy()


def _mean_forecast(forecast: Any, codes: np.ndarray, bounds: Any) -> Any:
    """One person's recordings err together, so the interval keeps their mean width."""
    if isinstance(forecast, ClassForecast):
        proba = forecast.proba.groupby(codes).mean().to_numpy()
        return ClassForecast.from_proba(proba, forecast.classes)
    means = pd.DataFrame({"mean": forecast.mean, "width": doubt(forecast)}).groupby(codes).mean()
    sigma = means["width"] / (2 * ndtri(0.5 + LEVEL / 2))
    return Forecast.from_members(means["mean"], np.maximum(sigma, 1e-30), bounds)
