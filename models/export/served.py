"""Brings every kind of model that can be exported to one form."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from configs.errors import InputError
from features.sources import Source
from models.conformal import LEVEL, gaussian_reach
from models.export.conversion import input_shapes
from models.layers import RowsFirst
from models.regressors.summary import InTargetUnits, Summary
from models.split.layers import FillMissing, GaussianHead

Raw = dict[str, np.ndarray]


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
    serving = model.serving_
    return _split(model, serving) if hasattr(model, "schema_") else _divergent(model, serving)


def _split(model: Any, serving: keras.Model) -> Served:
    sources, intake = model.schema_.sources, serving.get_layer("intake")
    names = [source.name for source in sources]

    def invent(rows: int) -> Raw:
        rng = np.random.default_rng(0)
        return {name: e.invent(rows, rng) for name, e in zip(names, intake.encoders, strict=True)}

    details = {
        "sources": names,
        "inputs": {source.name: _columns(source) for source in sources},
        "target_origin": model.target_origin_,
        "false_alarm_rate": model.false_alarm_rate if intake.detectors else None,
        "set_aside": bool(model.set_aside),
    }
    return Served(type(model).__name__, serving, details, invent, True, model.target_scale_)


def _columns(source: Source) -> dict[str, Any]:
    return {"columns": [column.model_dump(mode="json") for column in source.columns]}


def _divergent(model: Any, serving: keras.Model) -> Served:
    details = model.description_for_export()
    described, scale = details.pop("inputs"), 1.0
    if "classes" not in details:
        details["target_origin"], scale = model.target_origin_, abs(model.target_scale_.scale)
    return Served(
        type(model).__name__,
        serving,
        details | {"inputs": {"inputs": described}},
        lambda rows: {"inputs": model.typical_inputs(rows)},
        takes_gaps="columns" in described,
        scale=scale,
    )


def _network(network: keras.Model) -> Served:
    """A model from one of the builders, in the units that its owner trained it in."""
    kinds = {type(layer) for layer in network.layers}
    details: dict[str, Any] = {"inputs": {}}
    if GaussianHead in kinds and isinstance(network.input, Mapping):
        serving = _serve_split_network(network)
        details["sources"] = list(serving.input)
    elif RowsFirst in kinds:
        from models.den.serving import serve_network

        serving = serve_network(network)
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
    count = len(inputs)
    summary = Summary(count, network.output.shape[1], name="summary")
    unchanged = [1.0] * (count + 1) + [0.0] * (count + 2) + [gaussian_reach(LEVEL)]
    summary.calibration.assign(np.tile(unchanged, (count + 2, 1)))
    present = fill.output[-1]
    outputs = InTargetUnits(0.0, 1.0, name="units")(summary(network.output, present), present)
    return keras.Model(inputs, outputs, name="serving")
