"""Formats 1 and 2 as format 3.

They kept all of a model in one `.keras` file: scaling, novelty, the network, the closed-form
members and calibration, each as a layer. That file is a ZIP of JSON and HDF5, read without Keras.
"""

import io
import json
import math
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from models.arrays import Arrays, prefixed
from models.network import Config, KerasNetwork, Network, runs_on_numpy
from models.registry import estimators
from models.storage.saved import Saved, fingerprint, load_keras

_RENAMED = {
    "Detail": "FineFeatures",
    "StackedDetail": "StackedFineFeatures",
    "HideSources": "SourceDropout",
}
_CLOSED_FORM = ("LinearPath", "RidgeScores")


def migrated(saved: Saved, files: Mapping[str, Path]) -> Saved:
    """`files` are the model's `.keras` files, by stem."""
    if "graph" in files:
        saved = _from_format_1_trunk(saved)
    with zipfile.ZipFile(files.get("graph") or files["ensemble"]) as archive:
        config, metadata = json.loads(archive.read("config.json")), archive.read("metadata.json")
        weights = h5py.File(io.BytesIO(archive.read("model.weights.h5")))
    with weights:
        layers = {layer.name: layer for layer in _Layer(config, weights).layers()}
        (network,) = (layer for layer in layers.values() if layer.kind == "Functional")
        if "intake" in layers:
            _from_sources(saved, layers, network)
        else:
            _from_trunk(saved, layers)
        saved.networks["network"] = _network(network, metadata, "trunk" in files)
    if "trunk" in files:
        saved.networks["trunk"] = KerasNetwork(load_keras(files["trunk"]))
    return saved


class _Layer:
    """A layer's entry in its model's config, and its group among the weights."""

    def __init__(self, entry: Config, group: Any) -> None:
        self.entry, self.group = entry, group
        self.kind, self.config, self.name = (
            entry["class_name"],
            entry["config"],
            entry["config"]["name"],
        )

    def layers(self) -> Iterator["_Layer"]:
        groups = {group["vars"].attrs["name"]: group for group in self.group["layers"].values()}
        return (_Layer(entry, groups.get(entry["name"])) for entry in self.config["layers"])

    @property
    def weights(self) -> list[np.ndarray]:
        return [] if self.group is None else _variables(self.group.get("norm", self.group))


def _variables(group: Any) -> list[np.ndarray]:
    return [np.asarray(group["vars"][str(position)]) for position in range(len(group["vars"]))]


def _from_format_1_trunk(saved: Saved) -> Saved:
    """Format 1 laid out a trunk's files in a way of their own."""
    estimator, description, _, arrays = saved
    history = arrays.pop("history")
    arrays |= {f"history.{name}": history[name] for name in history.dtype.names or ()}
    if is_regressor := "target_scale" in arrays:
        centre, scale = arrays["target_scale"].tolist()
        description |= {"target": {"centre": centre, "scale": scale}, "tails": 0.0}
    if estimator not in estimators():  # a user's subclass; every trunk predicts alike
        estimator = "DivergentRegressor" if is_regressor else "DivergentClassifier"
    return saved._replace(estimator=estimator)


def _from_trunk(saved: Saved, layers: Mapping[str, _Layer]) -> None:
    _, description, _, arrays = saved
    first, pool = layers["standardise"], layers["pool"].config
    if first.kind == "Rescaling":
        arrays["trunk.pixels"] = np.array([first.config["scale"], first.config["offset"]])
    else:
        arrays |= prefixed("encoder.0", _encoder(first.config, first.weights))
    if "temperature" not in pool:
        arrays["trunk.noise"] = np.array([pool["noise_factor"], pool["noise_offset"]])
        arrays["calibration"] = np.zeros((0, 0), "float32")
        description |= {"skew": 0.0, "pooling": {}}
        return
    arrays["trunk.temperature"] = np.array(pool["temperature"])
    parts = {
        "ood": "strangeness",
        "ood.inputs": "input_distance",
        "ood.features": "feature_distance",
    }
    for prefix, name in parts.items():
        named = dict(zip(("centre", "inverse_scale", "axes"), layers[name].weights, strict=False))
        arrays |= prefixed(f"trunk.{prefix}", named)


