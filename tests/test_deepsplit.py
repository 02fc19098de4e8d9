import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import deepsplit

ROOT = Path(__file__).parent.parent


def run(code, folder):
    search = f"import sys; sys.path.append({str(ROOT)!r}); "
    command = [sys.executable, "-c", search + code]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("name", deepsplit.__all__)
def test_every_public_name_loads_and_is_documented(name):
    assert getattr(deepsplit, name).__name__ == name
    assert f"`{name}" in (ROOT / "docs" / "python.md").read_text("utf-8")


def test_nothing_else_leaks():
    with pytest.raises(AttributeError):
        _ = deepsplit.write_model


def test_the_version_is_the_distributions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert deepsplit.__version__ == project["version"]


@pytest.mark.slow
def test_a_users_own_models_file_is_named(tmp_path):
    (tmp_path / "models.py").touch()
    assert (
        "models.py shadows deepsplit's package 'models'" in run("import deepsplit", tmp_path).stderr
    )


def test_another_keras_backend_is_named(monkeypatch):
    monkeypatch.setattr("models.backend.keras_backend", lambda: "jax")
    for use in (
        lambda: deepsplit.DeepSplitRegressor().fit([[0]], [0]),
        lambda: deepsplit.build_den,
    ):
        with pytest.raises(deepsplit.InputError, match="Set KERAS_BACKEND=tensorflow"):
            use()
