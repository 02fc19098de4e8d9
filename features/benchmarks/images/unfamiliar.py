"""Unfamiliar images that need no download: spoilt digits, patterns, pieces of photographs."""

import numpy as np

MADE_SETS = {
    "photos": "Photographs",
    "stripes": "Stripes",
    "noise": "Uniform noise",
    "scrambled": "Digits with their pixels shuffled",
    "inverted": "Digits in negative",
    "overlaid": "Two digits on top of each other",
}


def make_unfamiliar(images: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """For each of `MADE_SETS`, as many images as in `images`, of their size and range (0 to 1)."""
    rng = np.random.default_rng(seed)
    flat = images.reshape(len(images), -1)
    return {
        "photos": _pieces_of_photographs(images.shape, rng),
        "stripes": _stripes(images.shape, rng),
        "noise": rng.random(images.shape, dtype=np.float32),
        "scrambled": rng.permuted(flat, axis=1).reshape(images.shape),
        "inverted": 1 - images,
        "overlaid": np.maximum(images, np.roll(images, 1, axis=0)),
    }


def _pieces_of_photographs(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    from sklearn.datasets import load_sample_images

    count, height, width = shape
    photos = np.asarray(np.mean(load_sample_images().images, axis=-1, dtype=np.float32) / 255)
    side = photos.shape[1] // 4
    top, left = (rng.integers(limit - side, size=(count, 1, 1)) for limit in photos.shape[1:])
    rows = top + (np.arange(height) * side // height)[:, None]
    columns = left + np.arange(width) * side // width
    return photos[rng.integers(len(photos), size=(count, 1, 1)), rows, columns]


def _stripes(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    count, height, width = shape
    y, x = np.indices((height, width)) / max(height, width)
    angle, phase = rng.uniform(0, 2 * np.pi, (2, count, 1, 1))
    waves = 2 * np.pi * rng.uniform(1, 4, (count, 1, 1)) * (x * np.cos(angle) + y * np.sin(angle))
    return np.sin(waves + phase).clip(0).astype(np.float32)
