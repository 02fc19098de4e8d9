"""The model and its monitor as one TFLite file, whose state goes in and out as a tensor.

The rows that wait for labels are not in that state, or every call would copy them all. Each call
gives out a small ticket instead, which the device hands back with the row's label.
"""

import copy
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from configs.errors import InputError
from features.files import atomic_file
from models.export.conversion import to_flatbuffer
from models.export.description import describe, refuse_to_replace_another
from models.export.lite import LiteModel
from models.streams.alarms import FROZEN, KINDS, Alarms
from models.streams.arrays import Array, clip, indicator, pack, unpack
from models.streams.learner import Learner, Ticket
from models.streams.normal import is_absurd, watched

_OWN_INPUTS = {
    "state": "The last call's `next_state`; at first, `initial_state`.",
    "label": "The target of an earlier row less `target_origin`, oldest first; or NaN for none.",
    "ticket": "The `next_ticket` of the row that `label` belongs to; anything if there is none.",
}
_OWN_OUTPUTS = {
    "mean": "The estimate, corrected by the labels so far and by this call's.",
    "lower": "The lower end of the interval at `level`.",
    "upper": "The upper end of that interval.",
    "alarm": "The position in `alarm_columns` of the column to check, or -1.",
    "alarm_kind": "The position in `alarm_kinds` of the kind of fault.",
    "alarm_rows": "For how many rows the fault has lasted, this one included.",
    "next_state": "Pass it to the next call as `state`.",
    "next_ticket": "Keep it until this row's label comes.",
}
_CHECK_ROWS, _TOLERANCE = 100, 0.01


def export_monitor(monitor: Any, path: Path) -> Path:
    model = monitor.model
    if path.suffix.lower() != ".tflite":
        raise InputError(f"Cannot export to {path}. Give a file's name that ends in .tflite.")
    if not monitor._columns:
        raise InputError("The model has no numeric column to watch. Use the model's own `export`.")
    if clash := _OWN_INPUTS.keys() & model.sources_.keys():
        raise InputError(f"The export needs the name {clash.pop()!r}. Rename that source.")
    state = pack(np, (monitor._learnt, monitor._watch)).astype("float32")
    with atomic_file(path) as draft, atomic_file(path.with_suffix(".json")) as described:
        refuse_to_replace_another(path.with_suffix(".json"))
        lite = LiteModel(to_flatbuffer(_Step(monitor, len(state))))
        inputs, outputs = _check(monitor, lite, state)
        details = model.description_for_export() | {
            "level": monitor.level,
            "alarm_columns": [name for _, name in monitor._columns],
            "alarm_sources": [source for source, _ in monitor._columns],
            "alarm_kinds": KINDS,
        }
        details["inputs"] |= {name: {"meaning": text} for name, text in _OWN_INPUTS.items()}
        content = json.loads(describe("Monitor", lite.content, "float32", details, inputs, outputs))
        for name, meaning in _OWN_OUTPUTS.items():
            shape = list(outputs[name].shape)
            content["outputs"][name] = {"shape": shape, "dtype": "float32", "meaning": meaning}
        content["initial_state"] = state.tolist()
        draft.write_bytes(lite.content)
        described.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
    return path


