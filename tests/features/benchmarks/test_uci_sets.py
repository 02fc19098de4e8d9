import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from configs.errors import InputError, InputWarning
from configs.uci import entry, set_names
from features.benchmarks import uci
from features.benchmarks.uci import load_uci, standard_splits

VALUES = np.random.default_rng(0).normal(size=(30, 5)).round(3)
TEXT = "".join("\t".join(map(str, row)) + "\n" for row in VALUES)


def write(path, text=TEXT):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


@pytest.fixture
def tiny_power(monkeypatch):
    """Makes TEXT the standard file of the power set."""
    sha256 = hashlib.sha256(TEXT.encode()).hexdigest()
    checksum = hashlib.sha256(VALUES.tobytes()).hexdigest()[:16]
    known = entry("power").model_copy(update={"sha256": sha256, "checksum": checksum})
    monkeypatch.setattr(uci, "entry", lambda name: known)


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """A folder, served on loopback in place of the public repository."""
    root = tmp_path / "served"
    root.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(uci, "REPOSITORY", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    yield root
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("name", set_names())
def test_sets_and_splits_equal_the_index_files(shared_data, name):
    folder = shared_data / "uci" / name
    indices = partial(np.loadtxt, dtype=int)
    table = np.loadtxt(folder / "data.txt")
    loaded = load_uci(name, shared_data)
    assert loaded.is_standard
    np.testing.assert_array_equal(loaded.X, table[:, indices(folder / "index_features.txt")])
    np.testing.assert_array_equal(loaded.y, table[:, indices(folder / "index_target.txt")])
    assert len(loaded.splits()) == indices(folder / "n_splits.txt")
    for number, (train, test) in enumerate(loaded.splits()):
        np.testing.assert_array_equal(test, indices(folder / f"index_test_{number}.txt"))
        np.testing.assert_array_equal(np.sort([*train, *test]), np.arange(len(table)))
    varying = sorted(loaded.X.columns[loaded.X.max() > loaded.X.min()])
    for rule in ["auto", "each", *(["expert"] if loaded.entry.expert else [])]:
        assert sorted(c for columns in loaded.sources(rule).values() for c in columns) == varying


def test_splitting_leaves_the_global_generator_alone():
    before = np.random.get_state()  # noqa: NPY002
    standard_splits(50, 3)
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


@pytest.mark.parametrize(
    ("file", "given"),
    [
        ("power/data.txt", "."),
        ("uci/power/data.txt", "."),
        ("power/data.txt", "power"),
        ("UCI_Datasets/power-plant/data/data.txt", "."),
        ("UCI_Datasets/power-plant/data/data.txt", "UCI_Datasets"),
    ],
)
def test_every_layout_is_found(tmp_path, tiny_power, file, given):
    write(tmp_path / file)
    loaded = load_uci("power", tmp_path / given)
    assert list(loaded.X) == ["AT", "V", "AP", "RH"]
    np.testing.assert_array_equal(loaded.y, VALUES[:, 4])


@pytest.mark.parametrize("line_end", ["\r\n", "\r", "  \n\n"])
def test_the_same_numbers_laid_out_otherwise_are_still_standard(tmp_path, tiny_power, line_end):
    write(tmp_path / "power/data.txt", TEXT.replace("\n", line_end))
    assert load_uci("power", tmp_path).is_standard


def test_another_file_is_used_with_a_warning(tmp_path):
    write(tmp_path / "power/data.txt")
    with pytest.warns(InputWarning, match="differs from the standard power file"):
        assert not load_uci("power", tmp_path).is_standard


@pytest.mark.parametrize(
    "line", ["1 2 3 4", "1 2 3 4 5 6", "1 2 x 4 5", "1 2 nan 4 5", "1,2,3,4,5"]
)
def test_a_damaged_line_is_named(tmp_path, line):
    write(tmp_path / "power/data.txt", f"{TEXT}\n{line}\n")
    with pytest.raises(InputError, match=r"data\.txt, line 32: expected 5"):
        load_uci("power", tmp_path)


def test_wrong_names_and_folders_say_the_cure(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'boston'"):
        load_uci("bostn", tmp_path)
    with pytest.raises(InputError, match=r"holds no yacht/data\.txt"):
        load_uci("yacht", tmp_path)
    with pytest.raises(InputError, match="is not a folder"):
        load_uci("yacht", tmp_path / "absent")


def test_a_set_is_downloaded_once(repository, tiny_power):
    write(repository / "power-plant/data/data.txt")
    first = load_uci("power")
    shutil.rmtree(repository / "power-plant")
    np.testing.assert_array_equal(load_uci("power").X, first.X)


def test_a_download_with_another_checksum_is_not_kept(repository, tmp_path):
    write(repository / "power-plant/data/data.txt")
    with pytest.raises(InputError, match="SHA256"):
        load_uci("power")
    assert not list((tmp_path / "cache").rglob("data.txt"))
