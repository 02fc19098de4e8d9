import os
from pathlib import Path

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets (uci/, mnist/, speech/, chat/ and so on)."""
    folder = os.environ.get("DEEPSPLIT_DATA")
    if not folder:
        pytest.skip("DEEPSPLIT_DATA is not set")
    return Path(folder)
