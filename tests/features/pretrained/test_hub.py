import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from configs.errors import InputError
from features.pretrained import hub
from features.pretrained.text_encoder import TextEncoder

pytestmark = pytest.mark.slow

OLD, NEW = "a" * 40, "b" * 40
SETTINGS = {"config.json": b'{"model_type": "bert"}', "1_Pooling/config.json": b"{}"}
SHARDS = {f"model-0000{n}-of-00002.safetensors": b"shard %d" % n for n in (1, 2)}
COPIES = ["model.fp32-00001-of-00002.safetensors", "pytorch_model.bin", "onnx/model.safetensors"]


class Hub(BaseHTTPRequestHandler):
    """The part of the hub's protocol that a download uses. `server.commits` ends with main."""

    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        server.asked.append(path)
        wanted, name = re.search(r"(?:/(?:revision|tree|resolve)/(\w+)/?(.*))?$", path).groups()
        commit = next((c for c in server.commits if c.startswith(wanted or "main")), None)
        commit = commit or list(server.commits)[-1]
        files, content = server.commits[commit], json.dumps({"id": "a/b", "sha": commit}).encode()
        if "/tree/" in path:
            tree = [
                {"type": "file", "path": n, "size": len(c), "oid": "0"} for n, c in files.items()
            ]
            content = json.dumps(tree).encode()
        content = files.get(name, content)
        self.send_response(403 if name in server.broken else 200)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha1(content).hexdigest())
        self.send_header("Content-Length", len(content))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    constants = pytest.importorskip("huggingface_hub.constants")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.commits, server.asked, server.broken = {}, [], []
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def find(name):
    return hub.find_checkpoint(str(name), lambda config: None)


def files(checkpoint):
    found = (path for path in checkpoint.folder.rglob("*") if path.is_file())
    return {path.relative_to(checkpoint.folder).as_posix(): path.read_bytes() for path in found}


@pytest.mark.parametrize("weights", [{"model.safetensors": b"whole"}, SHARDS])
def test_one_copy_of_the_weights_is_fetched_once(server, weights):
    server.commits[OLD] = SETTINGS | weights | dict.fromkeys(COPIES, b"copy")
    assert files(find("a/b")) == SETTINGS | weights
    server.asked.clear()
    assert find("a/b").label == f"a/b@{OLD[:12]}"
    assert not server.asked


@pytest.mark.parametrize("lost", [max(SHARDS), "1_Pooling/config.json"])
def test_an_interrupted_download_is_finished(server, lost):
    server.commits[OLD], server.broken = SETTINGS | SHARDS, [lost]
    for _ in range(2):
        with pytest.raises(InputError, match="could not be fetched"):
            find("a/b")
    server.broken = []
    assert files(find("a/b")) == SETTINGS | SHARDS


def test_a_model_of_the_wrong_kind_is_refused_before_its_weights_come(server):
    server.commits[OLD] = SETTINGS | SHARDS
    with pytest.raises(InputError, match="no text encoder"):
        TextEncoder("a/b")
    assert not any("safetensors" in path for path in server.asked)


@pytest.mark.parametrize("digits", [12, 40])
def test_a_pinned_name_asks_for_its_revision(server, digits):
    server.commits |= {each: SETTINGS | {"model.safetensors": each.encode()} for each in (OLD, NEW)}
    assert find("a/b").pinned == f"a/b@{NEW}"
    assert files(find(f"a/b@{OLD[:digits]}"))["model.safetensors"] == OLD.encode()
    server.asked.clear()
    assert find(f"a/b@{OLD[:digits]}").revision == OLD
    assert not server.asked


def test_a_mirror_is_not_asked_for_the_newest_commit_by_its_first_digits(server):
    server.commits[NEW] = SETTINGS | SHARDS
    assert find(f"a/b@{NEW[:12]}").revision == NEW
    assert not any(path.endswith(f"/{NEW[:12]}") for path in server.asked)


@pytest.mark.parametrize("changed", ["model.safetensors", "config_sentence_transformers.json"])
def test_a_pinned_folder_that_has_changed_is_refused(bert, changed, monkeypatch):
    monkeypatch.chdir(bert.parent)
    pinned = find(bert.name).pinned
    monkeypatch.chdir(bert)
    assert find(pinned).folder == bert
    (bert / changed).write_text("{}")
    with pytest.raises(InputError, match="has changed since training"):
        find(pinned)


def test_only_unused_weights_may_be_lacking(bert):
    from safetensors.torch import load_file, save_file

    weights = load_file(bert / "model.safetensors")
    weights = {name: each.clone() for name, each in weights.items() if "pooler" not in name}
    save_file(weights, bert / "model.safetensors")
    assert TextEncoder(str(bert)).encode(["cat"]).shape == (1, 8)
    lacking = bert.rename(bert.with_name("lacking"))
    del weights["encoder.layer.1.output.dense.weight"]
    save_file(weights, lacking / "model.safetensors")
    with pytest.raises(InputError, match=r"lacks 1 of its weights, such as encoder\.layer\.1"):
        TextEncoder(str(lacking))


def test_a_model_without_its_tokenizer_is_refused(bert):
    for file in bert.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(InputError, match="lacks its tokenizer"):
        TextEncoder(str(bert))


def test_a_models_own_code_is_never_run(bert):
    config = find(bert).settings() | {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (bert / "config.json").write_text(json.dumps(config))
    (bert / "own.py").write_text(f"open({str(bert / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="no code of its own"):
        TextEncoder(str(bert))
    assert not (bert / "ran").exists()


def test_without_the_extra_the_command_that_adds_it_is_named(monkeypatch):
    monkeypatch.setattr(hub, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'pip install "\.\[pretrained\]"'):
        find(hub.WHISPER)
