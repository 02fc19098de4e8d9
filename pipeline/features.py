"""Recordings to their measures and a check of their quality, with no labels and no training."""

from pathlib import Path

from pipeline._cli import launch
from pipeline._run import Run
from pipeline._speech.arguments import MeasuringOptions


class Arguments(MeasuringOptions):
    """Measure recordings, check their quality, and show who spoke when in each.

    It needs no labels and trains nothing. Run it early in a study, to find a bad microphone while
    there is time. It finishes even where the participant is unclear, and says so in quality.csv.
    """

    data: Path
    """A folder of recordings, one recording, a manifest or a DementiaBank release."""


def execute(arguments: Arguments, run: Run) -> None:
    from pipeline._features.report import report_measures
    from pipeline._speech.measures import measure_folder

    report_measures(run, measure_folder(run, arguments))


if __name__ == "__main__":
    launch("features")
