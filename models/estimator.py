"""The one base of every estimator: a method, a head, and a family that wires their branches."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from configs.errors import InputError
from features.frames import aligned, row_index
from features.people import people_in
from features.schema import Schema
from models.arrays import Arrays, Tensor, prefixed, section
from models.backend import float32
from models.heads.base import Head
from models.heads.classes.head import Classes
from models.heads.numbers.head import Numbers
from models.inputs import checks
from models.inputs.rows import TrainingRows, some_rows, with_copies
from models.registry import estimators
from models.storage import Saved, write_model

Report = Callable[[float], None]

_CHECK_ROWS = 100  # kept in memory, never saved, for an export to check itself on
_MOST_EPOCHS = 1_000_000


class Method:
    """A way to make and train an ensemble's members, as the commands and reports know it."""

    name: str
    title: str
    family: str
    rank = 100  # its place in lists
    kind = "unified"  # see `build_network`
    score = ""  # what its `history_` holds, if the settings do not decide that


class Estimator(BaseEstimator, ABC):
    """Checks what users pass, and fits, saves and exports. A family fills in the abstract steps."""

    method: ClassVar[Any]
    _head_type: ClassVar[type[Head]]
    _settings_type: ClassVar[type[BaseModel]]
    _fewest_rows: ClassVar[int]
    _model: Any  # what was fitted, with the trained members as its `network`

    @float32()
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, people: Any = None
    ) -> Self:
        """Learn everything from these rows: encoding, weights, calibration and what is strange.

        Args:
            X: A DataFrame or a 2-D array, with NaN for what is missing. With sources, also a dict
                of either, in which (rows, steps, channels) is a sequence. With a trunk, also images
                as (rows, height, width[, channels]).
            y: For each row a number, in any unit, or a label. A Series goes by its index.
            sample_weight: How much each row counts in training and in choosing the best epoch.
            groups: A label for each row. Rows that share one are held out together, as are copies.
                "none" says that all rows are independent.
            people: Whose each row is, where the groups are no people, such as sites. No word or
                category that fewer than five people share is saved.
        """
        checks.checked_count("n_members", self.n_members, checks.MAX_MEMBERS)
        if self.epochs is not None:
            checks.checked_count("epochs", self.epochs, _MOST_EPOCHS)
        X = checks.checked_inputs(X)
        index, head_type, seed = row_index(X), self._head_type, checks.seed_of(self.random_state)
        name, y = getattr(y, "name", None), head_type.checked(aligned(y, X, "y"), len(index))
        weights = checks.checked_weights(aligned(sample_weight, X, "sample_weight"), len(y))
        weights = weights * head_type.usable(pd.Series(y, index, name=name))
        groups = self._groups(X, y, groups)
        people = checks.checked_groups(aligned(people, X, "people"), len(y))
        known = head_type.as_series(y).where(weights > 0)
        inputs, raw = self._learn_inputs(X, known, groups=groups, people=people, seed=seed)
        rows = TrainingRows.of(raw, y, weights, groups, self.cv, index)
        if len(rows.y) < self._fewest_rows:
            raise InputError(
                f"There are too few rows to learn from: {len(rows.y)} sample(s), where the "
                f"least is {self._fewest_rows}. Add rows."
            )
        head = head_type.learn(rows.y)
        import_module("models.trainer.loop")  # before TensorFlow's first op, for XLA's cache
        with self._progress() as report:
            held = self._fit(inputs, head, rows, seed, report)
            report(1.0)
        self._adopt(inputs, head)
        self.held_out_rows_ = rows.positions[held]
        some = (held if len(held) else np.arange(len(rows.y)))[:_CHECK_ROWS]
        checked = {name: values[some] for name, values in rows.raw.items()}
        if any(checked[name].shape[1:] != shape for name, shape in self.input_shapes_.items()):
            checked = self.raw_inputs(some_rows(X, rows.positions[some]))
        self.check_rows_ = (checked, rows.y[some])
        return self

    def _groups(self, X: Any, y: np.ndarray, groups: Any) -> np.ndarray | None:
        if isinstance(groups, str) and groups == "none":
            return None
        if groups is None and isinstance(getattr(self, "sources", None), str):
            groups = people_in(X)
        groups = checks.checked_groups(aligned(groups, X, "groups"), len(y))
        return with_copies(X, y, groups) if self.cv is None and self.preset != "paper" else groups

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a folder that `deepsplit.load` reads. It leaves out `held_out_` and `cv`."""
        check_is_fitted(self)
        # A user's subclass loads as the estimator that it extends, since loading runs no code.
        ours: Any = [kind for kind in type(self).__mro__ if kind in estimators().values()]
        if not ours:
            raise InputError(
                f"{type(self).__name__} could not be loaded again. Put it in models/methods/, or "
                "derive it from one of deepsplit's estimators."
            )
        description, arrays = self._head.to_parts()
        parameters = {name: getattr(self, name) for name in ours[0]._get_param_names()}
        # What would need code to be rebuilt is left out.
        seed = self.random_state if np.isscalar(self.random_state) else None
        plain = {"cv": None, "verbose": self.verbose is True, "random_state": seed}
        description["parameters"] = parameters | plain
        description["settings"] = self.settings_.model_dump(mode="json")
        arrays |= prefixed("history", dict(self.history_.items()))
        if hasattr(self, "held_out_rows_"):
            arrays["held_out_rows"] = self.held_out_rows_
        saved = Saved(ours[0].__name__, description, {"network": self._model.network}, arrays)
        self._store(saved)
        write_model(path, saved)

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

    @property
    def network_(self) -> Any:
        """The trained members as a Keras model, from standardised inputs to their outputs."""
        check_is_fitted(self)
        return self._model.network.keras

    @property
    def serving_(self) -> Any:
        """`serve` as a Keras model."""
        network = self.network_
        from models.layers import as_keras_model

        return as_keras_model(self.serve, self.input_shapes_, network)

    def raw_inputs(self, X: Any) -> Arrays:
        """`X`, checked, as the float32 values by name that `serve` and the exported file take."""
        X = self._checked(X)
        return self._inputs.encode(X)

    def _checked(self, X: Any) -> Any:
        if not self.__sklearn_is_fitted__():  # asked first, since the full check is slow
            check_is_fitted(self)
        X = checks.checked_inputs(X)
        is_table = isinstance(X, np.ndarray) and X.ndim == 2 and self._table(self._inputs)
        if is_table and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return X

    def __sklearn_is_fitted__(self) -> bool:
        return "_head" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @classmethod
    def _restore(cls, saved: Saved, own: Mapping[str, Any]) -> Self:
        _, description, _, arrays = saved
        model = cls(**description["parameters"])
        model.settings_ = cls._settings_type.model_validate(description["settings"])
        model.history_ = pd.DataFrame(section("history", arrays))
        if "held_out_rows" in arrays:
            model.held_out_rows_ = arrays["held_out_rows"]
        head = cls._head_type.from_parts(description, arrays)
        model._adopt(model._rebuild(saved, head, own), head)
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
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("Training", total=1.0)
            yield lambda share: bar.update(task, completed=share)

    @abstractmethod
    def serve(self, raw: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The outputs of an exported file, for arrays or tensors as `raw_inputs` gives them."""

    @abstractmethod
    def _learn_inputs(self, X: Any, y: pd.Series, **rows: Any) -> tuple[Any, Arrays]:
        """What will `encode` new rows, and these rows' raw values. `rows` is for a `Schema`."""

    @abstractmethod
    def _fit(self, inputs: Any, head: Any, rows: TrainingRows, seed: int, report: Report) -> Any:
        """Sets `_model`, `settings_` and `history_`, and gives the numbers of the rows held out."""

    @abstractmethod
    def _store(self, saved: Saved) -> None:
        """Adds the inputs' description, and the fitted arrays."""

    @abstractmethod
    def _rebuild(self, saved: Saved, head: Any, own: Mapping[str, Any]) -> Any:
        """Takes back what `_store` added, and the user's `own` sources, and gives the inputs."""


class Regressor(RegressorMixin, Estimator):
    _head_type = Numbers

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


def refuse_if_diverged(head: Head, members: np.ndarray, targets: np.ndarray) -> None:
    if head.is_wild(members, targets):
        raise InputError(
            "The networks do far worse than a guess: training diverged, or had hardly begun. "
            "Lower the `learning_rate` in the settings, or raise `epochs`."
        )
