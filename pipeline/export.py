"""An earlier run's model as one TFLite file."""

from pathlib import Path
from typing import Literal

from pipeline._cli import launch
from pipeline._options import Options
from pipeline._run import Run


class Arguments(Options):
    """Write an earlier run's model as model.tflite, with model.json to describe it.

    The file is checked against the Keras model, and timed on this machine.
    """

    model: Path
    """A run folder that holds model/, or a folder written by an estimator's save."""
    quantize: Literal["int8"] | None = None
    """Store the large weights in 8 bits, and report what that costs."""


def execute(arguments: Arguments, run: Run) -> None:
    from evaluation.latency import measure_latency
    from models.export import LiteModel, convert, export_model
    from models.storage import inspect_model, load
    from pipeline._check_rows import read_check_rows
    from pipeline._export_report import present

    folder, _ = inspect_model(arguments.model)
    real = read_check_rows(folder)
    with run.stage("load", "Loading the model"):
        model = load(folder)
    with run.stage("export", "Converting and checking"):
        result = export_model(model, run.folder / "model.tflite", arguments.quantize, real)
        files = {arguments.quantize or "float32": LiteModel(result.path)}
        if arguments.quantize:
            files["float32"] = LiteModel(convert(model))
    with run.stage("latency", "Timing"):
        times = measure_latency({name: lite.caller() for name, lite in files.items()})
    present(run, arguments.model, result, {name: lite.size for name, lite in files.items()}, times)


if __name__ == "__main__":
    launch("export")
