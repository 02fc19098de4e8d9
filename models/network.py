"""A trained network: Keras's description of its layers, and their weights.

NumPy runs it with the functions in `forward.py`. One that has other layers, such as a user's own,
stays a Keras model. Either takes arrays or tensors, and answers in kind.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from models.arrays import ACTIVATIONS, Arrays, Tensor, as_float, in_chunks, is_keras
from models.backend import float32, register_layers
from models.forward import FORWARD

Config = dict[str, Any]

_UNITS = 1024  # roughly what a network holds at once for a row


class Network:
    """`weights` are named `<layer>/<position>`, after those of any models around the layer."""

    def __init__(self, config: Config, weights: Arrays) -> None:
        self.config, self.weights = config, weights
        self._run = _interpreter(config, weights, "")

    @staticmethod
    def of(model: Any) -> "Network":
        """What a Keras model computes now."""
        import keras

        try:
            config = json.loads(json.dumps(keras.saving.serialize_keras_object(model)))
        except (NotImplementedError, TypeError):  # a user's layer with no plain config
            return KerasNetwork(model)
        if not runs_on_numpy(config):
            return KerasNetwork(model)
        weights = {
            f"{path}/{position}": values
            for path, layer in _layers(model)
            for position, values in enumerate(layer.get_weights())
        }
        return Network(config, weights)

    def __call__(self, inputs: Any) -> Any:
        """`inputs` is one array or tensor, or a dict of them by name."""
        if is_keras(_flattened(inputs)[0]):
            return self.keras(inputs)
        return self._run(_mapped(as_float, inputs))

    def in_chunks(self, inputs: Any) -> Any:
        """The same for arrays of any number of rows."""
        if not isinstance(inputs, Mapping):
            return in_chunks(lambda parts: self(*parts), [inputs], _UNITS)
        return in_chunks(
            lambda parts: self(dict(zip(inputs, parts, strict=True))), [*inputs.values()], _UNITS
        )

    def gradient(self, function: Callable[[list[Tensor]], Tensor], at: list[np.ndarray]) -> Any:
        """That of a number which `function` computes, through this network, from the arrays."""
        from autograd import grad, numpy
        from autograd.core import vspace
        from autograd.extend import defvjp
        from autograd.numpy.numpy_vjps import untake

        def take_vjp(_: Any, x: np.ndarray, places: np.ndarray, axis: int) -> Any:
            index = (slice(None),) * (axis % x.ndim) + (places,)
            return lambda slope: untake(slope, index, vspace(x))

        defvjp(numpy.take, take_vjp)  # which autograd lacks
        return grad(lambda traced: function(list(traced)))(at)

    @cached_property
    def keras(self) -> Any:
        """The Keras model, built when it is first asked for."""
        register_layers()
        import keras

        with float32():  # Keras takes apart the config that it is given
            model = keras.saving.deserialize_keras_object(deepcopy(self.config), safe_mode=True)
        for path, layer in _layers(model):
            layer.set_weights(_weights_of(path, self.weights))
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.config, self.weights)


class KerasNetwork(Network):
    """A network that only Keras can run."""

    def __init__(self, model: Any) -> None:
        self.keras = model
        self.weights = {str(position): w for position, w in enumerate(model.get_weights())}

    @float32()
    def _run(self, inputs: Any) -> Any:
        # TensorFlow keeps megabytes for each batch size that it meets, so they are powers of two.
        rows = len(_flattened(inputs)[0])
        spare = max(16, 2 ** (rows - 1).bit_length()) - rows

        def padded(x: np.ndarray) -> np.ndarray:
            return np.concatenate([x, np.zeros((spare, *x.shape[1:]))], dtype="float32")

        return _mapped(lambda x: np.asarray(x, float)[:rows], self.keras(_mapped(padded, inputs)))

    @float32()
    def gradient(self, function: Callable[[list[Tensor]], Tensor], at: list[np.ndarray]) -> Any:
        import tensorflow as tf

        points = [tf.constant(point, tf.float32) for point in at]
        with tf.GradientTape() as tape:
            tape.watch(points)
            value = function(points)
        return _mapped(np.asarray, tape.gradient(value, points, unconnected_gradients="zero"))

    def __reduce__(self) -> tuple[Any, ...]:
        return KerasNetwork, (self.keras,)


def runs_on_numpy(entry: Config) -> bool:
    """Whether `forward.py` has every layer of this part of a Keras config, as it is set."""
    config = entry["config"]
    if len(entry.get("inbound_nodes", ())) > 1 or config.get("lora_rank"):
        return False
    if entry["class_name"] == "Functional":
        return all(map(runs_on_numpy, config["layers"]))
    return entry["class_name"] == "InputLayer" or (
        _kind(entry) in FORWARD
        and config.get("activation") in list(ACTIVATIONS)
        and config.get("data_format") != "channels_first"
        and (config.get("groups", 1), config.get("dilation_rate", [1, 1])) == (1, [1, 1])
    )


def _kind(entry: Config) -> str:
    name = entry.get("registered_name") or ""
    return name if ">" in name else f"{entry.get('module')}.{entry['class_name']}"


def _interpreter(model: Config, weights: Arrays, path: str) -> Callable[[Any], Any]:
    """A function that takes and gives what this functional Keras model does."""
    config, steps = model["config"], []
    for entry in config["layers"]:
        name = entry["name"]
        if entry["class_name"] == "Functional":
            function = _interpreter(entry, weights, f"{path}{name}/")
        elif entry["class_name"] != "InputLayer":
            forward, names = FORWARD[_kind(entry)]
            own = dict(zip(names, map(as_float, _weights_of(path + name, weights)), strict=False))
            function = partial(forward, SimpleNamespace(**entry["config"] | own))
        else:
            continue
        steps.append((name, function, _getter(entry["inbound_nodes"][0]["args"])))
    inputs, outputs = config["input_layers"], _getter(config["output_layers"])

    def run(given: Any) -> Any:
        if isinstance(inputs, dict):
            values = {layer: [given[key]] for key, (layer, *_) in inputs.items()}
        else:
            values = {_flattened(inputs)[0]: [given]}
        for name, function, arguments in steps:
            found = function(*arguments(values))
            values[name] = [found] if isinstance(found, np.ndarray) else _flattened(found)
        return outputs(values)

    return run


def _getter(wanted: Any) -> Callable[[dict[str, list[Tensor]]], Any]:
    """What picks these tensors, in their lists and dicts, from each layer's outputs."""
    match wanted:
        case {"config": {"keras_history": [layer, _, place]}} | [str(layer), int(), int(place)]:
            return lambda values: values[layer][place]
        case list():
            getters = [_getter(part) for part in wanted]
            return lambda values: [get(values) for get in getters]
        case dict():
            named = {key: _getter(part) for key, part in wanted.items()}
            return lambda values: {key: get(values) for key, get in named.items()}
    return lambda values: wanted


def _weights_of(path: str, weights: Arrays) -> list[np.ndarray]:
    found: list[np.ndarray] = []
    while (name := f"{path}/{len(found)}") in weights:
        found.append(weights[name])
    return found


def _layers(model: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    for layer in model.layers:
        if hasattr(layer, "layers"):
            yield from _layers(layer, f"{path}{layer.name}/")
        else:
            yield path + layer.name, layer


def _flattened(nested: Any) -> list[Any]:
    if isinstance(nested, dict):
        nested = [nested[key] for key in sorted(nested)]
    if isinstance(nested, list | tuple):
        return [leaf for part in nested for leaf in _flattened(part)]
    return [nested]


def _mapped(function: Callable[[Any], Any], values: Any) -> Any:
    if isinstance(values, dict):
        return {name: function(part) for name, part in values.items()}
    return [function(part) for part in values] if isinstance(values, list) else function(values)
