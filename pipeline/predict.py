"""An earlier run's model, applied to new rows or recordings."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from features.speech import SPEECH_FILE
from pipeline._cli import launch
from pipeline._options import PredictOptions as Arguments
from pipeline._run import Run

if TYPE_CHECKING:
    from pipeline._study.reader import Reader

__all__ = ["Arguments", "execute"]


def execute(arguments: Arguments, run: Run) -> None:
    from pipeline._study.applying import predict

    predict(run, arguments, read)


def read(run: Run, arguments: Arguments, folder: Path, model: Any) -> Reader:
    """The new data, as recordings or as a table: whichever the model in `folder` takes."""
    if (folder / SPEECH_FILE).is_file():
        from pipeline._speech.reader import NewRecordings

        return NewRecordings(run, arguments, folder)
    from pipeline._table.new_rows import NewRows

    with run.stage("read", f"Reading {arguments.data}"):
        return NewRows(run, arguments, folder, model)


if __name__ == "__main__":
    launch("predict")
