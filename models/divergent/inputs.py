"""What a trunk was trained on, a table or images, and the check of new rows."""

import math
import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from configs.errors import InputError, InputWarning
from features.frames import as_frame
from features.schema import Schema

NAME = "inputs"
_FEWEST_PIXELS = 64  # a narrower table is not taken for flattened images
_BRIGHT = 32  # in a set of images from 0 to 255, some pixel is at least this


class TrunkInputs(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    shape: tuple[int, ...]  # of one raw row
    table: Schema | None = None  # None for images
    white: int | None = None  # 1 or 255, if the training values lay in that range as pixels do

    @classmethod
    def learn(cls, X: Any) -> tuple[Self, dict[str, np.ndarray]]:
        """The description of these training rows, and their raw float32 values."""
        if isinstance(X, Mapping):
            raise InputError("X is a dict, but this model has one input. Pass a table or images.")
        if X.ndim > 2:
            if X.ndim > 4 or (X.ndim == 4 and X.shape[1] in (1, 3) and X.shape[3] > 4):
                raise InputError(
                    f"X has the shape {X.shape}. Give images as (rows, height, width) or, with "
                    "the channels last, (rows, height, width, channels)."
                )
            table, raw = None, _as_pixels(X)
        else:
            table = Schema.infer(X, {NAME: list(as_frame(X).columns)})
            raw = table.encode(X)[NAME]
        return cls(shape=raw.shape[1:], table=table, white=_white_of(raw)), {NAME: raw}

    def encode(self, X: Any) -> dict[str, np.ndarray]:
        """New rows as raw float32 values, in training's order and shape."""
        if self.table is None:
            raw = _as_pixels(self._reshaped(np.asarray(X)))
        else:
            raw = self.table.encode(X)[NAME]
            if (empty := np.flatnonzero(np.isnan(raw).all(axis=1))).size:
                warnings.warn(
                    f"{empty.size} row(s) of X, first row {empty[0]}, have no value at all. "
                    "They are given the prediction for an average row.",
                    InputWarning,
                    stacklevel=4,
                )
        if fault := self._range_fault(raw):
            # One wild cell of a table is no reason to refuse it, but whole rows of bytes are.
            if self.table is None or (self.white == 1 and np.sum(raw > 2) > np.sum(raw > 0) / 2):
                raise InputError(fault)
            warnings.warn(f"If these columns are pixels: {fault}", InputWarning, stacklevel=4)
        return {NAME: raw}

    def _reshaped(self, images: np.ndarray) -> np.ndarray:
        def sides(shape: tuple[int, ...]) -> list[int]:
            return [size for size in shape if size != 1]

        given = images.shape[1:]
        if images.ndim < 2 or sides(given) not in (sides(self.shape), [math.prod(self.shape)]):
            is_one = sides(images.shape) == sides(self.shape)
            raise InputError(
                f"X has the shape {images.shape}, but the model was trained on images of the shape "
                f"{self.shape}. " + ("For one image, pass X[None]." if is_one else "Resize them.")
            )
        return images.reshape(-1, *self.shape)

    def _range_fault(self, raw: np.ndarray) -> str:
        """Looks at each image, so that a batch drawn from two ranges is caught too."""
        if self.white is None or not len(raw):
            return ""
        flat = raw.reshape(len(raw), -1)
        low, high = flat.min(axis=1), flat.max(axis=1)
        # Resampling and noise overshoot a range a little, which is no mistake.
        outside = (low < -0.4 * self.white) | (high > 2 * self.white)
        wrong = outside | (high > 0) & (high < 2) if self.white == 255 else outside
        if not wrong.any():
            return ""
        row = int(wrong.argmax())
        cure = "Rescale them to that range."
        if self.white == 1 and low[row] >= 0:
            cure = "If they run to 255, divide them by 255."
        elif not outside[row] and low[row] >= 0:
            cure = "If they run to 1, multiply them by 255."
        return (
            f"Image {row} has pixels from {low[row]:g} to {high[row]:g}, but the model was trained "
            f"on pixels from 0 to {self.white}. {cure}"
        )


def _as_pixels(images: np.ndarray) -> np.ndarray:
    if images.dtype.kind not in "buif" or 0 in images.shape[1:]:
        raise InputError(f"X holds {images.dtype} values of the shape {images.shape}, not images.")
    pixels = images.astype(np.float32, copy=False)
    finite = np.isfinite(pixels).all(axis=tuple(range(1, pixels.ndim)))
    if not finite.all():
        raise InputError(f"Image {finite.argmin()} holds NaN or infinity. Mend it or leave it out.")
    return pixels


def _white_of(raw: np.ndarray) -> int | None:
    if not len(raw) or (raw.ndim == 2 and raw.shape[1] < _FEWEST_PIXELS):
        return None
    low, high = raw.min(), raw.max()
    if low >= -0.2 and 0.25 <= high <= 1.2:
        return 1
    return 255 if low >= -0.2 * 255 and _BRIGHT <= high <= 1.2 * 255 else None
