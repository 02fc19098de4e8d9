import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from pipeline._cli import main

GUIDE = (Path(__file__).parents[2] / "docs" / "guide-sensors.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_guide_runs_as_written_and_finds_the_stuck_sensor(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", GUIDE, re.M | re.S):
        if language == "python":
            exec(block, {})
        elif block.startswith("deepsplit"):
            assert main(shlex.split(block)[1:]) == 0
    assert capsys.readouterr().out.endswith("alarm: gas_c\n")
    rows = pd.read_csv("runs/summer/predictions.csv")[-300:]
    errors = rows["mean"] - rows["target"]
    assert errors.abs().mean() < 0.8 * (errors - rows["correction"]).abs().mean()
