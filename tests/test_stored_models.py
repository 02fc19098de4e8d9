"""Models that earlier releases stored must give the answers that they gave then."""

import io
import runpy
from pathlib import Path

import pandas as pd
import pytest

from deepsplit import load
from models.saving import FORMAT_VERSION

FIXTURES = Path(__file__).parent / "fixtures"
STORE = runpy.run_path(str(FIXTURES / "store.py"))


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", STORE["examples"]())
def test_a_stored_model_repeats_its_answers(version, name):
    folder, (_, X, y) = FIXTURES / f"format_{version}", STORE["examples"]()[name]
    now = STORE["answers"](load(folder / name), X, y).to_csv(index=False)
    then = pd.read_csv(folder / f"{name}.csv")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(now)), then, atol=1e-3)
