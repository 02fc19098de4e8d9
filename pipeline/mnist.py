"""`deepsplit mnist`: a divergent ensemble and its three baselines, on digits."""

from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from pipeline._cli import launch
from pipeline._options import Parallel, Training
from pipeline._run import Run


class Arguments(Training, Parallel):
    """Compare a divergent ensemble with separate networks, MC dropout and the bootstrap.

    Each learns the digits, and is then scored on test digits, on rotated digits and on images that
    are no digits at all.
    """

    data: Path | None = None
    """A folder with mnist/, notmnist/ and fashion-mnist/ (IDX or .npz). Downloaded if left out."""
    demo: bool = False
    """Use scikit-learn's small digits instead, with no download."""
    method: Literal["all", "den", "deep_ensemble", "mc_dropout", "bootstrap"] = "all"
    """Which method to train."""
    trunk: Literal["dense", "conv"] = "dense"
    """The kind of layers that every method starts with."""
    scaling: bool = False
    """Also train with 1 to 20 branches, and with the trunk ending at each layer."""
    latency: bool = True
    """Convert each model to TFLite, in float32 and int8, and time it."""

    @model_validator(mode="after")
    def _one_source_of_images(self) -> Self:
        if self.demo and self.data:
            raise ValueError("Give --data or --demo, not both")
        return self


def execute(arguments: Arguments, run: Run) -> None:
    from configs.den import load_den_settings
    from configs.errors import InputError
    from features.images.digits import demo_digits, download_digits, read_digits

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

    from pipeline._mnist.study import compare

    compare(run, arguments, digits, settings)


if __name__ == "__main__":
    launch("mnist")
