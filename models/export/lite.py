"""Runs a TFLite file as a device would: with LiteRT, on one thread, a row at a time."""

import math
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

_OPS = schema.BuiltinOperator


class LiteModel:
    """An exported model, from its bytes or its path."""

    def __init__(self, model: bytes | str | os.PathLike[str]) -> None:
        self.content = model if isinstance(model, bytes) else Path(model).read_bytes()
        self._interpreter = Interpreter(model_content=self.content, num_threads=1)
        self._interpreter.allocate_tensors()
        inputs, outputs = (
            self._interpreter.get_input_details(),
            self._interpreter.get_output_details(),
        )
        self.input_shapes = {tensor["name"]: tuple(tensor["shape"][1:]) for tensor in inputs}
        self._inputs = {tensor["name"]: tensor["index"] for tensor in inputs}
        self._outputs = {tensor["name"]: tensor["index"] for tensor in outputs}

    @property
    def size(self) -> int:
        return len(self.content)

    @property
    def multiply_adds(self) -> int:
        """Those of the matrix products and convolutions, for one row."""
        model = schema.Model.GetRootAs(self.content)
        graph, total = model.Subgraphs(0), 0
        for op in map(graph.Operators, range(graph.OperatorsLength())):
            code = model.OperatorCodes(op.OpcodeIndex()).BuiltinCode()
            if code in (_OPS.FULLY_CONNECTED, _OPS.CONV_2D, _OPS.DEPTHWISE_CONV_2D):
                weights = graph.Tensors(op.Inputs(1)).ShapeAsNumpy()
                depth = math.prod(weights[1:-1] if code == _OPS.DEPTHWISE_CONV_2D else weights[1:])
            elif code == _OPS.BATCH_MATMUL:
                right = graph.Tensors(op.Inputs(1)).ShapeAsNumpy()
                depth = right[-2] * right[-1] // graph.Tensors(op.Outputs(0)).ShapeAsNumpy()[-1]
            else:
                continue
            total += int(depth) * math.prod(graph.Tensors(op.Outputs(0)).ShapeAsNumpy().tolist())
        return total

    def predict(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The outputs for raw rows, both by name."""
        rows = len(next(iter(inputs.values())))
        answers = [self.caller(inputs, row)() for row in range(max(rows, 1))]
        return {name: np.concat([each[name] for each in answers])[:rows] for name in answers[0]}

    def caller(
        self, inputs: Mapping[str, np.ndarray] | None = None, row: int = 0
    ) -> Callable[[], dict[str, np.ndarray]]:
        """Runs one of these rows, or zeros, copying inputs in and outputs out."""
        batch = {n: np.zeros((1, *s), "float32") for n, s in self.input_shapes.items()}
        for name, room in batch.items() if inputs else ():
            given = (inputs or {})[name][row : row + 1]
            room[: len(given)] = np.reshape(given, (-1, *room.shape[1:]))
        return partial(self._run, batch)

    def _run(self, row: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        # The signature runner would resize and reallocate on every call, for a few microseconds.
        interpreter = self._interpreter
        for name, index in self._inputs.items():
            interpreter.set_tensor(index, row[name])
        interpreter.invoke()
        return {name: interpreter.get_tensor(index) for name, index in self._outputs.items()}
