"""model.json: all that a program on the device must know about the file."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from configs.errors import InputError

FORMAT, FORMAT_VERSION = "deepsplit-tflite", 1

_MEANINGS = {
    "mean": "The estimate.",
    "sigma": "Total standard deviation: sigma^2 = noise^2 + disagreement^2.",
    "noise": "The standard deviation that the members expect of the data.",
    "disagreement": "The standard deviation of the members' means.",
    "lower": "The lower end of the 90% interval.",
    "upper": "The upper end of the 90% interval.",
    "source_sigma": "The whole error as seen from each of `sources`; NaN for a missing one.",
    "novelty": "For each of `sources`, the share of clean rows that are less strange, or NaN.",
    "suspect": "The position in `sources` of the source to distrust, or -1.",
    "set_aside": "The position in `sources` of the source that the forecast left out, or -1.",
    "probabilities": "The probability of each class, in the order of `classes`.",
    "source_probabilities": "For each of `sources`, the probabilities that it gives alone, or NaN.",
    "set_threshold": "The 90% set holds the likeliest class, and any at least this probable.",
    "dissent": "How far each of `sources` contradicts the rest. Alarm above 1 - false_alarm_rate.",
    "entropy": "Of the probabilities, in nats.",
    "ood_score": "Higher for an input less like those of training.",
}
_READING = (
    "Each input is one row of raw float32 values in the order of its `columns`. A number is "
    "value - origin, a date is days since 1970-01-01 - origin, and a category is "
    "its position in `categories`, or -1 if it is not listed. NaN marks an empty cell, and a "
    "source that is all NaN is missing. Before subtracting the origin, replace each value that a "
    "column's `stand_ins` lists by its partner, where null is NaN. Add any `target_origin` to "
    "mean, lower and upper."
)


def describe(
    name: str,
    content: bytes,
    precision: str,
    details: dict[str, Any],
    inputs: dict[str, np.ndarray],
    outputs: dict[str, np.ndarray],
) -> str:
    """The text of the file. Only the shapes and types of `inputs` and `outputs` are read."""
    by_input = details["inputs"]
    described = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "model": name,
        "precision": precision,
        "sha256": hashlib.sha256(content).hexdigest(),
        **({"reading": _READING} if any("columns" in part for part in by_input.values()) else {}),
        **{key: value for key, value in details.items() if key != "inputs"},
        "outputs": {
            key: _tensor(outputs[key]) | {"meaning": meaning}
            for key, meaning in _MEANINGS.items()
            if key in outputs
        },
        "inputs": {key: by_input.get(key, {}) | _tensor(values) for key, values in inputs.items()},
    }
    return json.dumps(described, indent=1, default=str) + "\n"


def refuse_to_replace_another(path: Path) -> None:
    """The user did not name this file, so it may only replace an earlier description."""
    try:
        is_ours = not path.is_file() or json.loads(path.read_bytes())["format"] == FORMAT
    except (ValueError, TypeError, KeyError, RecursionError):
        is_ours = False
    if not is_ours:
        raise InputError(
            f"The export's description would replace {path}, which is another file. "
            "Move it, or export under another name."
        )


def _tensor(values: np.ndarray) -> dict[str, Any]:
    return {"shape": [1, *values.shape[1:]], "dtype": values.dtype.name}
