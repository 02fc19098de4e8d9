"""A Keras model to a TFLite flatbuffer of built-in ops, with one signature."""

import logging
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import keras
import tensorflow as tf
from ai_edge_litert.tools import flatbuffer_utils

from configs.errors import InputError
from models.backend import float32

_CONVERTING = threading.Lock()  # the converter keeps its errors in one global


@float32()
def to_flatbuffer(model: keras.Model, int8: bool = False) -> bytes:
    """With `int8`, large weights are stored in 8 bits and their products computed in integers."""
    shapes = {name: tuple(tensor.shape[1:]) for name, tensor in model.input.items()}
    weights = [(variable, variable.numpy()) for variable in model.variables]

    def serve(*inputs: Any) -> dict[str, Any]:
        # The converter does not freeze Keras 3 variables, and would leave them uninitialised.
        with keras.StatelessScope([(variable, tf.constant(w)) for variable, w in weights]):
            return model(dict(zip(shapes, inputs, strict=True)))

    # TensorFlow would mangle a name with a space or an accent, so `_name_tensors` sets them.
    specs = [tf.TensorSpec((1, *s), name=f"input_{i}") for i, s in enumerate(shapes.values())]
    function = tf.function(serve, autograph=False).get_concrete_function(*specs)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    converter.optimizations = [tf.lite.Optimize.DEFAULT] if int8 else []
    with _CONVERTING, _without_notices():
        try:
            content = converter.convert()
        except Exception as error:  # its ConverterError is not public
            if type(error).__name__ != "ConverterError":
                raise
            raise InputError(_refusal(error, model, function.graph)) from None
    return _name_tensors(content, list(shapes))


@contextmanager
def _without_notices() -> Iterator[None]:
    """The converter would announce its temporary folder."""

    def matters(record: logging.LogRecord) -> bool:
        return record.levelno > logging.INFO

    tf.get_logger().addFilter(matters)
    try:
        yield
    finally:
        tf.get_logger().removeFilter(matters)


def _name_tensors(content: bytes, inputs: Sequence[str]) -> bytes:
    """Names and orders inputs and outputs as the signature does, and drops all other names."""
    model = flatbuffer_utils.convert_bytearray_to_object(bytearray(content))
    (signature,) = model.signatureDefs
    graph = model.subgraphs[signature.subgraphIndex]
    for tensor in graph.tensors:
        tensor.name = b""
    signature.inputs.sort(key=lambda entry: int(entry.name.removeprefix(b"input_")))
    for entry, name in zip(signature.inputs, inputs, strict=True):
        entry.name = name.encode()
    for entry in (*signature.outputs, *signature.inputs):
        graph.tensors[entry.tensorIndex].name = entry.name
    graph.inputs = [entry.tensorIndex for entry in signature.inputs]
    graph.outputs = [entry.tensorIndex for entry in signature.outputs]
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def _refusal(error: Exception, model: keras.Model, graph: Any) -> str:
    """Traces the first op that TFLite lacks back to its layer, through the op's name scopes."""
    lacking = re.findall(r"'tf\.(\w+)' op", str(error))
    layers = {layer.name: layer for layer in _all_layers(model)}
    for op in graph.get_operations():
        if op.type in lacking:
            for scope in reversed(op.name.split("/")[:-1]):
                if layer := layers.get(scope) or layers.get(re.sub(r"_\d+$", "", scope)):
                    return (
                        f"Layer {layer.name!r} ({type(layer).__name__}) uses {op.type}, which is "
                        "not among TFLite's built-in ops. Replace that layer, and train again."
                    )
    cause = f"it lacks {lacking[0]}" if lacking else str(error).strip().partition("\n")[0][:200]
    return f"The model does not convert to TFLite's built-in ops ({cause}). Use simpler layers."


def _all_layers(model: keras.Model) -> Iterator[keras.Layer]:
    for layer in model.layers:
        yield layer
        if isinstance(layer, keras.Model):
            yield from _all_layers(layer)
