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


@pytest.mark.parametrize("one_step", [True, False])
def test_a_rerun_replaces_our_files_and_keeps_the_users(tmp_path, monkeypatch, one_step):
    if not one_step:
        monkeypatch.setattr(files, "_exchange", lambda *paths: False)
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
    assert len(names(tmp_path)) == 2
    write_run(run, "second")
    assert names(tmp_path) == ["run"]


def test_a_live_draft_is_not_swept(tmp_path):
    with atomic_folder(tmp_path / "run", "run") as slow:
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
            with pytest.raises(InputError, match="SHA-256"):
                download(url, "0" * 64, cached)
            with pytest.raises(InputError, match="404"):
                download(url + "x", sha256, cached)
            assert not cached.exists()
            download(url, sha256, cached).write_text("damaged")
            download(url, sha256, cached)
        finally:
            server.shutdown()
    assert download(url, sha256, cached).read_text() == "1 2 3"
