"""Estimators of one input, a table or images, whose members share or each repeat a trunk."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from sklearn.utils.validation import check_is_fitted

from configs.den import DenSettings
from models.arrays import Arrays, Tensor, as_float, in_chunks, prefixed, section
from models.backend import is_keras_model
from models.divergent.inputs import NAME, TrunkInputs
from models.divergent.ood import fit_ood, ood_score
from models.encoding import Encoder, fit_encoder
from models.estimator import Classifier, Estimator, Method, Regressor, Report, refuse_if_diverged
from models.folds import Seeds
from models.forecast.conformal import LEVEL, gaussian_quantile
from models.forecast.numbers import Forecast
from models.formulas import MIN_SIGMA, mean_probabilities, pool_logits
from models.heads.base import Head
from models.heads.numbers.pooling import in_target_units, pool_gaussians
from models.inputs.rows import TrainingRows
from models.network import KerasNetwork, Network
from models.sizing import sized_trunk
from models.storage import Saved
from models.trainer.plan import Schedule, TrainingSet

_FEWEST_TO_SPLIT = 30
_MOST_HELD_OUT = _MOST_MEASURED = 5000
_MOST_DISTANCE_ROWS = 10_000
_UNITS_A_ROW = 1024  # roughly what a network holds at once
_PRIOR_ROWS = 10  # the weight of a network's own noise against that of the held-out errors
_LOG_TEMPERATURE_SPREAD = 0.3  # of a prior, without which a few easy rows would call for zero


@dataclass
class TrunkModel:
    """What a trunk estimator learnt."""

    encoder: Encoder | None  # of a table
    network: Network
    fitted: Arrays  # the `pixels`' scale and offset, and what calibrates the members

    def standardise(self, raw: Tensor) -> Tensor:
        if self.encoder:
            return self.encoder.expand(raw)
        scale, offset = self.fitted["pixels"].tolist()
        return as_float(raw) * scale + offset


class TrunkMethod(Method):
    """How members are made of `build_divergent` networks. A method overrides the steps it needs."""

    family = "trunk"
    separate = False  # a network for each member, with its own batches, warps and best epoch

    def build(self, n_members: int, **design: Any) -> Any:
        from models.divergent.trunk import build_divergent

        return build_divergent(n_members=1 if self.separate else n_members, **design)

    def rows(self, data: TrainingSet, seeds: Seeds) -> TrainingSet:
        """What one network learns from."""
        return data

    def finish(self, network: Any, n_members: int, seeds: Seeds) -> Any:
        """A trained network as it will predict."""
        return network

    def train(
        self,
        data: TrainingSet,
        head: Head,
        settings: DenSettings,
        n_members: int,
        trunk: Any,
        seeds: Seeds,
    ) -> tuple[Any, pd.DataFrame]:
        """All members as one model (see `join_members`), and their history."""
        from models.divergent.trunk import copied, join_members
        from models.trainer.loop import train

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
        trunk: Any = "dense",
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
    def input_shape_(self) -> tuple[int, ...]:
        check_is_fitted(self)
        return self._inputs.shape

    @property
    def input_shapes_(self) -> dict[str, tuple[int, ...]]:
        return {NAME: self.input_shape_}

    def description_for_export(self) -> dict[str, Any]:
        """What a user of the exported file must know."""
        described: dict[str, Any] = {"shape": list(self.input_shape_)}
        if table := self._inputs.table:
            described["columns"] = [column.model_dump(mode="json") for column in table.columns]
        elif self._inputs.white:
            described["pixel_range"] = [0, self._inputs.white]
        return {"inputs": {NAME: described}} | self._head.describe()

    def typical_inputs(self, rows: int, seed: int = 0) -> Arrays:
        """Invented raw rows with the training rows' mean and spread."""
        rng, white = np.random.default_rng(seed), self._inputs.white
        if encoder := self._model.encoder:
            return {NAME: encoder.invent(rows, rng)}
        scale, offset = self._model.fitted["pixels"].tolist()
        pixels = (rng.standard_normal((rows, *self.input_shape_), np.float32) - offset) / scale
        return {NAME: np.clip(pixels, 0, white) if white else pixels}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _learn_inputs(self, X: Any, y: pd.Series, **rows: Any) -> tuple[TrunkInputs, Arrays]:
        return TrunkInputs.learn(X)

    def _fit(
        self, inputs: TrunkInputs, head: Head, rows: TrainingRows, seed: int, report: Report
    ) -> np.ndarray:
        from models.divergent.trunk import settings_for

        targets, count, seeds = head.encode(rows.y), len(rows.y), Seeds(seed)
        settings = settings_for(
            inputs.shape, head.n_classes, self.trunk, self.preset, self.settings
        )
        share = min(settings.training.holdout, _MOST_HELD_OUT / count) * (count >= _FEWEST_TO_SPLIT)
        trains, holds = rows.hold_out(targets, 1, share, True, seeds())
        settings = sized_trunk(settings, int(trains.sum()), self.epochs)
        encoder, fitted, features = _standardised(inputs, rows.raw[NAME])
        weights = rows.weights[:, None]
        data = TrainingSet(features, targets, weights * trains, weights * holds, seed, report)
        trained, history = self.method.train(
            data, head, settings, int(self.n_members), self.trunk, seeds
        )
        network = KerasNetwork(trained) if is_keras_model(self.trunk) else Network.of(trained)

        learnt, held = np.flatnonzero(trains), np.flatnonzero(holds)
        fresh = held if len(held) else learnt[:: 1 + len(learnt) // _MOST_HELD_OUT]
        weights = rows.weights[fresh] / rows.weights[fresh].mean()
        outputs = network.in_chunks(features[fresh])
        refuse_if_diverged(head, outputs[0], targets[fresh])
        fitted |= self._calibration(network, data, settings, fresh, weights, *outputs)
        self._model = TrunkModel(encoder, network, fitted)
        self.settings_, self.history_ = settings, history
        return held

    def _store(self, saved: Saved) -> None:
        encoder, fitted = self._model.encoder, self._model.fitted
        saved.description["inputs"] = self._inputs.model_dump(mode="json")
        saved.arrays.update(prefixed("encoder.0", encoder.arrays() if encoder else {}))
        saved.arrays.update(prefixed("trunk", fitted))
        if is_keras_model(self.trunk):
            saved.description["parameters"]["trunk"] = None
            saved.networks["trunk"] = KerasNetwork(self.trunk)

    def _rebuild(self, saved: Saved, head: Head, own: Any) -> TrunkInputs:
        encoder, fitted = section("encoder.0", saved.arrays), section("trunk", saved.arrays)
        self._model = TrunkModel(
            Encoder(**encoder) if encoder else None, saved.networks["network"], fitted
        )
        if "trunk" in saved.networks:
            self.trunk = saved.networks["trunk"].keras
        return TrunkInputs.model_validate(saved.description["inputs"])

    def _in_chunks(self, function: Callable[[Tensor], Any], X: Any) -> Any:
        """`function` of X's standardised rows."""
        raw, model = self.raw_inputs(X)[NAME], self._model
        return in_chunks(lambda parts: function(model.standardise(*parts)), [raw], _UNITS_A_ROW)


class TrunkRegressor(Regressor, TrunkEstimator):
    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean for each row; with `return_std`, also its total standard deviation."""
        forecast = self.predict_dist(X)
        return (forecast.mean, forecast.sigma) if return_std else forecast.mean

    def predict_dist(self, X: Any) -> Forecast:
        """The members' mixture. It has no sources, and its intervals are Gaussian."""
        (means, noises), target = self._in_chunks(self._members, X), self._head.target
        return Forecast.from_members(
            target.centre + target.scale * means, abs(target.scale) * noises
        )

    def serve(self, raw: Mapping[str, Tensor]) -> dict[str, Tensor]:
        answers = pool_gaussians(*self._members(self._model.standardise(raw[NAME])))
        return in_target_units(answers | {"quantile": gaussian_quantile(LEVEL)}, self._head.target)

    def _members(self, inputs: Tensor) -> list[Tensor]:
        """Each member's mean and calibrated noise."""
        members, (factor, offset) = (
            self._model.network(inputs)[0],
            self._model.fitted["noise"].tolist(),
        )
        return [members[..., 0], members[..., 1] * factor + offset]

    def _calibration(
        self,
        network: Network,
        data: TrainingSet,
        settings: DenSettings,
        rows: np.ndarray,
        weights: np.ndarray,
        members: np.ndarray,
        features: np.ndarray,
    ) -> Arrays:
        """A factor and an offset that scale the noise to these rows' errors."""
        pooled = pool_gaussians(members[..., 0], members[..., 1])
        squares = (data.targets[rows] - pooled["mean"]) ** 2
        if settings.training.regression_loss == "mse":  # which trains no noise
            return {"noise": np.array([0, np.sqrt(weights @ squares / len(rows)) + MIN_SIGMA])}
        standardised = weights @ (squares / pooled["sigma"] ** 2)
        return {"noise": np.sqrt([(standardised + _PRIOR_ROWS) / (len(rows) + _PRIOR_ROWS), 0])}


class TrunkClassifier(Classifier, TrunkEstimator):
    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes): the members' mean probabilities, at the fitted `temperature_`."""
        return mean_probabilities(self.member_logits(X), self.temperature_)

    def member_logits(self, X: Any, return_ood_score: bool = False) -> Any:
        """(rows, members, classes), before any temperature; and `ood_score` from the same pass."""
        if not return_ood_score:
            return self._in_chunks(lambda inputs: self._model.network(inputs)[0], X)
        outputs = self._in_chunks(self._forward, X)
        return outputs["logits"], outputs["ood_score"]

    def ood_score(self, X: Any) -> np.ndarray:
        """How unlike the training rows each row is: zero or more, and higher when stranger."""
        return self._in_chunks(self._forward, X)["ood_score"]

    def serve(self, raw: Mapping[str, Tensor]) -> dict[str, Tensor]:
        outputs = self._forward(self._model.standardise(raw[NAME]))
        return {name: outputs[name] for name in ("probabilities", "entropy", "ood_score")}

    @property
    def temperature_(self) -> float:
        """What divides the logits; fitted to the held-out rows."""
        check_is_fitted(self)
        return float(self._model.fitted["temperature"])

    def _forward(self, inputs: Tensor) -> dict[str, Tensor]:
        logits, features = self._model.network(inputs)
        pooled = pool_logits(logits, self.temperature_)
        score = ood_score(
            section("ood", self._model.fitted), inputs, features, pooled["information"]
        )
        return pooled | {"logits": logits, "ood_score": score}

    def _calibration(
        self,
        network: Network,
        data: TrainingSet,
        settings: DenSettings,
        rows: np.ndarray,
        weights: np.ndarray,
        logits: np.ndarray,
        features: np.ndarray,
    ) -> Arrays:
        """The temperature, and what `ood_score` needs."""
        weights = weights * data.held_out.any()  # training rows would call for overconfidence
        temperature = _fit_temperature(logits, data.targets[rows], weights)
        learnt = np.flatnonzero(data.weights)
        known = data.inputs[learnt[:: 1 + len(learnt) // _MOST_DISTANCE_ROWS]]
        held_out = (
            as_float(data.inputs[rows]),
            features,
            pool_logits(logits, temperature)["information"],
        )
        ood = fit_ood((known, network.in_chunks(known)[1]), *held_out)
        return {"temperature": np.array(temperature)} | prefixed("ood", ood)


def _standardised(
    inputs: TrunkInputs, raw: np.ndarray
) -> tuple[Encoder | None, Arrays, np.ndarray]:
    """A table is scaled by column. Images have one mean and spread for all pixels."""
    if inputs.table:
        encoder, features = fit_encoder(inputs.table.sources[0], raw)
        return encoder, {}, features
    some = raw[:: 1 + len(raw) // _MOST_MEASURED]
    centre, spread = float(some.mean(dtype=float)), float(some.std(dtype=float)) or 1.0
    return None, {"pixels": np.array([1 / spread, -centre / spread])}, (raw - centre) / spread


def _fit_temperature(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """The one under which the members' mean probability of the labels is likeliest."""

    def cost(log_temperature: float) -> float:
        pooled = mean_probabilities(logits.astype(float), np.exp(log_temperature))
        given = np.log(pooled[np.arange(len(labels)), labels] + 1e-300)
        return (log_temperature / _LOG_TEMPERATURE_SPREAD) ** 2 / 2 - weights @ given

    return float(np.exp(minimize_scalar(cost, bounds=(-3, 3)).x))
