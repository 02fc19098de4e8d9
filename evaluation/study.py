"""A model and its baselines on a user's own rows: every split fitted, and the forecasts pooled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.sparse import issparse
from sklearn.base import clone

from configs.errors import InputError
from evaluation.ablation import ablate
from evaluation.baselines import baselines
from evaluation.dataset import Dataset, Split
from evaluation.experiment import Measured, Trial
from evaluation.explanations import contributions
from evaluation.outcome import OURS, Fit, Outcome, units_of
from evaluation.splits import cross_validation, leave_out
from evaluation.task import Task
from evaluation.visits import change_factor
from features.sources.history import HISTORY

Estimators = Callable[..., Any]
"""Makes an unfitted estimator from a method's name, and options to lay over the study's."""


class _Fold(NamedTuple):
    """`repeat` and `number` count from 1, and are 0 for the final model and the test rows."""

    repeat: int
    number: int
    fit: np.ndarray  # positions among the training rows
    held: np.ndarray  # positions among the training rows followed by the test rows
    split: Split
    options: dict[str, Any]


class Study:
    """Plans the splits and learns their features, all on this machine and before any fit."""

    def __init__(self, task: Task, train: Dataset, test: Dataset) -> None:
        self.task, self.folds = task, []
        _check_folds(task, train)
        for repeat in range(task.repeats if task.folds else 0):
            seed = int(np.random.default_rng([task.seed, repeat]).integers(2**31))
            seed = seed if repeat else task.seed
            splits = (
                leave_out(train) if task.leave_out else cross_validation(train, task.folds, seed)
            )
            for number, (fit, held) in enumerate(splits, 1):
                split, _ = learn_features(task, Split.blind(train, fit, train[held]))
                options: dict[str, Any] = {"random_state": seed}
                if task.cluster:
                    options["sources"] = _named_like(task.sources, task.cluster(split.train.X))
                self.folds.append(_Fold(repeat + 1, number, fit, held, split, options))
        final, self.transformer = learn_features(task, Split.blind(train, None, test))
        fit, held = np.split(np.arange(len(train) + len(test)), [len(train)])
        self.folds.append(_Fold(0, 0, fit, held, final, {}))
        self.train, self.test = replace(train, X=final.pool.X), replace(test, X=final.new.X)
        is_scored = task.folds or test.labelled.any()
        self.rivals = [n for n, b in baselines().items() if is_scored and b.suits(task, train)]

    def trials(self, estimators: Estimators, explain: Any = None) -> list[Trial]:
        """Ours on each split, the last being the model to keep; then the rival networks.

        `explain` holds the options of the estimator's `explain`, or is None to do without.
        """
        task = for_workers(self.task)
        simple = tuple(name for name in self.rivals if baselines()[name].forecast)
        trials = [
            Trial(
                estimators(task.method, **fold.options),
                fold.split,
                _Assessment(task, simple, explain, fold.repeat),
            )
            for fold in self.folds
        ]
        return trials + [
            Trial(
                estimators(method, **fold.options, trust=False, set_aside=False),
                fold.split,
                partial(forecast_as, name, task),
            )
            for name in self.rivals
            for fold in self.folds
            if (method := baselines()[name].method) and len(fold.held)
        ]

    def outcome(self, measured: Sequence[Measured]) -> Outcome:
        """The forecasts of all the trials as one: repeat by repeat, in the order of the rows."""
        task, train, test = self.task, self.train, self.test
        found = [result.value for result in measured]
        rows = test if not task.folds else train.followed_by(test) if len(test) else train
        place = pd.concat(
            pd.DataFrame({"row": fold.held, "repeat": fold.repeat, "fold": fold.number})
            for fold in self.folds
        )
        place["row"] -= 0 if task.folds else len(train)
        order = np.lexsort((place["row"], place["repeat"].replace(0, task.repeats + 1)))
        place = place.iloc[order].reset_index(drop=True)
        forecasts = {}
        for name in (OURS, *self.rivals):
            own = [values[name] for values in found if name in values]
            forecasts[name] = type(own[0]).concat(own)[order]

        def by_position(key: str, positions: Sequence[np.ndarray]) -> pd.DataFrame:
            pairs = zip(found, positions, strict=False)
            parts = [v[key].set_axis(held[v[key].index]) for v, held in pairs if key in v]
            return pd.concat(parts).sort_index() if parts else pd.DataFrame()

        each = np.split(np.argsort(order), np.cumsum([len(fold.held) for fold in self.folds]))
        parts = by_position("contributions", each)  # a source that a fold lacks adds nothing
        fits = tuple(
            Fit(fold.fit, fold.fit[values["held"]], values["held_out"], positions)
            for fold, values, positions in zip(self.folds, found, each, strict=False)
        )
        described = replace(train, X=None, tables={})
        factors = [change_factor(described[fit.held], fit.held_out) for fit in fits]
        place["unit"] = units_of(task, rows)[place["row"]]
        place["change_factor"] = np.repeat(factors, [len(fit.rows) for fit in fits])[order]
        if task.leave_out:
            place["site"] = rows.sites[place["row"]]
        return Outcome(
            task,
            found[len(self.folds) - 1]["fitted"],
            rows[place["row"].to_numpy()] if task.repeats > 1 else rows,
            forecasts.pop(OURS),
            forecasts,
            ablated=by_position("ablated", [place["row"].to_numpy()[held] for held in each]),
            contributions=parts.fillna(0).where(parts.notna().any(axis="columns"), axis="index"),
            place=place,
            transformer=self.transformer,
            train=train,
            test=test,
            fits=fits,
            change_factor=factors[-1],
        )


@dataclass(frozen=True)
class _Assessment:
    """Our forecast and the simple baselines', by name. Only the final model is needed again."""

    task: Task
    baselines: tuple[str, ...]
    explain: dict[str, Any] | None
    repeat: int

    def __call__(self, model: Any, split: Split) -> dict[str, Any]:
        task, held = self.task, np.asarray(model.held_out_rows_, int)
        found = {"fitted": None if self.repeat else model, "held": held}
        found["held_out"] = model.held_out_ if len(held) else None
        if not len(split.new):
            return found
        for name in self.baselines:
            found[name] = baselines()[name].predict(task, split, model)
        if self.repeat <= 1:
            found["ablated"] = ablate(model, split.new, task.without)
        if self.explain is not None:
            without = _hidden(task, model)
            found["contributions"] = contributions(
                model, split.new, without=without, **self.explain
            )
        return found | forecast_as(OURS, task, model, split)


