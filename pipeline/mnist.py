"""`deepsplit mnist`: a divergent ensemble and its three baselines, on digits."""

from typing import Literal

from pipeline._cli import launch
from pipeline._papers.mnist.arguments import Arguments
from pipeline._run import Run

__all__ = ["Arguments", "execute"]


def execute(arguments: Arguments, run: Run) -> None:
    from configs.den import load_den_settings
    from configs.errors import InputError
    from features.benchmarks.images.digits import demo_digits, download_digits, read_digits

    try:
        track: Literal["conv", "images"] = "conv" if arguments.trunk == "conv" else "images"
        settings = load_den_settings(arguments.preset, track, run.overrides)
    except InputError as error:
        raise InputError(f"{arguments.config}: {error}") from error
    run.record(settings=settings.model_dump(mode="json"))
    with run.stage("read", "Reading the images"):
        digits = (
            demo_digits() if arguments.demo else read_digits(arguments.data or download_digits())
        )

    from pipeline._papers.mnist.study import compare

    compare(run, arguments, digits, settings)


if __name__ == "__main__":
    launch("mnist")
