"""An earlier run's model, adapted to a new site."""

from pathlib import Path

from pipeline._cli import launch
from pipeline._options import PredictOptions
from pipeline._run import Run
from pipeline.predict import read


class Arguments(PredictOptions):
    """Adapt an earlier run's model to a new site, from a few dozen of that site's labelled rows.

    It corrects the level, the slope and the intervals, or for classes the probabilities and sets.
    The adapted model goes into a new run, and the earlier one is left as it is.
    """

    data: Path
    """The new site's rows with their targets: a table, or recordings for a speech model."""


def execute(arguments: Arguments, run: Run) -> None:
    from pipeline._study.calibrating import calibrate

    calibrate(run, arguments, read)


if __name__ == "__main__":
    launch("calibrate")