def forecast_as(name: str, task: Task, model: Any, split: Split) -> dict[str, Any]:
    return {name: model.predict_dist(split.new.X, without=_hidden(task, model))}


def for_workers(task: Task) -> Task:
    """Without what only this machine needs."""
    return replace(task, features=None, baseline_features={}, cluster=None, cv=None)


def learn_features(task: Task, split: Split) -> tuple[Split, Any]:
    """The split with its features in place of its recordings, and the transformer that gave them.

    No fit, here or on a cluster, then holds anyone's words.
    """
    if task.features is None and not task.baseline_features and not task.history:
        return split, None
    train, new = split.train, split.new
    people = train.groups if train.people is None else train.people

    def fitted(transformer: Any, plain: Callable[[Any], Any]) -> tuple[Any, Any, Any]:
        transformer = clone(transformer)
        seen = plain(transformer.fit_transform(train.X, train.y, groups=people))
        none = Dataset(seen, train.ids)[:0].X
        return transformer, seen, plain(transformer.transform(new.X)) if len(new) else none

    seen_tables, new_tables = dict(train.tables), dict(new.tables)
    for name, transformer in task.baseline_features.items():
        _, seen_tables[name], new_tables[name] = fitted(transformer, _array)
    features, seen, unseen = (
        (None, train.X, new.X) if task.features is None else fitted(task.features, _unnamed_rows)
    )
    if task.history:
        seen = with_history(seen, seen_tables[HISTORY])
        unseen = with_history(unseen, new_tables[HISTORY])
    train = replace(train, X=seen, tables=seen_tables)
    return Split(train, None, replace(new, X=unseen, tables=new_tables)), features


def with_history(X: Any, history: pd.DataFrame) -> Any:
    if isinstance(X, Mapping):
        index = next((part.index for part in X.values() if hasattr(part, "index")), None)
        return {**X, HISTORY: history.set_axis(range(len(history)) if index is None else index)}
    return pd.concat([X, history.set_axis(X.index)], axis="columns")


def _array(table: Any) -> np.ndarray:
    return np.asarray(table.toarray() if issparse(table) else table, float)


def _unnamed_rows(sources: dict[str, Any]) -> dict[str, Any]:
    return {
        name: part.reset_index(drop=True) if isinstance(part, pd.DataFrame) else part
        for name, part in sources.items()
    }


def _hidden(task: Task, model: Any) -> list[str]:
    """A fold may lack a source that the final model has."""
    return [name for name in task.without if name in model.sources_]


def _named_like(sources: dict[str, Any], own: dict[str, list[str]]) -> dict[str, Any]:
    """A fold's clusters, each under the name of the final one with which it shares most.

    The sources that are no clusters stay as they are.
    """
    clustered = {name for columns in own.values() for name in columns}
    final = {
        n: each for n, each in sources.items() if isinstance(each, list) and each[0] in clustered
    }
    shared = [
        [len({*columns} & {*others}) for others in final.values()] for columns in own.values()
    ]
    matched = dict(zip(*linear_sum_assignment(shared, maximize=True), strict=True))
    names = [*final, *(f"cluster_{len(final) + extra}" for extra in range(1, len(own) + 1))]
    spare = iter(range(len(final), len(names)))
    places = [matched[row] if row in matched else next(spare) for row in range(len(own))]
    return {
        names[place]: columns for place, columns in sorted(zip(places, own.values(), strict=True))
    } | {name: each for name, each in sources.items() if name not in final}


def _check_folds(task: Task, train: Dataset) -> None:
    if (
        task.folds
        and not task.leave_out
        and not 2 <= task.folds <= (units := len(np.unique(train.units)))
    ):
        what = f"{task.noun}s" if train.groups is None else f"groups of {task.noun}s"
        raise InputError(
            f"{task.folds} folds cannot be made from {units} {what} with a known {task.target}. "
            "Ask for at least 2 folds, and no more than that; or give more data."
        )
