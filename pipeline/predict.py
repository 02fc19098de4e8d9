"""An earlier run's model, applied to new rows or recordings."""

from typing import Any

from features.speech import SPEECH_FILE
from pipeline._cli import launch
from pipeline._options import PredictOptions as Arguments
from pipeline._report import Report
from pipeline._run import Run

__all__ = ["Arguments", "execute"]


def execute(arguments: Arguments, run: Run) -> None:
    from models.quick import load_quick
    from models.storage import inspect_model

    folder, saved = inspect_model(arguments.model)

    def load_model() -> Any:
        with run.stage("load", "Loading the model"):
            return load_quick(folder)

    report = Report(f"Forecasts for {arguments.data.name}", f"By the model in {arguments.model}")
    if (folder / SPEECH_FILE).is_file():
        from pipeline._speech.applying import predict_recordings

        predict_recordings(run, arguments, report, folder, load_model)
    else:
        from pipeline._table.new_rows import predict_table

        predict_table(run, arguments, report, folder, saved, load_model)
    run.write_report(report)


if __name__ == "__main__":
    launch("predict")
