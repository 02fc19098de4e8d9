"""Reading arrays of images and labels from IDX files, gzipped or not, and from .npz archives."""

import gzip
import math
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from tokenize import TokenError

import numpy as np

from configs.errors import InputError, listing
from features.files import reading

MAX_BYTES = 2**31
"""The most that one file may hold once unpacked. MNIST's largest holds 47 MB."""

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_GZIP_MAGIC = b"\x1f\x8b"
_CURE = "Fetch or unpack it again."
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, NotImplementedError)


def read_idx(path: Path) -> np.ndarray:
    """The array in an IDX file. Its content, not its name, tells whether it is gzipped."""
    with _reading(path), path.open("rb") as file:
        # Browsers often unpack a download but keep its ".gz".
        zipped = file.peek(2)[:2] == _GZIP_MAGIC
        return _parse_idx(gzip.GzipFile(fileobj=file) if zipped else file, path)


def read_npz(path: Path) -> dict[str, np.ndarray]:
    """The arrays in an .npz archive, by lower-case name. Nothing is unpickled."""
    with _reading(path), zipfile.ZipFile(path) as archive:
        _check_size(sum(entry.file_size for entry in archive.infolist()), path)
        arrays = {}
        for name in archive.namelist():
            if name.endswith(".npy") and "/" not in name:
                try:
                    with archive.open(name) as entry:
                        array = np.lib.format.read_array(entry, allow_pickle=False)
                except (ValueError, MemoryError, RuntimeError, TokenError) as error:
                    raise InputError(
                        f"{path}: {name} is not a plain array ({error}). Save arrays of numbers "
                        "with numpy.savez."
                    ) from error
                arrays[name.removesuffix(".npy").casefold()] = array
        return arrays


def as_images(array: np.ndarray, place: str) -> np.ndarray:
    """Grey images as float32 (images, height, width) from 0 to 1, whichever range they came in."""
    if array.ndim == 4 and 1 in (array.shape[1], array.shape[3]):
        array = array.squeeze(3 if array.shape[3] == 1 else 1)
    if array.ndim == 2 and array.shape[1] == math.isqrt(array.shape[1]) ** 2 > 1:
        side = math.isqrt(array.shape[1])
        array = array.reshape(len(array), side, side)
    if array.ndim != 3 or not array.size or array.dtype.kind not in "buif":
        hint = "It looks like labels: are two files swapped?" if array.ndim == 1 else ""
        raise InputError(
            f"{place} holds {array.dtype.name} values of shape {array.shape}, not grey images of "
            f"shape (images, height, width). {hint or 'Check that it is the right file.'}"
        )
    low, high = float(array.min()), float(array.max())
    if not 0 <= low <= high <= 255:
        raise InputError(
            f"{place} has pixels from {low:g} to {high:g}. Save them from 0 to 255 or from 0 to 1."
        )
    # Resampling overshoots 1 a little; no picture from 0 to 255 is that dark throughout.
    return np.divide(array, 255 if high >= 2 else 1, dtype=np.float32)


def as_labels(array: np.ndarray, n_images: int, place: str) -> np.ndarray:
    """One whole number for each image."""
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or array.dtype.kind not in "buif":
        hint = "It looks like images: are two files swapped?" if array.ndim == 3 else ""
        raise InputError(
            f"{place} holds {array.dtype.name} values of shape {array.shape}, not labels. "
            f"{hint or 'Save one class number for each image.'}"
        )
    if len(array) != n_images:
        raise InputError(
            f"{place} holds {len(array):,} labels for {n_images:,} images. Check that both come "
            "from the same set."
        )
    if not (np.isfinite(array).all() and (array == array.astype(float).round()).all()):
        raise InputError(f"{place} holds labels that are not whole numbers. Save class numbers.")
    return array.astype(np.int64)


def pick(arrays: dict[str, np.ndarray], names: tuple[str, ...], path: Path) -> str:
    """The first of `names` that the archive at `path` holds."""
    for name in names:
        if name in arrays:
            return name
    raise InputError(
        f"{path} has no array named {names[0]!r}; it holds {listing(arrays) or 'none'}. Save it "
        "with the names x_train, y_train, x_test and y_test."
    )


def _parse_idx(stream: BufferedIOBase, path: Path) -> np.ndarray:
    magic = stream.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _IDX_TYPES or not magic[3]:
        start = f"it starts with {magic!r}" if magic else "it is empty"
        raise InputError(f"{path} is not an IDX file: {start}. {_CURE}")
    dtype, axes = np.dtype(_IDX_TYPES[magic[2]]), magic[3]
    header = stream.read(4 * axes)
    if len(header) < 4 * axes or axes > 4:
        raise InputError(f"{path} is truncated or damaged in its header. {_CURE}")
    shape = struct.unpack(f">{axes}I", header)
    size = math.prod(shape) * dtype.itemsize
    _check_size(math.prod(max(length, 1) for length in shape) * dtype.itemsize, path)
    content = stream.read(size + 1)
    if len(content) != size:
        fault = f"is truncated: it has {len(content):,} of" if len(content) < size else "runs past"
        raise InputError(
            f"{path} {fault} the {size:,} bytes that its header's shape {shape} needs. {_CURE}"
        )
    return np.frombuffer(content, dtype).reshape(shape)


def _check_size(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} claims to hold {size:,} bytes, and the limit is {MAX_BYTES:,}. It is "
            "damaged, or needs cutting down."
        )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    with reading(path):
        try:
            yield
        except _DAMAGE as error:
            raise InputError(f"{path} is truncated or damaged ({error}). {_CURE}") from error
