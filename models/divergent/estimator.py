"""Estimators of one input, a table or images, whose members share or each repeat a trunk."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from configs.den import DenSettings
from models.chunks import in_chunks
from models.divergent.inputs import NAME, TrunkInputs
from models.divergent.ood import Strangeness, fit_distances
from models.divergent.trunk import Trunk, build_divergent, copied, join_members, settings_for
from models.encoding import TableEncoder, fit_encoder
from models.estimator import Classifier, Estimator, Regressor, Report, warn_if_diverged
from models.forecast.numbers import Forecast
from models.formulas import Tensor, mean_probabilities
from models.heads.base import Arrays, Head
from models.heads.classes.outputs import PoolClasses, fit_temperature
from models.inputs.rows import TrainingRows
from models.layers import Seeds
from models.sizing import sized_trunk
from models.storage import Saved
from models.trainer import Schedule, TrainingSet, train

_FEWEST_TO_SPLIT = 30
_MOST_HELD_OUT = _MOST_MEASURED = 5000
_MOST_DISTANCE_ROWS = 10_000
_UNITS_A_ROW = 1024  # roughly what a network holds at once


class _Fresh(NamedTuple):
    """The rows to calibrate on, and what the trained network made of them."""

    inputs: np.ndarray
    outputs: np.ndarray
    features: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    data: TrainingSet  # all the rows
    settings: DenSettings


class TrunkMethod:
    """How members are made of `build_divergent` networks. A method overrides the steps it needs."""

    separate = False  # a network for each member, with its own batches, warps and best epoch

    def build(self, n_members: int, **design: Any) -> keras.Model:
        return build_divergent(n_members=1 if self.separate else n_members, **design)

    def rows(self, data: TrainingSet, seeds: Seeds) -> TrainingSet:
        """What one network learns from."""
        return data

    def finish(self, network: keras.Model, n_members: int, seeds: Seeds) -> keras.Model:
        """A trained network as it will predict."""
        return network

    def train(
        self,
        data: TrainingSet,
        head: Head,
        settings: DenSettings,
        n_members: int,
        trunk: Trunk,
        seeds: Seeds,
    ) -> tuple[keras.Model, pd.DataFrame]:
        """All members as one model (see `join_members`), and their history."""
        plan, networks, histories = settings.training, [], []
        assert plan.epochs and plan.batch_size
        design = {"shape": data.inputs.shape[1:], "n_classes": head.n_classes, "seeds": seeds}
        for index, stage in enumerate(data.stages([1] * (n_members if self.separate else 1))):
            network = self.build(
                n_members, **design, settings=settings.network, trunk=copied(trunk)
            )
            own, width = self.rows(stage, seeds), network.output.shape[1]
            weights, held_out = np.tile(own.weights, width), np.tile(own.held_out, width)
            schedule = Schedule(
                plan.epochs * (width if settings.network.take_turns else 1),
                plan.batch_size,
                plan.learning_rate,
                plan.decay,
                plan.weight_decay,
                beta2=0.99,
                stop_together=True,
            )
            own = replace(own, weights=weights, held_out=held_out, seed=seeds())
            history = train(network, own, head.objective(settings), schedule)
            networks.append(self.finish(network, n_members, seeds))
            histories.append(history.assign(member=history["member"] + index))
        return join_members(networks), pd.concat(histories, ignore_index=True)


class TrunkEstimator(Estimator):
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

    method: ClassVar[TrunkMethod]
    _settings_type, _fewest_rows = DenSettings, 2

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
        self.n_members, self.trunk, self.cv = n_members, trunk, cv
        self.preset, self.epochs, self.settings = preset, epochs, settings
        self.random_state, self.verbose = random_state, verbose

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "method" in vars(cls) and cls.__doc__ and TrunkEstimator.__doc__:
            cls.__doc__ += "\n" + TrunkEstimator.__doc__.partition("\n")[2]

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

    @property
    def input_shape_(self) -> tuple[int, ...]:
        return self._inputs.shape

    def raw_inputs(self, X: Any) -> np.ndarray:
        return super().raw_inputs(X)[NAME]

    def description_for_export(self) -> dict[str, Any]:
        """What a user of the exported file must know."""
        described: dict[str, Any] = {"shape": list(self.input_shape_)}
        if table := self._inputs.table:
            described["columns"] = [column.model_dump(mode="json") for column in table.columns]
        elif self._inputs.white:
            described["pixel_range"] = [0, self._inputs.white]
        return {"inputs": described} | self._head.describe()

    def typical_inputs(self, rows: int, seed: int = 0) -> np.ndarray:
        """Invented raw rows with the training rows' mean and spread."""
        rng, layer = np.random.default_rng(seed), self._graph.get_layer("standardise")
        if self._inputs.table:
            return layer.invent(rows, rng)
        standard = rng.standard_normal((rows, *self.input_shape_), np.float32)
        pixels = (standard - layer.offset) / layer.scale
        return np.clip(pixels, 0, self._inputs.white) if self._inputs.white else pixels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _learn_inputs(self, X: Any) -> tuple[TrunkInputs, Arrays]:
        return TrunkInputs.learn(X)

    def _fit(
        self, inputs: TrunkInputs, head: Head, rows: TrainingRows, seed: int, report: Report
    ) -> np.ndarray:
        targets, count, seeds = head.encode(rows.y), len(rows.y), Seeds(seed)
        settings = settings_for(
            inputs.shape, head.n_classes, self.trunk, self.preset, self.settings
        )
        share = min(settings.training.holdout, _MOST_HELD_OUT / count) * (count >= _FEWEST_TO_SPLIT)
        trains, holds = rows.hold_out(targets, 1, share, True, seeds())
        settings = sized_trunk(settings, int(trains.sum()), self.epochs)
        standardise = _fit_standardiser(inputs, rows.raw[NAME])
        weights = rows.weights[:, None]
        features = _in_batches(standardise, rows.raw[NAME])
        data = TrainingSet(features, targets, weights * trains, weights * holds, seed, report)
        network, history = self.method.train(
            data, head, settings, int(self.n_members), self.trunk, seeds
        )

        learnt, held = np.flatnonzero(trains), np.flatnonzero(holds)
        fresh = held if len(held) else learnt[:: 1 + len(learnt) // _MOST_HELD_OUT]
        entry = keras.Input(inputs.shape, name=NAME)
        weights = rows.weights[fresh] / rows.weights[fresh].mean()
        members, trunk = _in_batches(network, features[fresh])
        warn_if_diverged(head, members, targets[fresh])
        found = _Fresh(features[fresh], members, trunk, targets[fresh], weights, data, settings)
        outputs = self._pool(network, standardise(entry), head, found)
        self._graph, self.settings_, self.history_ = keras.Model(entry, outputs), settings, history
        return held

    def _store(self, saved: Saved) -> None:
        saved.description["inputs"] = self._inputs.model_dump(mode="json")
        saved.networks["ensemble"] = self._graph
        if isinstance(self.trunk, keras.Model):
            saved.networks["trunk"] = self.trunk

    def _rebuild(self, saved: Saved, head: Head) -> TrunkInputs:
        self._graph, self.trunk = (
            saved.networks["ensemble"],
            saved.networks.get("trunk", self.trunk),
        )
        return TrunkInputs.model_validate(saved.description["inputs"])

    def _outputs(self, X: Any) -> Arrays:
        raw = self.raw_inputs(X)
        return _in_batches(self._graph, raw)


class TrunkRegressor(Regressor, TrunkEstimator):
    def predict_dist(self, X: Any) -> Forecast:
        """The members' mixture. It has no sources, and its intervals are Gaussian."""
        members, (centre, scale) = self._outputs(X)["members"].astype(float), self._head.target
        means, noises = self._graph.get_layer("pool").calibrated(members)
        return Forecast.from_members(centre + scale * means, abs(scale) * noises)

    _quick_forecast = predict_dist

    def _pool(
        self, network: keras.Model, inputs: Tensor, head: Any, fresh: _Fresh
    ) -> dict[str, Tensor]:
        """The served outputs and the raw `members`, calibrated on `fresh`."""
        members, _ = network(inputs)
        pool = head.trunk_pool(fresh.outputs, fresh.targets, fresh.weights, fresh.settings)
        return pool(members) | {"members": members}


class TrunkClassifier(Classifier, TrunkEstimator):
    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes): the members' mean probabilities, at the fitted `temperature_`."""
        return mean_probabilities(self.member_logits(X), self.temperature_)

    def member_logits(self, X: Any, return_ood_score: bool = False) -> Any:
        """(rows, members, classes), before any temperature; and `ood_score` from the same pass."""
        outputs = self._outputs(X)
        return (
            (outputs["members"], outputs["ood_score"]) if return_ood_score else outputs["members"]
        )

    def ood_score(self, X: Any) -> np.ndarray:
        """How unlike the training rows each row is: zero or more, and higher when stranger."""
        return self._outputs(X)["ood_score"]

    @property
    def temperature_(self) -> float:
        """What divides the logits; fitted to the held-out rows."""
        check_is_fitted(self)
        return self._graph.get_layer("pool").temperature

    def _pool(
        self, network: keras.Model, inputs: Tensor, head: Any, fresh: _Fresh
    ) -> dict[str, Tensor]:
        learnt = np.flatnonzero(fresh.data.weights)
        known = fresh.data.inputs[learnt[:: 1 + len(learnt) // _MOST_DISTANCE_ROWS]]
        distances = fit_distances(known, _in_batches(network, known)[1])
        weights = (
            fresh.weights * fresh.data.held_out.any()
        )  # training rows would call for overconfidence
        pool = PoolClasses(fit_temperature(fresh.outputs, fresh.targets, weights), name="pool")

        def scores(inputs: Tensor, features: Tensor, pooled: dict[str, Tensor]) -> list[Tensor]:
            return [distances[0](inputs), distances[1](features), pooled.pop("information")]

        strangeness = Strangeness(name="strangeness")
        strangeness.learn(scores(fresh.inputs, fresh.features, pool(fresh.outputs)))
        members, trunk = network(inputs)
        outputs = pool(members)
        ood_score = strangeness(scores(inputs, trunk, outputs))
        return outputs | {"ood_score": ood_score, "members": members}


def _fit_standardiser(inputs: TrunkInputs, raw: np.ndarray) -> keras.Layer:
    """A table is scaled by column. Images have one mean and spread for all pixels."""
    if inputs.table:
        return fit_encoder(inputs.table.sources[0], raw, kind=TableEncoder, name="standardise")[0]
    some = raw[:: 1 + len(raw) // _MOST_MEASURED]
    centre, spread = float(some.mean(dtype=float)), float(some.std(dtype=float)) or 1.0
    return keras.layers.Rescaling(1 / spread, -centre / spread, name="standardise")


def _in_batches(model: keras.Layer, rows: np.ndarray) -> Any:
    return in_chunks(lambda tensors: model(*tensors), [rows], _UNITS_A_ROW)