def _from_sources(saved: Saved, layers: Mapping[str, _Layer], network: _Layer) -> None:
    _, description, _, arrays = saved
    intake, summary = layers["intake"], layers["summary"]
    for i, config in enumerate(intake.config["encoders"]):
        weights = _variables(intake.group["encoders"][_numbered("source_encoder", i)])
        arrays |= prefixed(f"encoder.{i}", _encoder(config, weights))
    for i, config in enumerate(detectors := intake.config["detectors"]):
        (packed,) = _variables(intake.group["detectors"][_numbered("detector", i)])
        columns = {kind: np.array(places, int) for kind, places in config["columns"].items()}
        arrays |= prefixed(f"novelty.{i}.columns", columns)
        arrays |= prefixed(f"novelty.{i}.statistics", _unpacked(packed, config["shapes"]))
    if detectors:
        arrays["novelty.trusted"] = np.zeros(len(detectors), bool)
        ranks = _unpacked(intake.weights[0], _rank_shapes(len(detectors)))
        arrays |= prefixed("novelty.ranks", ranks) | {
            "novelty.alarm": np.array(intake.config["alarm"])
        }

    inner = list(network.layers())
    closed_form = next((layer for layer in inner if layer.kind in _CLOSED_FORM), None)
    if summary.kind == "Summary":
        names = ("per_source", "sample_variance", "floor")
        description["pooling"] = {name: summary.config[name] for name in names}
        description.setdefault("skew", 0.0)
        arrays["calibration"] = summary.weights[0]
        widths = [layer.config["batch_shape"][-1] for layer in _inputs(inner)]
        stack = from_linear_path(closed_form.weights, widths) if closed_form else {}
    else:
        fusion = _unpacked(summary.weights[0], _fusion_shapes(summary.config))
        mixes, n_classes = fusion.pop("mixes"), summary.config["n_classes"]
        stack = {"network": np.repeat(mixes[0], n_classes)}
        if closed_form:
            stack |= from_ridge_scores(closed_form.weights, closed_form.config, mixes[1])
        arrays |= prefixed("fusion", fusion)
    arrays |= prefixed("stack", stack)

    weights = []
    network.group.visititems(
        lambda _, item: weights.append(np.asarray(item)) if isinstance(item, h5py.Dataset) else None
    )
    sources = description["schema"]["sources"]
    names_by_source = {
        source["name"]: [column["name"] for column in source["columns"]] for source in sources
    }
    description |= {"stack_weights": {}, "site_correction": {}}
    description["fingerprint"] = fingerprint(names_by_source, weights)
    if closed_form:  # it stood last in the network, and took the network's own output first
        network.config["layers"].remove(closed_form.entry)
        before = closed_form.entry["inbound_nodes"][0]["args"][0][0]["config"]["keras_history"]
        network.config["output_layers"] = _as_output(before, network)


def _as_output(history: list[Any], network: _Layer) -> list[Any]:
    """Keras counts the calls of a nested model from 1 among outputs, and from 0 among arguments."""
    name, call, place = history
    is_model = any(layer.name == name and layer.kind == "Functional" for layer in network.layers())
    return [name, call + is_model, place]


def _inputs(layers: Sequence[_Layer]) -> list[_Layer]:
    found = {layer.name: layer for layer in layers if layer.kind == "InputLayer"}
    return [found[f"source_{position}"] for position in range(len(found))]


def _network(model: _Layer, metadata: bytes, has_own_trunk: bool) -> Network:
    config = json.loads(json.dumps(model.entry), object_hook=_by_current_names)
    if runs_on_numpy(config) and not has_own_trunk:
        return Network(config, dict(_weights(model, "")))
    weights = io.BytesIO()
    with h5py.File(weights, "w") as copy:
        for name in model.group:
            model.group.copy(name, copy)
    with tempfile.TemporaryDirectory() as folder:
        with zipfile.ZipFile(file := Path(folder) / "network.keras", "w") as archive:
            archive.writestr("config.json", json.dumps(model.entry))
            archive.writestr("metadata.json", metadata)
            archive.writestr("model.weights.h5", weights.getvalue())
        return KerasNetwork(load_keras(file))


