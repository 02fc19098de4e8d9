"""An earlier run's model, applied to new rows or recordings."""

from pipeline._cli import launch
from pipeline._options import PredictOptions as Arguments
from pipeline._run import Run

__all__ = ["Arguments", "execute"]


def execute(arguments: Arguments, run: Run) -> None:
    from pipeline._study.applying import predict

    predict(run, arguments)


if __name__ == "__main__":
    launch("predict")
