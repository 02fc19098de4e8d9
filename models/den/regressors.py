"""The divergent ensemble for numbers, and its three baselines."""

from typing import Any

import keras
import numpy as np
from sklearn.base import RegressorMixin

from models.den.base import DenEstimator, in_batches
from models.den.fitting import Examples
from models.den.serving import PoolNumbers
from models.forecast import Forecast
from models.layers import Tensor
from models.regressors.checks import checked_target
from models.regressors.target import TargetScale

_PRIOR_ROWS = 10  # the weight of the members' own noise against that of the held-out errors
_LEAST_NOISE = 1e-4


class _Regressor(RegressorMixin, DenEstimator):
    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Each row's mean and, with `return_std`, its total standard deviation."""
        forecast = self.predict_dist(X)
        return (forecast.mean, forecast.sigma) if return_std else forecast.mean

    def predict_dist(self, X: Any) -> Forecast:
        """The members' mixture. It has no sources, and its intervals are Gaussian."""
        means, noises = np.moveaxis(self._outputs(X)["members"].astype(float), -1, 0)
        pool = self._graph.get_layer("pool")
        return Forecast.from_members(
            self.target_scale_.centre + pool.scale * means,
            abs(pool.scale) * (pool.noise_factor * noises + pool.noise_offset),
        )

    @property
    def target_origin_(self) -> float:
        """What `serving_` leaves out of its estimates; 0 unless float32 would lose their detail."""
        return self.target_scale_.origin

    def _learn_targets(self, y: Any, rows: int) -> tuple[np.ndarray, int | None, dict[str, Any]]:
        y = checked_target(y, rows)
        scale = TargetScale.of(y)
        return scale.standardise(y).astype(np.float32), None, {"target_scale_": scale}

    def _pool(self, network: keras.Model, inputs: Tensor, examples: Examples) -> dict[str, Tensor]:
        rows = examples.calibrating
        outputs = in_batches(network, examples.features[rows])[0].astype(float)
        squared_errors = (examples.targets[rows] - outputs[..., 0].mean(axis=1)) ** 2
        weights = examples.weights[rows] / examples.weights[rows].mean()
        if self.settings_.training.regression_loss == "mse":  # which trains no noise
            factor, offset = 0.0, np.sqrt(weights @ squared_errors / len(rows)) + _LEAST_NOISE
        else:
            variance = np.mean(outputs[..., 1] ** 2, axis=1) + outputs[..., 0].var(axis=1)
            surprise = weights @ (squared_errors / variance)
            factor, offset = np.sqrt((surprise + _PRIOR_ROWS) / (len(rows) + _PRIOR_ROWS)), 0.0
        members, _ = network(inputs)
        centre, scale = self.target_scale_
        pool = PoolNumbers(
            centre - self.target_origin_, scale, float(factor), float(offset), name="pool"
        )
        return pool(members) | {"members": members}

    def _target_arrays(self) -> dict[str, np.ndarray]:
        return {"target_scale": np.array(self.target_scale_)}

    def _restore_targets(self, arrays: dict[str, np.ndarray]) -> None:
        self.target_scale_ = TargetScale(*arrays["target_scale"].tolist())


class DivergentRegressor(_Regressor):
    """A divergent ensemble: one trunk, run once, and branches that each give a mean and a noise."""

    _method = "den"


class SeparateEnsembleRegressor(_Regressor):
    """Separately trained networks, each shaped like the trunk and one branch."""

    _method = "deep_ensemble"


class MCDropoutRegressor(_Regressor):
    """One network trained with dropout; each member is one fixed draw of the masks."""

    _method = "mc_dropout"


class BootstrapRegressor(_Regressor):
    """Separately trained networks, each on its own resample of the rows."""

    _method = "bootstrap"


DEN_REGRESSORS: dict[str, type[_Regressor]] = {
    kind._method: kind
    for kind in (
        DivergentRegressor,
        SeparateEnsembleRegressor,
        MCDropoutRegressor,
        BootstrapRegressor,
    )
}
