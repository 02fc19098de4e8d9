"""Converts a model, checks the result against it, and only then writes the files."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from configs.errors import InputError
from features.files import atomic_file
from models.arrays import Arrays
from models.backend import float32
from models.export.check import CheckRows, count_rows, differences, far_out, joined, with_gaps
from models.export.description import describe, refuse_to_replace_another
from models.export.lite import LiteModel
from models.export.quantisation import compare_precisions

if TYPE_CHECKING:
    from models.export.served import Served

_INVENTED_ROWS = 64
_LARGEST = 1e30  # leaves float32 room for the estimates of extreme rows
_TOLERANCES = (0.01, 0.1)  # on ordinary and extreme rows; rounding gives 1e-6, a fault about 1
_ONLY_FINITE = (1e300, 1e300)
_SLACK = {"ood_score": 50}  # it takes the log of a disagreement that may be mere rounding


@dataclass(frozen=True)
class ExportResult:
    """What was written, and how closely it follows the Keras model.

    Differences are in the target's standard deviations, or plain for an output without a unit.
    """

    path: Path
    bytes: int
    multiply_adds: int  # for one row
    max_error: float  # the largest of `errors`
    max_error_extreme: float  # on inputs 1,000 s.d. out
    errors: dict[str, float]  # by output, on real and invented rows, whole and with gaps
    real_rows: int
    quantisation: dict[str, Any] | None  # for int8: the scores before and after


@float32()
def convert(model: Any, quantize: str | None = None) -> bytes:
    """The bytes that `export_model` would write, unchecked."""
    from models.export.conversion import to_flatbuffer
    from models.export.served import served

    return to_flatbuffer(served(model).model, _is_int8(quantize))


@float32()
def export_model(
    model: Any,
    path: str | os.PathLike[str],
    quantize: str | None = None,
    X: Any = None,
    y: Any = None,
) -> ExportResult:
    """Write one TFLite file, and beside it a `.json` that describes its inputs and outputs.

    Nothing is written unless the file repeats the Keras model, on real rows, on rows invented from
    each column's mean and spread, and on extreme ones. No row goes into either file.

    Args:
        model: A fitted estimator, or a Keras model from `build_deep_split` or `build_den`.
        path: Ends in `.tflite`.
        quantize: "int8" stores the large weights in 8 bits, and warns if calibration suffers.
        X: Real rows to check on, as `predict` takes them. By default, the few held-out rows that
            an estimator remembers from `fit` but does not save.
        y: Their targets, on which the cost of int8 is measured.
    """
    from models.export.served import served

    path, int8 = Path(path).expanduser(), _is_int8(quantize)
    if path.suffix.lower() != ".tflite":
        raise InputError(f"Cannot export to {path}. Give a file's name that ends in .tflite.")
    subject = served(model)
    if not 1 / _LARGEST < subject.scale < _LARGEST:
        raise InputError(
            f"The target's standard deviation is {subject.scale:.3g}, which a float32 file cannot "
            "work with. Fit the model to the target in a unit that brings it nearer to 1."
        )
    if X is None:
        real = getattr(model, "check_rows_", None)
    else:
        real = X if isinstance(X, CheckRows) else CheckRows.of(model, X, y)
    with atomic_file(path) as draft, atomic_file(path.with_suffix(".json")) as described:
        refuse_to_replace_another(path.with_suffix(".json"))
        result, content, text = _convert_and_check(subject, path, int8, real and CheckRows(*real))
        draft.write_bytes(content)
        described.write_text(text, encoding="utf-8")
    return result


def _is_int8(quantize: str | None) -> bool:
    if quantize not in (None, "int8"):
        raise InputError(f"quantize must be 'int8' or None, not {quantize!r}.")
    return quantize == "int8"


def _convert_and_check(
    subject: "Served", path: Path, int8: bool, real: CheckRows | None
) -> tuple[ExportResult, bytes, str]:
    from models.export.conversion import to_flatbuffer

    invented = subject.invent(_INVENTED_ROWS)
    usual = invented if real is None else _fitting(real.inputs, invented)
    parts = [usual] if real is None else [usual, invented]
    parts += [with_gaps(usual)] if subject.takes_gaps else []
    ordinary, rows = sum(map(count_rows, parts)), joined([*parts, far_out(invented)])
    wanted = {name: np.asarray(v) for name, v in subject.model(rows).items()}

    def compare(found: Arrays) -> list[dict[str, float]]:
        return [
            differences(_cut(wanted, part), _cut(found, part), subject.scale)
            for part in (slice(ordinary), slice(ordinary, None))
        ]

    # Rounding to 8 bits would hide a fault of conversion, so float32 is always checked first.
    lite, quantisation = LiteModel(to_flatbuffer(subject.model)), None
    errors, extreme = compare(lite.predict(rows))
    _refuse_beyond(_TOLERANCES, errors, extreme)
    if int8:
        lite = LiteModel(to_flatbuffer(subject.model, int8=True))
        found, first = lite.predict(rows), slice(count_rows(usual))
        errors, extreme = compare(found)
        _refuse_beyond(_ONLY_FINITE, errors, extreme)
        targets = None if real is None else real.targets
        exact, rounded = _cut(wanted, first), _cut(found, first)
        quantisation = compare_precisions(exact, rounded, targets, subject.details)

    result = ExportResult(
        path=path,
        bytes=lite.size,
        multiply_adds=lite.multiply_adds,
        max_error=max(errors.values()),
        max_error_extreme=max(extreme.values()),
        errors=errors,
        real_rows=0 if real is None else count_rows(usual),
        quantisation=quantisation,
    )
    precision = "int8" if int8 else "float32"
    text = describe(subject.name, lite.content, precision, subject.details, rows, wanted)
    return result, lite.content, text


def _fitting(real: Arrays, invented: Arrays) -> Arrays:
    """The real rows in the model's order, if they have its shapes."""
    found, needed = ({name: v.shape[1:] for name, v in raw.items()} for raw in (real, invented))
    if found != needed:
        raise InputError(
            f"The rows to check the export on have the shapes {found}, but the model takes "
            f"{needed}. Give rows like those it was trained on."
        )
    return {name: real[name] for name in needed}


def _cut(outputs: Arrays, rows: slice) -> Arrays:
    return {name: values[rows] for name, values in outputs.items()}


def _refuse_beyond(tolerances: tuple[float, float], *errors: dict[str, float]) -> None:
    for kind, tolerance, found in zip(("ordinary", "extreme"), tolerances, errors, strict=True):
        for name, error in found.items():
            if error / _SLACK.get(name, 1) > tolerance:
                fault = f"differs by {error:.3g}" if np.isfinite(error) else "is not finite"
                raise InputError(
                    f"The converted model does not repeat the Keras model: on {kind} inputs, "
                    f"{name!r} {fault}. Nothing was written. Look for a layer of your own that is "
                    "random or can overflow."
                )
