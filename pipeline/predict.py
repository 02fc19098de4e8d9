"""An earlier run's model, applied to new rows or recordings."""

from pathlib import Path
from typing import Any

from pipeline._cli import launch
from pipeline._options import Forecasting, Parallel
from pipeline._run import Run


class Arguments(Parallel, Forecasting):
    """Apply an earlier run's model to new rows or recordings.

    No target is needed. Where there is one, the forecasts are scored against it.
    """

    model: Path
    """A run folder of tabular or adress, or a folder written by an estimator's save."""
    data: Path
    """A table; or, for a speech model, a folder of recordings, one recording or a manifest."""
    id: str | None = None
    """A table's column that names each row; by default the one used in training."""
    target: str | None = None
    """A table's column to score against; by default the one used in training, if present."""
    cache: Path | None = None
    """Where the features of recordings are kept; by default beside the run folder."""
    skip_bad: bool = False
    """Leave out recordings that cannot be read, instead of stopping."""


def execute(arguments: Arguments, run: Run) -> None:
    from models.saving import inspect_model, load
    from pipeline._report import Report
    from pipeline._speech import is_speech_model, predict_recordings
    from pipeline._table import predict_table

    folder, saved = inspect_model(arguments.model)

    def load_model() -> Any:
        with run.stage("load", "Loading the model"):
            return load(folder)

    report = Report(f"Forecasts for {arguments.data.name}", f"By the model in {arguments.model}")
    if is_speech_model(folder):
        predict_recordings(run, arguments, report, folder, load_model)
    else:
        predict_table(run, arguments, report, folder, saved, load_model)
    run.write_report(report)


if __name__ == "__main__":
    launch("predict")
