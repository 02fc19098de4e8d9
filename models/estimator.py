"""The one base of every estimator: a method, a head, and a family that wires their branches."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import keras
import numpy as np
import pandas as pd
from pydantic import BaseModel
from rich.console import Console
from rich.progress import Progress
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from configs.errors import InputError, InputWarning
from features.outliers import usable_targets
from features.schema import Schema
from models.backend import float32
from models.heads.base import Arrays, Head, prefixed, section
from models.heads.classes.head import Classes
from models.heads.numbers.head import Numbers
from models.inputs import checks
from models.inputs.rows import TrainingRows, index_of
from models.registry import estimator_names
from models.storage import Saved, write_model

Report = Callable[[float], None]

_CHECK_ROWS = 100  # kept in memory, never saved, for an export to check itself on
_MOST_EPOCHS = 1_000_000


class Estimator(BaseEstimator, ABC):
    """Checks what users pass, and fits, saves and exports. A family fills in the abstract steps."""

    method: ClassVar[Any]
    _head_type: ClassVar[type[Head]]
    _settings_type: ClassVar[type[BaseModel]]
    _fewest_rows: ClassVar[int]

    @float32()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn everything from these rows: encoding, weights, calibration and what is strange.

        Args:
            X: A DataFrame or a 2-D array, with NaN for what is missing. With sources, also a dict
                of either, in which (rows, steps, channels) is a sequence. With a trunk, also images
                as (rows, height, width[, channels]).
            y: For each row a number, in any unit, or a label.
            sample_weight: How much each row counts in training and in choosing the best epoch.
            groups: A label for each row. Rows that share one are held out together.
        """
        checks.checked_count("n_members", self.n_members, checks.MAX_MEMBERS)
        if self.epochs is not None:
            checks.checked_count("epochs", self.epochs, _MOST_EPOCHS)
        X = checks.checked_inputs(X)
        inputs, raw = self._learn_inputs(X)
        index = index_of(X, raw)
        name, y = getattr(y, "name", None), self._head_type.checked(y, len(index))
        weights = checks.checked_weights(sample_weight, len(y))
        if isinstance(self, Regressor):
            weights = weights * usable_targets(pd.Series(y, index, name=name))
        rows = TrainingRows.of(raw, y, weights, groups, self.cv, index)
        if len(rows.y) < self._fewest_rows:
            raise InputError(
                f"There are too few rows to learn from: {len(rows.y)} sample(s), where the "
                f"least is {self._fewest_rows}. Add rows."
            )
        head = self._head_type.learn(rows.y)
        with self._progress() as report:
            held = self._fit(inputs, head, rows, checks.seed_of(self.random_state), report)
            report(1.0)
        self._adopt(inputs, head)
        self.held_out_rows_ = rows.positions[held]
        some = (held if len(held) else np.arange(len(rows.y)))[:_CHECK_ROWS]
        self.check_rows_ = ({name: values[some] for name, values in rows.raw.items()}, rows.y[some])
        return self

    def save(self, path: str | os.PathLike[str] | None = None, *, folder: Any = None) -> None:
        """Write a folder that `deepsplit.load` reads. It leaves out `held_out_` and `cv`."""
        check_is_fitted(self)
        if (path is None) == (folder is None):
            raise InputError("Give `save` one folder to write.")
        # A user's subclass loads as the estimator that it extends, since loading runs no code.
        known = estimator_names()
        ours: Any = [k for k in type(self).__mro__ if known.get(k.__name__) == k.__module__]
        if not ours:
            raise InputError(
                f"{type(self).__name__} could not be loaded again. Put it in models/methods/, or "
                "derive it from one of deepsplit's estimators."
            )
        description, arrays = self._head.to_parts()
        description["parameters"] = {
            name: _plain(name, getattr(self, name)) for name in ours[0]._get_param_names()
        }
        description["settings"] = self.settings_.model_dump(mode="json")
        arrays |= prefixed("history", dict(self.history_.items()))
        if hasattr(self, "held_out_rows_"):
            arrays["held_out_rows"] = self.held_out_rows_
        saved = Saved(ours[0].__name__, description, {}, arrays)
        self._store(saved)
        write_model(folder if path is None else path, saved)

    def export(
        self,
        path: str | os.PathLike[str],
        quantize: str | None = None,
        X: Any = None,
        y: Any = None,
    ) -> Any:
        """Write `serving_` as one checked TFLite file; see `export_model`."""
        from models.export import export_model

        check_is_fitted(self)
        return export_model(self, path, quantize, X, y)

    def raw_inputs(self, X: Any) -> Any:
        """`X`, checked, as the float32 values that `serving_` and the exported file take."""
        check_is_fitted(self)
        X = checks.checked_inputs(X)
        is_table = isinstance(X, np.ndarray) and X.ndim == 2 and self._table(self._inputs)
        if is_table and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return self._inputs.encode(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @classmethod
    def _restore(cls, saved: Saved) -> Self:
        _, description, _, arrays = saved
        model = cls(**description["parameters"])
        model.settings_ = cls._settings_type.model_validate(description["settings"])
        model.history_ = pd.DataFrame(section("history", arrays))
        if "held_out_rows" in arrays:
            model.held_out_rows_ = arrays["held_out_rows"]
        head = cls._head_type.from_parts(description, arrays)
        model._adopt(model._rebuild(saved, head), head)
        return model

    def _adopt(self, inputs: Any, head: Any) -> None:
        self._inputs, self._head, table = inputs, head, self._table(inputs)
        self.n_features_in_ = (
            len(table.table_columns or table.columns) if table else inputs.shape[0]
        )
        self.__dict__.pop("feature_names_in_", None)
        if table and table.named and table.table_columns:
            self.feature_names_in_ = np.array(table.table_columns, object)

    @staticmethod
    def _table(inputs: Any) -> Schema | None:
        return inputs if isinstance(inputs, Schema) else inputs.table

    @contextmanager
    def _progress(self) -> Iterator[Report]:
        if callable(self.verbose) or not self.verbose:
            yield self.verbose or (lambda share: None)
            return
        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("Training", total=1.0)
            yield lambda share: bar.update(task, completed=share)

    @abstractmethod
    def _learn_inputs(self, X: Any) -> tuple[Any, Arrays]:
        """What will `encode` new rows, and these rows' raw values by input."""

    @abstractmethod
    def _fit(self, inputs: Any, head: Any, rows: TrainingRows, seed: int, report: Report) -> Any:
        """Sets `settings_` and `history_`, and gives the numbers of the rows held out."""

    @abstractmethod
    def _store(self, saved: Saved) -> None:
        """Adds the inputs' description and the networks."""

    @abstractmethod
    def _rebuild(self, saved: Saved, head: Any) -> Any:
        """Takes back what `_store` added, and gives the inputs' description."""


class Regressor(RegressorMixin, Estimator):
    _head_type = Numbers

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean for each row; with `return_std`, also its total standard deviation."""
        forecast = self._quick_forecast(X)
        return (forecast.mean, forecast.sigma) if return_std else forecast.mean

    @property
    def target_scale_(self) -> float:
        """The training targets' standard deviation."""
        return abs(self._head.target.scale)

    @property
    def target_origin_(self) -> float:
        """What `serving_` leaves out of its estimates; 0 unless float32 would lose their detail."""
        return self._head.target.origin


class Classifier(ClassifierMixin, Estimator):
    _head_type = Classes

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest label of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @property
    def classes_(self) -> np.ndarray:
        return self._head.classes


def warn_if_diverged(head: Head, members: np.ndarray, targets: np.ndarray) -> None:
    if head.is_wild(members, targets):
        warnings.warn(
            "The networks do far worse than a guess: training diverged, or had hardly begun. "
            "Lower the `learning_rate` in the settings, or raise `epochs`.",
            InputWarning,
            stacklevel=4,
        )


def _plain(name: str, value: Any) -> Any:
    """A parameter as JSON can hold it. One that would need code to be rebuilt is left out."""
    if name == "verbose":
        return value is True
    if name == "random_state":
        return value if np.isscalar(value) else None
    if name == "cv" or isinstance(value, keras.Model):
        return None
    return value.model_dump(mode="json") if isinstance(value, BaseModel) else value
