"""Brings every kind of model that can be exported to one form."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from configs.errors import InputError
from models.arrays import Arrays, Tensor, as_float
from models.forecast.conformal import LEVEL, gaussian_quantile
from models.formulas import pool_logits
from models.heads.classes.outputs import ClassHead
from models.heads.numbers.head import Numbers
from models.heads.numbers.outputs import GaussianHead, MeanAndNoise
from models.heads.numbers.pooling import Pooling, in_target_units, pool_gaussians
from models.heads.numbers.target import TargetScale
from models.layers import RowsFirst, as_keras_model
from models.missing import presence
from models.network import KerasNetwork
from models.networks.source_layers import FillMissing


@dataclass(frozen=True)
class Served:
    name: str
    model: keras.Model  # raw inputs to the file's outputs
    details: dict[str, Any]  # for model.json; "inputs" has an entry for each input that needs one
    invent: Callable[[int], Arrays]  # this many made-up rows of a usual size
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
    return Served(
        type(model).__name__,
        serving,
        details,
        model.typical_inputs,
        takes_gaps=all("columns" in part for part in details["inputs"].values()),
        scale=getattr(model, "target_scale_", 1.0),
    )


def _network(network: keras.Model) -> Served:
    """A model from one of the builders, in the units that its owner trained it in."""
    kinds = {type(layer) for layer in network.layers}
    details: dict[str, Any] = {"inputs": {}}
    if kinds & {GaussianHead, ClassHead} and isinstance(network.input, Mapping):
        shapes = _source_shapes(network)
        details["sources"] = list(shapes)
    elif RowsFirst in kinds:
        shapes = {"inputs": network.input.shape[1:]}
    else:
        raise InputError(
            f"The Keras model {network.name!r} is not from build_deep_split or build_den, so its "
            "outputs are unknown. Export the builder's own model."
        )

    run = KerasNetwork(network)
    pool = _of_numbers if kinds & {GaussianHead, MeanAndNoise} else _of_logits

    def forward(inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        sources = [inputs[name] for name in details.get("sources", ())]
        return pool(run(dict(inputs) if sources else inputs["inputs"]), sources)

    def invent(rows: int) -> Arrays:
        rng = np.random.default_rng(0)
        return {name: rng.standard_normal((rows, *shapes[name]), np.float32) for name in shapes}

    serving = as_keras_model(forward, shapes, network)
    return Served(network.name, serving, details, invent, takes_gaps="sources" in details)


def _source_shapes(network: keras.Model) -> dict[str, tuple[int, ...]]:
    # A model that was saved and loaded may list its inputs in another order than its sigmas.
    (fill,) = (layer for layer in network.layers if isinstance(layer, FillMissing))
    names = {id(tensor): name for name, tensor in network.input.items()}
    return {names[id(tensor)]: tensor.shape[1:] for tensor in keras.tree.flatten(fill.input)}


def _of_numbers(outputs: Tensor, sources: list[Tensor]) -> dict[str, Tensor]:
    """Nothing is calibrated, so the interval is the Gaussian one."""
    count, quantile = len(sources), gaussian_quantile(LEVEL)
    if not sources:
        answers = pool_gaussians(outputs[..., 0], outputs[..., 1])
        return in_target_units(answers | {"quantile": quantile}, TargetScale())
    unchanged = [1.0] * (count + 1) + [0.0] * (count + 2) + [quantile]
    head = Numbers(pooling=Pooling(np.array([unchanged] * (count + 2), "float32")))
    present = as_float(presence(sources))
    return head.serve(head.pool(outputs, present), present, (-np.inf, np.inf))


def _of_logits(logits: Tensor, sources: list[Tensor]) -> dict[str, Tensor]:
    """Nothing is calibrated, and `ood_score` is mutual information."""
    outputs = pool_logits(logits[:, :, 0] if sources else logits)
    outputs["ood_score"] = outputs.pop("information")
    return outputs
