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
    assert any(name in page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))


def test_nothing_else_leaks():
    with pytest.raises(AttributeError):
        _ = deepsplit.write_model


def test_the_version_is_the_distributions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert deepsplit.__version__ == project["version"]


def test_light_names_load_no_tensorflow(tmp_path):
    code = (
        "from deepsplit import Forecast, cluster_features, load; print('tensorflow' in sys.modules)"
    )
    assert run(code, tmp_path).stdout == "False\n"


def test_a_users_own_models_file_is_named(tmp_path):
    (tmp_path / "models.py").touch()
    assert (
        "models.py shadows deepsplit's package 'models'" in run("import deepsplit", tmp_path).stderr
    )


@pytest.mark.parametrize("name", ["DeepSplitRegressor", "build_den"])
def test_another_keras_backend_is_named(name, tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    assert "Set KERAS_BACKEND=tensorflow" in run(f"from deepsplit import {name}", tmp_path).stderr
