"""What the four methods share, whether they predict classes or numbers."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import keras
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from configs.den import DenSettings
from configs.errors import InputError
from models.den.fitting import Examples, Method, fit_members, hold_out, sized
from models.den.inputs import Inputs
from models.den.network import Trunk, settings_for
from models.den.serving import fit_standardiser, invent_rows
from models.layers import Seeds, Tensor
from models.regressors import checks
from models.regressors.predictor import in_chunks
from models.saving import write_model

_UNITS_A_ROW = 1024  # roughly what a network holds at once


class DenEstimator(BaseEstimator, ABC):
    """The parameters and attributes of every divergent ensemble and baseline.

    Args:
        n_members: How many branches, networks or dropout masks there are.
        trunk: "dense", "conv", or a Keras model with one input and one output. A copy of the model
            is trained, on standardised inputs.
        preset: "default" or "paper".
        epochs: Passes of each member over the rows; by default chosen from their number.
        settings: Laid over the preset, such as `{"network": {"trunk_units": [512]}}`.
        cv: A scikit-learn splitter, whose last split says which rows to hold out. They pick the
            epoch and calibrate. By default they are a random tenth or less.
        random_state: Fixes everything that is drawn at random.
        verbose: True to show progress, or a function to call with the share done.

    Attributes:
        input_shape_: The shape of one row.
        settings_: The settings used, with every size filled in.
        history_: Each member's training and validation score by epoch.
        held_out_rows_: The numbers of the rows that no member trained on.
    """

    _method: ClassVar[Method]

    def __init__(
        self,
        n_members: int = 5,
        *,
        trunk: Trunk = "dense",
        preset: str = "default",
        epochs: int | None = None,
        settings: Mapping[str, Any] | DenSettings | None = None,
        cv: Any = None,
        random_state: Any = None,
        verbose: bool | Callable[[float], None] = False,
    ) -> None:
        self.n_members = n_members
        self.trunk = trunk
        self.preset = preset
        self.epochs = epochs
        self.settings = settings
        self.cv = cv
        self.random_state = random_state
        self.verbose = verbose

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "_method" in vars(cls) and cls.__doc__ and DenEstimator.__doc__:
            cls.__doc__ += "\n" + DenEstimator.__doc__.partition("\n")[2]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from a table, or from images as (rows, height, width[, channels]).

        Rows of one of the `groups` are held out together or not at all.
        """
        checks.checked_count("n_members", self.n_members, checks.MAX_MEMBERS)
        inputs, raw = Inputs.learn(X)
        if len(raw) < 2:
            raise InputError(f"X has {len(raw)} sample(s). Give at least 2.")
        targets, n_classes, learnt = self._learn_targets(y, len(raw))
        weights = checks.checked_weights(sample_weight, len(raw))
        groups = checks.checked_groups(groups, len(raw))
        settings = settings_for(inputs.shape, n_classes, self.trunk, self.preset, self.settings)
        seeds = Seeds(checks.seed_of(self.random_state))

        trains, held = hold_out(
            targets, weights, groups, self.cv, settings.training.holdout, seeds()
        )
        settings = sized(settings, int(trains.sum()), self.epochs)
        standardise = fit_standardiser(inputs, raw)
        features = in_batches(standardise, raw)
        examples = Examples(features, targets, weights * (trains | held), held, n_classes)
        network, history = fit_members(
            self._method, examples, self.n_members, self.trunk, settings, seeds, self._progress()
        )

        self.__dict__.update(learnt)
        self.settings_, self.history_ = settings, history
        self.held_out_rows_ = np.flatnonzero(held)
        entry = keras.Input(inputs.shape, name="inputs")
        self._adopt(inputs, keras.Model(entry, self._pool(network, standardise(entry), examples)))
        return self

    @property
    def network_(self) -> keras.Model:
        """Standardised inputs to the members' outputs, as `build_den`'s, and the trunk's."""
        check_is_fitted(self)
        return self._graph.get_layer("members")

    @property
    def serving_(self) -> keras.Model:
        """Raw `inputs` to the named outputs of the exported file."""
        check_is_fitted(self)
        outputs = {name: value for name, value in self._graph.output.items() if name != "members"}
        return keras.Model(self._graph.input, outputs, name="serving")

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder that `deepsplit.load` reads back."""
        check_is_fitted(self)
        own_trunk = isinstance(self.trunk, keras.Model)
        description = {
            "parameters": {
                "n_members": self.n_members,
                "trunk": None if own_trunk else self.trunk,
                "preset": self.preset,
                "epochs": self.epochs,
                "settings": _plain_settings(self.settings),
                "random_state": self.random_state if np.isscalar(self.random_state) else None,
            },
            "inputs": self._inputs.model_dump(mode="json"),
            "settings": self.settings_.model_dump(mode="json"),
        }
        networks = {"graph": self._graph} | ({"trunk": self.trunk} if own_trunk else {})
        arrays = {"history": self.history_.to_records(index=False)}
        arrays |= {"held_out_rows": self.held_out_rows_, **self._target_arrays()}
        write_model(folder, type(self).__name__, description, networks, arrays)

    def export(
        self,
        path: str | os.PathLike[str],
        quantize: str | None = None,
        X: Any = None,
        y: Any = None,
    ) -> Any:
        """Write `serving_` as one TFLite file; `quantize="int8"` makes it smaller and faster.

        The file is checked against this model on invented rows, and on `X` and `y` if given.
        """
        from models.export import export_model

        check_is_fitted(self)
        return export_model(self, path, quantize, X, y)

    def raw_inputs(self, X: Any) -> np.ndarray:
        """`X`, checked, as the float32 array that `serving_` and the exported file take."""
        check_is_fitted(self)
        return self._inputs.read(X, type(self).__name__)

    def description_for_export(self) -> dict[str, Any]:
        """What a user of the exported file must know about its input."""
        described: dict[str, Any] = {"shape": list(self.input_shape_)}
        if table := self._inputs.table:
            described["columns"] = [column.model_dump(mode="json") for column in table.columns]
        elif self._inputs.white:
            described["pixel_range"] = [0, self._inputs.white]
        return {"inputs": described}

    def typical_inputs(self, rows: int, seed: int = 0) -> np.ndarray:
        """Invented raw rows with the training rows' mean and spread."""
        return invent_rows(self._inputs, self._graph.get_layer("standardise"), rows, seed)

    @classmethod
    def _restore(
        cls, description: dict[str, Any], networks: dict[str, Any], arrays: dict[str, np.ndarray]
    ) -> Self:
        model = cls(**description["parameters"])
        model.trunk = networks.get("trunk", model.trunk)
        model.settings_ = DenSettings.model_validate(description["settings"])
        model.history_ = pd.DataFrame(arrays["history"])
        model.held_out_rows_ = arrays["held_out_rows"]
        model._restore_targets(arrays)
        model._adopt(Inputs.model_validate(description["inputs"]), networks["graph"])
        return model

    def _adopt(self, inputs: Inputs, graph: keras.Model) -> None:
        self._inputs, self._graph = inputs, graph
        self.input_shape_, self.n_features_in_ = inputs.shape, inputs.shape[0]
        self.__dict__.pop("feature_names_in_", None)
        if inputs.table and inputs.table.named:
            self.feature_names_in_ = np.array(inputs.table.table_columns, object)

    def _outputs(self, X: Any) -> dict[str, np.ndarray]:
        raw = self.raw_inputs(X)
        return in_batches(self._graph, raw)

    def _progress(self) -> Callable[[float], None] | None:
        if callable(self.verbose):
            return self.verbose
        bar = keras.utils.Progbar(100, unit_name="percent")
        return (lambda share: bar.update(round(100 * share))) if self.verbose else None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.input_tags.string = True
        return tags

    @abstractmethod
    def _learn_targets(self, y: Any, rows: int) -> tuple[np.ndarray, int | None, dict[str, Any]]:
        """The targets as the network learns them, the number of classes, and attributes to set."""

    @abstractmethod
    def _pool(self, network: keras.Model, inputs: Tensor, examples: Examples) -> dict[str, Tensor]:
        """Calibrates, and gives the served outputs along with the raw `members`."""

    @abstractmethod
    def _target_arrays(self) -> dict[str, np.ndarray]: ...

    @abstractmethod
    def _restore_targets(self, arrays: dict[str, np.ndarray]) -> None: ...


def in_batches(model: keras.Layer, rows: np.ndarray) -> Any:
    """The model's outputs as arrays. Nothing compiles, so a first call is as quick as any."""
    return in_chunks(lambda tensors: model(*tensors), [rows], _UNITS_A_ROW)


def _plain_settings(settings: Mapping[str, Any] | DenSettings | None) -> Mapping[str, Any] | None:
    return settings.model_dump(mode="json") if isinstance(settings, DenSettings) else settings
