"""The options of `deepsplit mnist`."""

from pathlib import Path
from typing import Literal, Self

from pydantic import field_validator, model_validator

from pipeline._options import Parallel, Training, known_method


class Arguments(Training, Parallel):
    """Compare a divergent ensemble with separate networks, MC dropout and the bootstrap.

    Each learns the digits, and is then scored on test digits, on rotated digits and on images that
    are no digits at all.
    """

    data: Path | None = None
    """A folder with mnist/, notmnist/ and fashion-mnist/ (IDX or .npz). Downloaded if left out."""
    demo: bool = False
    """Use scikit-learn's small digits instead, with no download."""
    method: str = "all"
    """A method, such as den, deep_ensemble, mc_dropout or bootstrap; or all."""
    trunk: Literal["dense", "conv"] = "dense"
    """The kind of layers that every method starts with."""
    scaling: bool = False
    """Also train with 1 to 20 branches, and with the trunk ending at each layer."""
    latency: bool = True
    """Convert each model to TFLite, in float32 and int8, and time it."""

    @field_validator("method")
    @classmethod
    def _known(cls, name: str) -> str:
        return name if name == "all" else known_method(name, "trunk")

    @model_validator(mode="after")
    def _one_source_of_images(self) -> Self:
        if self.demo and self.data:
            raise ValueError("Give --data or --demo, not both")
        return self
