"""Photos, as a pretrained encoder sees them."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError
from features.measuring import File, names_files
from features.pretrained.hub import Checkpoint, find_checkpoint, once
from features.source import Source

IMAGE_ENCODER = "facebook/dinov2-small"
MAX_PIXELS = 80_000_000

_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif", ".heic")
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "PPM")
_LONGEST_SIDE = 1_024  # pixels; no encoder looks closer
_DINO_SIDE = 126  # DINOv2 takes any size, and at this one needs a third of the time


class ImageSource(Source):
    """Columns of paths to photos. Each column keeps its own place among the features.

    Args:
        columns: The columns of paths.
        model: A Hugging Face id or a folder: an image encoder. By default DINOv2's smallest.
    """

    kind = "image"
    description = "Photos, as a pretrained image encoder sees them."
    options = ("model",)
    version = 1
    reads_files = is_wide = True
    batch_size = 16

    def __init__(self, columns: str | Sequence[Any] = (), model: str | None = None) -> None:
        super().__init__(columns)
        self.model = model

    @classmethod
    def recognises(cls, cells: pd.Series, folder: Path) -> bool:
        return names_files(cells, folder, _SUFFIXES)

    def prepare(self, rows: Sequence[Any]) -> None:
        self.model = self._checkpoint().pinned
        if rows:
            _encoder(self.model)

    def made_with(self) -> Mapping[str, str]:
        return {"image model": self._checkpoint().revision}

    def cache_key(self, row: Mapping[str, Any]) -> list[Any] | None:
        return [_file(cell).digest if cell is not None else None for cell in row.values()]

    def measure(self, row: Mapping[str, File | None]) -> np.ndarray:
        return self.measure_batch([row])[0]

    def measure_batch(self, rows: Sequence[Mapping[str, File | None]]) -> list[np.ndarray]:
        files = [cell for row in rows for cell in row.values()]
        given = np.array([file is not None for file in files])
        photos = [read_photo(_file(file)) for file in files if file is not None]
        embeddings = _encoder(self._checkpoint().pinned).encode(photos)
        measures = np.full((len(files), embeddings.shape[1]), np.nan, np.float32)
        measures[given] = embeddings
        return list(measures.reshape(len(rows), -1))

    def _checkpoint(self) -> Checkpoint:
        try:
            return _image_checkpoint(str(self.model or IMAGE_ENCODER))
        except InputError as error:
            raise InputError(
                f"The photos of source {self.name!r} cannot be read. {error}\n"
                "To go on without them, leave their column out (--ignore)."
            ) from error


def read_photo(file: File, longest: int = _LONGEST_SIDE) -> Any:
    """The RGB picture that a person would see: upright, and on white where it is transparent."""
    from PIL import Image, ImageOps

    too_large = f"{file} has over {MAX_PIXELS:,} pixels, the limit. Shrink it."
    try:
        with file.open() as content:
            photo: Any = Image.open(content, formats=_FORMATS)
            if photo.width * photo.height > MAX_PIXELS:
                raise InputError(too_large)
            photo.draft(None, (longest, longest))
            photo = _in_eight_bits(ImageOps.exif_transpose(photo)).convert("RGBA")
    except Image.DecompressionBombError:
        raise InputError(too_large) from None
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"{file} is no image, or is damaged. Save it as JPEG or PNG.") from error
    photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo).convert("RGB")
    photo.thumbnail((longest, longest))
    return photo


def _in_eight_bits(photo: Any) -> Any:
    """Pillow would clip deeper greys at 255, and leave the picture white."""
    from PIL import Image

    if not photo.mode.startswith(("I", "F")):
        return photo
    values = np.nan_to_num(np.asarray(photo, np.float64))
    white = 65_535 if photo.mode != "F" else 1 if values.max() <= 1 else 255
    return Image.fromarray(np.rint(255 * values / white).clip(0, 255).astype(np.uint8))


def _file(cell: Any) -> File:
    if not isinstance(cell, File):
        raise InputError(f"A cell holds a {type(cell).__name__}. Give the path of a photo.")
    return cell


class _Encoder:
    def __init__(self, name: str) -> None:
        from transformers import AutoImageProcessor, AutoModel

        checkpoint = _image_checkpoint(name)
        network = checkpoint.load(AutoModel, unused=("pooler",))
        self._network = getattr(network, "vision_model", network)  # CLIP's half for pictures
        self._processor = checkpoint.load(AutoImageProcessor, backend="pil")
        whole = {"size": {"height": _DINO_SIDE, "width": _DINO_SIDE}, "do_center_crop": False}
        self._options = whole if checkpoint.settings().get("model_type") == "dinov2" else {}
        self._processing = threading.Lock()

    def encode(self, photos: Sequence[Any]) -> np.ndarray:
        """(photos, width): the mean over the picture, and a transformer's first token too."""
        import torch

        with self._processing:
            pixels = self._processor(photos, return_tensors="pt", **self._options)["pixel_values"]
        states = self._network(pixel_values=pixels.to(self._network.device)).last_hidden_state
        parts = [states.mean((2, 3))] if states.ndim == 4 else [states[:, 0], states[:, 1:].mean(1)]
        return np.asarray(torch.cat(parts, dim=1).cpu().numpy())


@once
def _image_checkpoint(name: str) -> Checkpoint:
    def check(config: dict[str, Any]) -> None:
        if not {"image_size", "num_channels", "vision_config"} & config.keys():
            raise InputError(
                f"{name!r} is a {config.get('model_type')} model, and no image encoder of "
                f"transformers. Give --image-model one such as {IMAGE_ENCODER}."
            )

    return find_checkpoint(name, check)


_encoder = once(_Encoder)