def _by_current_names(part: Config) -> Config:
    if new := _RENAMED.get(part.get("class_name", "")):
        config = {"bins" if key == "ramps" else key: value for key, value in part["config"].items()}
        return part | {"class_name": new, "registered_name": f"deepsplit>{new}", "config": config}
    return part


def _weights(model: _Layer, path: str) -> Iterator[tuple[str, np.ndarray]]:
    for layer in model.layers():
        if layer.kind == "Functional":
            yield from _weights(layer, f"{path}{layer.name}/")
        else:
            yield from ((f"{path}{layer.name}/{i}", w) for i, w in enumerate(layer.weights))


def _numbered(name: str, position: int) -> str:
    return f"{name}_{position}" if position else name


def _encoder(config: Config, weights: Sequence[np.ndarray]) -> Arrays:
    return dict(zip(("centre", "inverse_scale", "axes", "offset"), weights, strict=False)) | {
        "shape": np.array(config["shape"]),
        "categories": np.array(config["categories"], "int32").reshape(-1, 2),
        "cycles": np.array(config["cycles"], float).reshape(-1, 2),
        "gaps": np.array(config["gaps"], "int32"),
    }


def _unpacked(packed: np.ndarray, shapes: Mapping[str, Sequence[int]]) -> Arrays:
    """Small statistics lay end to end in one weight, in the order of their names."""
    names = sorted(shapes)
    parts = np.split(packed, np.cumsum([math.prod(shapes[name]) for name in names])[:-1])
    return {name: part.reshape(shapes[name]) for name, part in zip(names, parts, strict=True)}


def _rank_shapes(count: int) -> dict[str, Any]:
    by_knot = dict.fromkeys(("knots", "inverse_widths", "drops"), (count, 32))
    return by_knot | dict.fromkeys(("largest", "least_share"), (count,))


def _fusion_shapes(config: Config) -> dict[str, Any]:
    shapes = _rank_shapes(1) | dict.fromkeys(("log_prior", "offsets"), (config["n_classes"],))
    shapes |= dict.fromkeys(("sharpness", "threshold"), (config["n_sources"] + 2, 1))
    terms = (config["n_terms"], 1)
    return shapes | {"weights": terms, "mixes": (config["n_kinds"], *terms)}


def from_linear_path(weights: Sequence[np.ndarray], widths: Sequence[int]) -> Arrays:
    coefficients, intercepts, low, high, importance, share = weights
    stack = {
        "network": np.reshape(1 - share, 1),
        "intercepts": np.zeros((len(widths), len(intercepts)), "float32"),
        "offset": share * intercepts[:, None],
        "importance": importance,
    }
    for name, values in {"slopes": share * coefficients, "low": low, "high": high}.items():
        for i, part in enumerate(np.split(values, np.cumsum(widths)[:-1])):
            stack[f"{name}_{i}"] = part
    return stack


def from_ridge_scores(weights: Sequence[np.ndarray], config: Config, mixes: np.ndarray) -> Arrays:
    """`mixes`, (terms, 1), weighs the joint scores and then each source's own."""
    n_centres, n_classes = config["n_centres"], config["n_classes"]
    sources, terms = len(n_centres), len(mixes)
    centres, slopes, intercepts = weights[:sources], weights[sources:-1], weights[-1]
    members = intercepts.shape[1] // (2 * n_classes)

    def weighed(values: np.ndarray, i: int) -> np.ndarray:
        mix = mixes[[0, 1 + i] if terms > 1 else [0]]
        parts = values.reshape(-1, members, 2, n_classes)[:, :, : len(mix)] * mix
        return parts.reshape(*values.shape[:-1], -1)

    stack = {
        "intercepts": np.array([weighed(intercepts[i], i) for i in range(sources)]),
        "offset": np.zeros((members, n_classes), "float32"),
        "importance": np.zeros((sources, members), "float32"),
    }
    for i in range(sources):
        limit = np.full(centres[i].shape[1], 6, "float32")
        stack |= {f"slopes_{i}": weighed(slopes[i], i), f"low_{i}": -limit, f"high_{i}": limit}
        if n_centres[i]:
            stack[f"centres_{i}"] = centres[i]
    return stack
