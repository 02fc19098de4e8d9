import errno
import hashlib
import signal
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from configs.errors import InputError
from features import files
from features.files import atomic_file, atomic_folder, download


def write_run(path, text, name="result.txt"):
    with atomic_folder(path, "run") as folder:
        (folder / "model").mkdir()
        (folder / "model" / "weights").write_text(text)
        (folder / name).write_text(text)


def names(folder):
    return sorted(entry.name for entry in folder.iterdir())


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with pytest.raises(InputError, match=r"a\.txt.*Free some space"), atomic_file(path) as draft:
        draft.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert path.read_text() == "old"
    assert names(tmp_path) == ["a.txt"]


def test_a_rerun_replaces_our_files_and_keeps_the_users(tmp_path):
    run = tmp_path / "run"
    write_run(run, "first", "only-first.txt")
    (run / "plots").mkdir()
    mine = ["notes.txt", "model/why.md", "plots/a.png", "result.txt"]
    for name in mine:
        (run / name).write_text("mine")
    for _ in range(2):
        write_run(run, "second")
    assert not (run / "only-first.txt").exists()
    assert (run / "result.txt").read_text() == (run / "model/weights").read_text() == "second"
    assert all((run / name).read_text() == "mine" for name in [*mine[:3], "kept-result.txt"])
    assert names(tmp_path) == ["run"]


def test_other_peoples_folders_and_files_are_refused_before_the_work(tmp_path):
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis" / "contents.json").write_text("[1]")
    (tmp_path / "file").write_text("mine")
    for name, message in [("thesis", "not an earlier run"), ("file", "is a file"), ("file/x", "x")]:
        with pytest.raises(InputError, match=message), atomic_folder(tmp_path / name, "run"):
            pytest.fail("the work started")


def test_a_failure_inside_a_draft_names_the_real_folder(tmp_path):
    with (
        pytest.raises(InputError, match=f"Cannot write {tmp_path / 'run' / 'model'}: No space"),
        atomic_folder(tmp_path / "run", "run") as draft,
        atomic_folder(draft / "model", "model"),
    ):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_a_linked_folder_stays_a_link(tmp_path):
    write_run(tmp_path / "real", "first")
    (tmp_path / "link").symlink_to("real")
    write_run(tmp_path / "link", "second")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real" / "result.txt").read_text() == "second"


def test_a_kill_leaves_the_earlier_run_and_the_next_run_sweeps_up(tmp_path):
    run = tmp_path / "run"
    write_run(run, "first")
    script = (
        "import os, sys; from features.files import atomic_folder\n"
        "with atomic_folder(sys.argv[1], 'run') as folder:\n"
        "    (folder / 'result.txt').write_text('half'); os.kill(os.getpid(), 9)"
    )
    root = Path(files.__file__).parents[1]
    assert (
        subprocess.run([sys.executable, "-c", script, run], cwd=root).returncode == -signal.SIGKILL
    )
    assert (run / "result.txt").read_text() == "first"
    assert len(names(tmp_path)) > 1
    write_run(run, "second")
    assert names(tmp_path) == ["run"]


def test_a_kill_between_the_two_renames_loses_nothing(tmp_path):
    run = tmp_path / "run"
    write_run(run, "first")
    (run / "notes.txt").write_text("mine")
    script = (
        "import os, pathlib, sys; from features.files import atomic_folder\n"
        "pathlib.Path.rename = lambda old, new: (os.rename(old, new), os.kill(os.getpid(), 9))\n"
        "with atomic_folder(sys.argv[1], 'run'): pass"
    )
    subprocess.run([sys.executable, "-c", script, run], cwd=Path(files.__file__).parents[1])
    assert not run.exists()
    with pytest.raises(ZeroDivisionError), atomic_folder(run, "run"):
        assert (run / "result.txt").read_text() == "first"
        raise ZeroDivisionError
    assert (run / "notes.txt").read_text() == "mine"


def test_a_second_writer_is_told_that_the_folder_is_in_use(tmp_path):
    with atomic_folder(tmp_path / "run", "run") as slow:
        with pytest.raises(InputError, match="run is in use by another run"):
            write_run(tmp_path / "run", "quick")
        (slow / "result.txt").write_text("slow")
    assert (tmp_path / "run" / "result.txt").read_text() == "slow"


def test_downloads_are_checked_and_cached(tmp_path):
    (tmp_path / "data.txt").write_text("1 2 3")
    sha256 = hashlib.sha256(b"1 2 3").hexdigest()
    cached = tmp_path / "cache" / "data.txt"
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/data.txt"
        try:
            with pytest.raises(InputError, match="SHA256"):
                download(url, cached, "0" * 64)
            with pytest.raises(InputError, match="404"):
                download(url + "x", cached, sha256)
            assert not cached.exists()
            download(url, cached, sha256).write_text("damaged")
            download(url, cached, sha256)
        finally:
            server.shutdown()
    assert download(url, cached, sha256).read_text() == "1 2 3"
