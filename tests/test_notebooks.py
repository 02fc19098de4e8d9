"""The notebooks in docs/ run from top to bottom, and draw what they say they draw."""

import os
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """One for all, so that TensorFlow loads once."""
    folder = tmp_path_factory.mktemp("notebooks")
    manager = AsyncKernelManager(transport="ipc", connection_file=str(folder / "kernel.json"))
    inline = {"MPLBACKEND": "module://matplotlib_inline.backend_inline", "PYTHONPATH": str(ROOT)}
    run_sync(manager.start_kernel)(cwd=folder, env=os.environ | inline)
    yield manager
    run_sync(manager.shutdown_kernel)(now=True)


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "docs").glob("*.ipynb")))
def test_a_notebook_runs(kernel, name):
    notebook = nbformat.read(ROOT / "docs" / f"{name}.ipynb", as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell("%reset -f"))
    client = NotebookClient(notebook, km=kernel, timeout=600)
    try:
        client.execute()
    finally:
        client.kc.stop_channels()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
