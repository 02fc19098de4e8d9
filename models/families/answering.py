"""What a fitted estimator with sources can be asked. It needs no Keras."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError
from features.names import Names
from features.schema import Schema
from models.families.explanation import contributions
from models.folds import chunks
from models.heads.base import Arrays
from models.inputs.checks import checked_bounds
from models.inputs.rows import index_of
from models.missing import blanked, presence

_EXPLAINED_AT_ONCE = 2_000


class Answering:
    raw_inputs: Callable[..., Any]
    set_aside: bool | str
    bounds: Any
    false_alarm_rate: float
    _predictor: Any
    _head: Any
    _inputs: Schema

    def predict_dist(
        self,
        X: Any,
        without: str | Iterable[str] = (),
        set_aside: bool | str | None = None,
        conflict: bool = True,
    ) -> Any:
        """The whole forecast, with what each source says and how novel it is.

        Args:
            without: Sources to treat as missing.
            set_aside: Leave out each row's suspect source, and with "all" that of its suspect
                column too. By default, as the estimator was set.
            conflict: False leaves `conflict` and a number's `dissent` empty, which is faster.
        """
        raw = self._without(self.raw_inputs(X), without)
        return self.forecast_raw(raw, index_of(X, raw), set_aside, conflict)

    def forecast_raw(
        self,
        raw: Arrays,
        index: pd.Index | None = None,
        set_aside: bool | str | None = None,
        conflict: bool = True,
    ) -> Any:
        """`predict_dist` for rows as `raw_inputs` gives them."""
        predictor, parts = self._predictor, list(raw.values())
        set_aside = checked_set_aside(self.set_aside if set_aside is None else set_aside)
        answers = predictor.answer(raw, set_aside, conflict)
        index = index_of(None, raw) if index is None else index
        return predictor.forecast(
            answers, presence(parts), index, checked_bounds(self.bounds), self.false_alarm_rate
        )

    def explain(
        self, X: Any, by: str = "source", label: Any = None, without: str | Iterable[str] = ()
    ) -> pd.DataFrame:
        """`base`, the estimate from no source, and what each source adds. Rows sum to the estimate.

        This explains the model, not the world: a source may count for what it is merely tied to.

        Args:
            by: "source", or "column" to divide each source's part among its columns.
            label: For classes, whose probability to explain. By default it is the second of two
                classes, and of more each row's likeliest.
            without: Sources to treat as missing.
        """
        if by not in ("source", "column"):
            raise InputError(f"by is 'source' or 'column'; not {by!r}.")
        raw = self._without(self.raw_inputs(X), without)
        names = [
            part.name for part in (self.schema_.sources if by == "source" else self.schema_.columns)
        ]
        index = index_of(X, raw)
        table = np.empty((len(index), 1 + len(names)))
        for rows in chunks(np.arange(len(index)), _EXPLAINED_AT_ONCE):
            some = {name: values[rows] for name, values in raw.items()}
            answers = self._predictor.answer(some, checked_set_aside(self.set_aside), False)
            picks = self._outputs_to_explain(self._head.estimates(answers), label)
            table[rows] = contributions(
                self._predictor,
                list(some.values()),
                answers["used"],
                picks,
                checked_bounds(self.bounds),
                by == "column",
            )
        return pd.DataFrame(table, index, ["base", *("base_" if n == "base" else n for n in names)])

    def _outputs_to_explain(self, estimates: np.ndarray, label: Any) -> np.ndarray:
        count = estimates.shape[1]
        if label is None:
            return (
                np.nan_to_num(estimates).argmax(1)
                if count > 2
                else np.full(len(estimates), count - 1)
            )
        if not self._head.n_classes:
            raise InputError("label picks a class, but this model predicts a number. Leave it out.")
        position = Names(self._head.classes).require(label, f"There is no class {str(label)!r}.")
        return np.full(len(estimates), position)

    def source_features(self, X: Any) -> Arrays:
        """What the network sees of each source: standardised, encoded and perhaps reduced."""
        raw = self.raw_inputs(X)
        return dict(zip(raw, self._predictor.features(list(raw.values())), strict=True))

    @property
    def schema_(self) -> Schema:
        return self._inputs

    @property
    def sources_(self) -> dict[str, list[str]]:
        return {s.name: [column.name for column in s.columns] for s in self.schema_.sources}

    def _without(self, raw: Arrays, names: str | Iterable[str]) -> Arrays:
        gone, known = np.zeros((1, len(raw)), bool), Names(raw)
        for name in [names] if isinstance(names, str) else names:
            gone[0, known.require(name, f"The model has no source {name!r}.")] = True
        return dict(zip(raw, blanked(list(raw.values()), gone), strict=True)) if gone.any() else raw


def checked_set_aside(value: Any) -> bool | str:
    if isinstance(value, str) and value != "all":
        raise InputError(f"set_aside is True, False or 'all'; not {value!r}.")
    return value or False
