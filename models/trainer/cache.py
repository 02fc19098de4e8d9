"""Compiled programs, kept between processes in the user's own cache folder.

XLA trusts whatever lies in its folder. So it gets a private one, into which only whole entries
of this user, processor and TensorFlow are copied.
"""

import hashlib
import os
import platform
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import tensorflow as tf

from features.cache import CacheEntry
from features.files import download_folder

_FLAG = "--tf_xla_persistent_cache_directory"
_MOST_ENTRIES = 100  # of about a megabyte


def _private_folder() -> tempfile.TemporaryDirectory[str]:
    """TensorFlow reads its flags once. If it already has, the folder simply stays empty."""
    folder = tempfile.TemporaryDirectory(prefix="deepsplit-xla-", ignore_cleanup_errors=True)
    flags = os.environ.get("TF_XLA_FLAGS", "")
    if _FLAG not in flags:
        escaped = re.sub(r'(["\\])', r"\\\1", folder.name)  # TensorFlow's own rule within quotes
        os.environ["TF_XLA_FLAGS"] = f'{flags} {_FLAG}="{escaped}"'
        tf.config.list_physical_devices()
        os.environ["TF_XLA_FLAGS"] = flags  # a child process needs a folder of its own
    return folder


_private = _private_folder()


def with_stable_names(traced: Any) -> tuple[Any, str]:
    """A traced function on flat tensors, and a digest of what it computes.

    TensorFlow numbers its functions as they come, and XLA would not know one again under another
    number. So they are named after their content.
    """
    graph = traced.graph.as_graph_def()
    functions = {function.signature.name: function for function in graph.library.function}
    calls, order = [], []

    def visit(nodes: Any) -> None:
        for node in nodes:
            node.attr.pop("_gradient_op_type", None)
            for _, value in sorted(node.attr.items()):
                for called in (value.func, *value.list.func):
                    if (name := called.name) in functions:
                        calls.append((called, name))
                        if name not in order:
                            order.append(name)
                            visit(functions[name].node_def)

    def rename(prefix: str) -> None:
        for holder, name in [*calls, *((functions[name].signature, name) for name in order)]:
            holder.name = f"{prefix}_{order.index(name)}"

    visit(graph.node)
    # Differentiating a loop leaves behind functions that nothing calls, and that clash on import.
    for position, name in reversed(list(enumerate(functions))):
        if name not in order:
            del graph.library.function[position]
    for name in order:
        for unused in functions[name].signature.input_arg:
            unused.name = re.sub(r"_\d+(?=___redundant)", "", unused.name)
    rename("")
    parts = [*graph.node, *(functions[name] for name in order)]
    content = b"".join(part.SerializeToString(deterministic=True) for part in parts)
    digest = hashlib.sha256(content).hexdigest()
    rename(f"deepsplit_{digest[:16]}")

    def call(*tensors: Any) -> Any:
        inputs = {given.name: tensor for given, tensor in zip(traced.inputs, tensors, strict=True)}
        return tf.graph_util.import_graph_def(graph, inputs, [x.name for x in traced.outputs])

    specs = [tf.TensorSpec.from_tensor(given) for given in traced.inputs]
    return tf.compat.v1.wrap_function(call, specs), digest


@contextmanager
def kept_on_disk(digest: str) -> Iterator[None]:
    """Around a program's first call: lends XLA what it once compiled, or keeps what it compiles."""
    private, entry = Path(_private.name), None
    with suppress(OSError, RuntimeError):
        folder = download_folder() / "programs"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if _is_ours(folder):
            entry = CacheEntry.locate(folder, digest, tf.__version__, _machine())
    before = set(private.glob("*.pb"))
    if entry and (files := entry.read()).pop("key", "") == entry.path.name:
        with suppress(OSError):
            for name, content in files.items():
                draft = private / f"{entry.path.stem}.draft"
                draft.write_bytes(content.tobytes())
                before.add(draft.replace(private / Path(name).name))
            entry.path.touch()
    yield
    with suppress(OSError, ValueError):
        if entry and (new := set(private.glob("*.pb")) - before):
            files = {path.name: np.fromfile(path, np.uint8) for path in new}
            entry.write(files | {"key": np.array(entry.path.name)})
            for old in sorted(folder.glob("*/*.npz"), key=os.path.getmtime)[:-_MOST_ENTRIES]:
                old.unlink()


def _is_ours(folder: Path) -> bool:
    """Entries hold machine code, so nobody else may have been able to put one there."""
    status = folder.stat()
    return not hasattr(os, "getuid") or (status.st_uid == os.getuid() and not status.st_mode & 0o22)


def _machine() -> list[str]:
    """All that decides which code XLA makes of a program."""
    processor = [platform.node()]
    with suppress(OSError):
        described = Path("/proc/cpuinfo").read_text(errors="replace")
        processor = sorted({*re.findall(r"(?m)^(?:model name|flags|Features)\s.*", described)})
    settings = (os.environ.get(name, "") for name in ("XLA_FLAGS", "TF_NUM_INTRAOP_THREADS"))
    return [platform.machine(), *processor, str(joblib.cpu_count()), *settings]
