import gzip
import struct
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from configs.errors import InputError, InputWarning
from features.benchmarks.images import digits
from features.benchmarks.images.digits import content_digest, read_digits
from features.benchmarks.images.files import read_idx
from features.benchmarks.images.unfamiliar import MADE_SETS, make_unfamiliar

PIXELS = np.random.default_rng(0).integers(256, size=(30, 6, 6), dtype=np.uint8)
LABELS = np.arange(30, dtype=np.uint8) % 3
TRAIN_IMAGES = "mnist/train-images-idx3-ubyte"


def idx(array):
    return (
        bytes([0, 0, 8, array.ndim])
        + struct.pack(f">{array.ndim}I", *array.shape)
        + array.tobytes()
    )


@pytest.fixture
def folder(tmp_path):
    for name, split in [
        ("mnist", "train"),
        ("mnist", "t10k"),
        ("notmnist", "t10k"),
        ("fashion-mnist", "t10k"),
    ]:
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / f"{split}-images-idx3-ubyte").write_bytes(idx(PIXELS))
        (tmp_path / name / f"{split}-labels-idx1-ubyte").write_bytes(idx(LABELS))
    return tmp_path


def assert_clean(found):
    assert list(found.unfamiliar) == ["notmnist", "fashion"]
    for part in (found.train, found.test, *found.unfamiliar.values()):
        np.testing.assert_allclose(part.images, PIXELS / 255, atol=1e-6)
        np.testing.assert_array_equal(part.labels, LABELS)


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("train-images-idx3-ubyte", bytes),
        ("train-images-idx3-ubyte.gz", gzip.compress),
        ("train-images-idx3-ubyte.gz", bytes),
        ("TRAIN-IMAGES.IDX3-UBYTE", gzip.compress),
    ],
)
def test_idx_is_read_however_it_was_unpacked(folder, name, pack):
    (folder / TRAIN_IMAGES).unlink()
    (folder / "mnist" / name).write_bytes(pack(idx(PIXELS)))
    assert_clean(read_digits(folder))


@pytest.mark.parametrize(
    "images",
    [
        PIXELS,
        PIXELS / 255,
        PIXELS.astype("float32"),
        PIXELS[..., None],
        PIXELS[:, None],
        PIXELS.reshape(30, -1),
    ],
)
def test_npz_is_read_in_either_range_and_any_usual_shape(folder, images):
    for file in (folder / "mnist").iterdir():
        file.unlink()
    np.savez(folder / "mnist/a.npz", x_train=images, y_train=LABELS, x_test=PIXELS, y_test=LABELS)
    assert_clean(read_digits(folder))


@pytest.mark.parametrize(
    ("place", "content", "message"),
    [
        (TRAIN_IMAGES, b"", "it is empty"),
        (TRAIN_IMAGES, b"<html>Not found</html>", "not an IDX file"),
        (TRAIN_IMAGES, idx(PIXELS)[:-1], "is truncated"),
        (TRAIN_IMAGES, idx(PIXELS) + b"\0", "runs past"),
        (TRAIN_IMAGES, idx(LABELS), "are two files swapped"),
        (TRAIN_IMAGES, idx(PIXELS[:20]), "30 labels for 20 images"),
        (TRAIN_IMAGES, b"\0\0\x08\x03" + b"\xff" * 12, "the limit is"),
        ("notmnist/t10k-images-idx3-ubyte", idx(PIXELS[:, :5, :5]), "are 5 x 5 pixels"),
        ("mnist/t10k-labels-idx1-ubyte", idx(LABELS + 1), "no training image has"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_files_are_refused_by_name(folder, place, content, message):
    (folder / place).write_bytes(content)
    with pytest.raises(InputError, match=message) as caught:
        read_digits(folder)
    assert str((folder / place).parent) in str(caught.value)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_truncation_is_refused(tmp_path, pack):
    whole, path = pack(idx(PIXELS[:2])), tmp_path / "cut"
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError):
            read_idx(path)


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", x_train=np.array([{}], object))
    with pytest.raises(InputError, match="not a plain array"):
        read_digits(tmp_path)


def test_absent_unfamiliar_sets_are_a_warning(folder):
    with pytest.warns(InputWarning, match="is not scored") as caught:
        assert read_digits(folder / "mnist").unfamiliar == {}
    assert len(caught) == 2


def test_downloads_are_cached_and_checked(folder, tmp_path_factory, monkeypatch, request):
    cache, source = tmp_path_factory.mktemp("cache"), folder / TRAIN_IMAGES
    monkeypatch.setattr(digits, "download_folder", lambda: cache)
    server = HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=source.parent)
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    request.addfinalizer(server.server_close)
    request.addfinalizer(server.shutdown)
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(digits, "DOWNLOADS", {TRAIN_IMAGES: (address, content_digest(source))})
    source.write_bytes(idx(PIXELS[::-1]))
    with pytest.raises(InputError):
        digits.download_digits()
    assert not (cache / TRAIN_IMAGES).exists()
    source.write_bytes(gzip.compress(idx(PIXELS)))
    digits.download_digits()
    source.unlink()
    np.testing.assert_array_equal(read_idx(digits.download_digits() / TRAIN_IMAGES), PIXELS)


def test_the_published_sets_match_their_digests(shared_data):
    for place, (_, sha256) in digits.DOWNLOADS.items():
        assert content_digest(shared_data / place) == sha256


def test_made_images_have_the_size_and_range_of_the_digits():
    images = (PIXELS / 255).astype(np.float32)
    made = make_unfamiliar(images, 0)
    assert list(made) == list(MADE_SETS)
    for odd in made.values():
        assert odd.shape == images.shape
        assert 0 <= odd.min() < odd.max() <= 1
        assert not np.allclose(odd, images)