def run_exported(
    lite: LiteModel, state: np.ndarray, raw: Mapping[str, np.ndarray], y: np.ndarray, delay: int
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """A log through the file, as a device would run it. Gives the last inputs, and all outputs."""
    answers: list[dict[str, np.ndarray]] = []
    for row in range(len(y)):
        due = row - delay
        inputs = {name: part[row : row + 1] for name, part in raw.items()} | {
            "state": state.reshape(1, -1),
            "label": np.full((1, 1), y[due] if due >= 0 else np.nan, "float32"),
            "ticket": np.zeros((1, *lite.input_shapes["ticket"]), "float32"),
        }
        if due >= 0:
            inputs["ticket"] = answers[due]["next_ticket"]
        answers.append(lite.caller(inputs)())
        state = answers[-1].pop("next_state")
    outputs = {name: np.concatenate([each[name] for each in answers]) for name in answers[0]}
    return inputs, outputs | {"next_state": state}


class _Ops:
    """keras.ops, with float32 constants and a matrix product that takes a vector."""

    def __getattr__(self, name: str) -> Any:
        def call(*values: Any, **options: Any) -> Array:
            return getattr(ops, name)(*map(_float32, values), **options)

        return call

    def matmul(self, vector: Array, matrix: Array) -> Array:
        # The converter folds a matmul's reshapes into an op that it then refuses.
        return ops.sum(vector[:, None] * _float32(matrix), axis=0)


def _float32(value: Any) -> Any:
    return value.astype("float32") if isinstance(value, np.ndarray) else value


class _Step:
    """One call: learn the label, if there is one, then watch and forecast the new row.

    It has what `to_flatbuffer` reads of a Keras model.
    """

    def __init__(self, monitor: Any, state_size: int) -> None:
        self.serving, self.monitor = monitor.model.serving_, monitor
        bounds = np.subtract(monitor.model.bounds_, monitor.model.target_origin_)
        self.bounds = np.clip(bounds, -3e38, 3e38).tolist()
        self.variables, self.layers = self.serving.variables, self.serving.layers
        sizes = {"state": state_size, "label": 1, "ticket": monitor._ticket_parts[-1].stop}
        self.input = dict(self.serving.input) | {n: keras.Input((s,)) for n, s in sizes.items()}

    def __call__(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        xp, monitor, model = _Ops(), self.monitor, self.monitor.model
        learner = Learner(xp, monitor._learner.scales, monitor.level)
        alarms = Alarms(xp, monitor._alarms.normal)
        centre, scale = float(monitor._usual[0] - model.target_origin_), model.target_scale_
        learnt, watch = unpack(xp, inputs["state"][0], (monitor._learnt, monitor._watch))

        ticket = Ticket(*(inputs["ticket"][0][part] for part in monitor._ticket_parts))
        label = (inputs["label"][0] - centre) / scale
        # NaN, or an infinity, gives NaN here.
        unknown = ops.isnan((label + ticket.estimate) - (label + ticket.estimate))
        unknown = ops.logical_or(unknown, learner.is_code(learnt, ticket, label))
        updated = pack(xp, learner.observe(learnt, ticket, label))
        learnt = unpack(xp, ops.where(unknown, pack(xp, learnt), updated), monitor._learnt)

        raw = {name: inputs[name] for name in model.sources_}
        raw |= {name: raw[name] + np.float32("nan") for name in monitor.without}
        parts = [ops.take(raw[name][0], at) for name, at in watched(model.schema_).items()]
        values = ops.concatenate(parts, axis=0)
        watch, alarm = alarms.step(watch, values, monitor._wanted())
        absurd = is_absurd(xp, values, monitor._alarms.normal)
        raw, values = self._without_cells(raw, absurd), ops.where(absurd, np.nan, values)
        if model.set_aside == "all":
            raw = self._without_alarmed(raw, alarm, alarms.positions)
        own = self.serving(raw)
        unused = ops.take(ops.isnan(own["source_sigma"][0]), monitor._source_of.astype("int32"))
        estimate, sigma = (ops.reshape(own[name], (1,)) for name in ("mean", "sigma"))
        learnt, issued = learner.predict(
            learnt, (estimate - centre) / scale, sigma / scale, ops.where(unused, np.nan, values)
        )

        def bounded(values: Array) -> Array:
            return ops.where(ops.isnan(estimate), np.nan, clip(xp, values, *self.bounds))

        mean, half = bounded(estimate + issued.correction * scale), issued.half_widths * scale
        return {name: own[name] for name in ("novelty", "suspect")} | {
            "mean": mean,
            "lower": bounded(mean - half[:1]),
            "upper": bounded(mean + half[1:]),
            "alarm": alarm.column,
            "alarm_kind": alarm.kind,
            "alarm_rows": alarm.rows,
            "next_state": pack(xp, (learnt, watch))[None],
            "next_ticket": pack(xp, issued)[None],
        }

    def _without_cells(self, raw: dict[str, Array], flags: Array) -> dict[str, Array]:
        """`flags` has an entry for each watched column."""
        xp, kept = _Ops(), dict(raw)
        for name, positions in watched(self.monitor.model.schema_).items():
            own = [source == name for source, _ in self.monitor._columns]
            placed = np.zeros((len(own), raw[name].shape[-1]))
            placed[own, positions] = 1
            kept[name] = ops.where(xp.matmul(indicator(xp, flags), placed) > 0, np.nan, raw[name])
        return kept

    def _without_alarmed(
        self, raw: dict[str, Array], alarm: Any, positions: Any
    ) -> dict[str, Array]:
        xp = _Ops()
        present = sum(1 - ops.min(indicator(xp, ops.isnan(part))) for part in raw.values())
        acts = indicator(xp, present > 1) * indicator(xp, alarm.kind <= FROZEN)
        named = indicator(xp, alarm.column == positions) * acts
        return {
            name: ops.where(ops.sum(named * (self.monitor._source_of == at)) > 0, np.nan, part)
            for at, (name, part) in enumerate(raw.items())
        }


def _check(monitor: Any, lite: LiteModel, state: np.ndarray) -> tuple[Any, Any]:
    """Refuses a file that does not repeat Python on invented rows with drifting labels."""
    model, twin = monitor.model, copy.copy(monitor)
    raw = model.typical_inputs(_CHECK_ROWS)
    first = next(iter(raw.values()))
    first[::7] = np.nan
    y = monitor._usual[0] + model.target_scale_ * np.linspace(0, 2, _CHECK_ROWS)
    y[::5] = np.nan
    twin._waiting, twin.max_delay = type(monitor._waiting)(), _CHECK_ROWS
    wanted = twin._run_raw(raw, labels=y, delay=2)
    inputs, found = run_exported(lite, state, raw, y - model.target_origin_, delay=2)
    for name, values in zip(
        ("mean", "lower", "upper"), (wanted.mean, *wanted.interval()), strict=True
    ):
        exported = found[name] + np.float64(model.target_origin_)
        if not np.allclose(exported, values, 0, _TOLERANCE * model.target_scale_, equal_nan=True):
            raise InputError(
                f"The converted monitor does not repeat Python's {name!r}. Nothing was written."
            )
    return inputs, {name: values[:1] for name, values in found.items()}
