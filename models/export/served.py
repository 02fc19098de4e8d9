"""Brings every kind of model that can be exported to one form."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from configs.errors import InputError
from models.export.check import Raw, by_name
from models.export.conversion import input_shapes
from models.forecast.conformal import LEVEL, gaussian_quantile
from models.heads.classes.outputs import ClassHead, PoolClasses
from models.heads.numbers.outputs import GaussianHead
from models.heads.numbers.pooling import InTargetUnits, PoolNumbers, Summary
from models.layers import RowsFirst
from models.networks.source_layers import FillMissing


@dataclass(frozen=True)
class Served:
    name: str
    model: keras.Model  # raw inputs to the file's outputs
    details: dict[str, Any]  # for model.json; "inputs" has an entry for each input that needs one
    invent: Callable[[int], Raw]  # this many made-up rows of a usual size
    takes_gaps: bool
    scale: float = 1.0  # the target's standard deviation


def served(model: Any) -> Served:
    if isinstance(model, keras.Model):
        return _network(model)
    if not hasattr(type(model), "serving_"):
        raise InputError(
            f"A {type(model).__name__} cannot be exported. Give one of deepsplit's estimators, or "
            "a Keras model from build_deep_split or build_den."
        )
    serving, details = model.serving_, model.description_for_export()
    if not isinstance(serving.input, Mapping):
        details["inputs"] = {"inputs": details["inputs"]}
    return Served(
        type(model).__name__,
        serving,
        details,
        lambda rows: by_name(model.typical_inputs(rows)),
        takes_gaps=all("columns" in part for part in details["inputs"].values()),
        scale=getattr(model, "target_scale_", 1.0),
    )


def _network(network: keras.Model) -> Served:
    """A model from one of the builders, in the units that its owner trained it in."""
    kinds = {type(layer) for layer in network.layers}
    details: dict[str, Any] = {"inputs": {}}
    if kinds & {GaussianHead, ClassHead} and isinstance(network.input, Mapping):
        serving = _serve_split_network(network)
        details["sources"] = list(serving.input)
    elif RowsFirst in kinds:
        serving = _serve_trunk(network)
    else:
        raise InputError(
            f"The Keras model {network.name!r} is not from build_deep_split or build_den, so its "
            "outputs are unknown. Export the builder's own model."
        )

    def invent(rows: int) -> Raw:
        rng, shapes = np.random.default_rng(0), input_shapes(serving)
        return {name: rng.standard_normal((rows, *shapes[name]), np.float32) for name in shapes}

    return Served(network.name, serving, details, invent, takes_gaps="sources" in details)


def _serve_split_network(network: keras.Model) -> keras.Model:
    """Nothing is calibrated, so the interval is the Gaussian one."""
    # A model that was saved and loaded may list its inputs in another order than its sigmas.
    (fill,) = (layer for layer in network.layers if isinstance(layer, FillMissing))
    by_tensor = {id(tensor): name for name, tensor in network.input.items()}
    inputs = {by_tensor[id(tensor)]: tensor for tensor in keras.tree.flatten(fill.input)}
    count, present = len(inputs), fill.output[-1]
    if len(network.output.shape) == 4:
        return keras.Model(inputs, _pool_logits(network.output[:, :, 0]), name="serving")
    summary = Summary(count, network.output.shape[1], name="summary")
    unchanged = [1.0] * (count + 1) + [0.0] * (count + 2) + [gaussian_quantile(LEVEL)]
    summary.calibration.assign(np.tile(unchanged, (count + 2, 1)))
    outputs = InTargetUnits(0.0, 1.0, name="units")(summary(network.output, present), present)
    return keras.Model(inputs, outputs, name="serving")


def _serve_trunk(network: keras.Model) -> keras.Model:
    inputs = keras.Input(network.input.shape[1:], name="inputs")
    is_number = any(layer.name == "mean_and_noise" for layer in network.layers)
    pool = PoolNumbers() if is_number else _pool_logits
    return keras.Model(inputs, pool(network(inputs)), name="serving")


def _pool_logits(logits: Any) -> dict[str, Any]:
    """Nothing is calibrated, and `ood_score` is mutual information."""
    outputs = PoolClasses()(logits)
    outputs["ood_score"] = ops.squeeze(outputs.pop("information"), -1)
    return outputs
