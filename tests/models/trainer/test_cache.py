import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from deepsplit import DeepSplitRegressor
from models.trainer import cache

# With the number of tensors made first, TensorFlow numbers its functions differently.
FIT = f"""
import runpy, sys
tests = runpy.run_path({str(Path(__file__).with_name("test_train.py"))!r})
globals().update(tests)
for _ in range(int(sys.argv[1])): keras.ops.ones(1)
network = linear()
run(network, Y, EVERY, NONE, Schedule(500, 64, 0.05, checks=5))
print(network.get_weights()[0].tobytes().hex())
"""


@pytest.mark.slow
def test_a_second_process_compiles_nothing_and_learns_the_same(tmp_path):
    (odd := tmp_path / ("Åsa's files" + ' "a\\b"' * (os.name == "posix"))).mkdir()

    def fit(tensors):
        settings = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "TMPDIR": str(odd)}
        printed = subprocess.check_output([sys.executable, "-c", FIT, str(tensors)], env=settings)
        (entry,) = tmp_path.rglob("*.npz")
        return printed, entry.stat().st_ino  # an entry that is written again is a new file

    assert fit(0) == fit(7)


@pytest.mark.slow
@pytest.mark.parametrize("few_checks", [0, 100])
def test_a_network_with_a_loop_of_its_own_compiles(monkeypatch, few_checks):
    monkeypatch.setattr("models.trainer.loop._FEW_CHECKS", few_checks)
    monkeypatch.setattr("models.trainer.loop._NOT_WORTH_COMPILING", 0)
    renamed = []

    def spy(traced):
        stable, digest = cache.with_stable_names(traced)
        renamed.extend(stable.graph.as_graph_def().library.function)
        return stable, digest

    monkeypatch.setattr("models.trainer.program.with_stable_names", spy)
    steps = np.random.default_rng(0).normal(size=(200, 3, 1))
    X, y = {"turns": steps}, steps[:, -1, 0]
    model = DeepSplitRegressor(n_members=2, epochs=40, trust=False, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.8
    assert any(function.attr["_XlaMustCompile"].b for function in renamed)


@pytest.fixture
def compile_once(tmp_path, monkeypatch):
    """Stands in for XLA: says whether it found its file, and writes it if not."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    file = Path(cache._private.name) / "program.pb"

    def was_lent(digest="a"):
        with cache.kept_on_disk(digest):
            found = file.exists() and file.read_bytes() == b"code" * 99
            file.write_bytes(b"code" * 99)
        file.unlink()
        return found

    assert not was_lent() and was_lent()
    return was_lent


@pytest.mark.parametrize("damage", [(b"code", b"evil"), (b"), }", b"), |"), (b"(396,)", b"(096,)")])
def test_a_damaged_entry_is_passed_over_and_replaced(compile_once, tmp_path, damage):
    (entry,) = tmp_path.rglob("*.npz")
    entry.write_bytes(entry.read_bytes().replace(*damage, 1))
    assert not compile_once() and compile_once()


def test_an_entry_of_another_processor_or_program_is_not_used(compile_once, tmp_path, monkeypatch):
    (entry,) = tmp_path.rglob("*.npz")
    monkeypatch.setattr(cache, "_machine", lambda: ["another"])
    assert not compile_once()
    shutil.copy(entry, next(path for path in tmp_path.rglob("*.npz") if path != entry))
    assert not compile_once()


@pytest.mark.skipif(not hasattr(os, "getuid"), reason="needs POSIX permissions")
def test_a_folder_that_others_can_write_to_is_not_used(compile_once, tmp_path):
    (tmp_path / "deepsplit" / "programs").chmod(0o777)
    assert not compile_once()


def test_a_cache_that_cannot_be_written_is_no_error(compile_once, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert not compile_once() and not compile_once()
