import gc
import os
from pathlib import Path

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("MPLBACKEND", "Agg")
# Each core has a worker already, and TensorFlow's objects make a search for cycles slow.
for threads in ("TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(threads, "1")
gc.set_threshold(100_000)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets (uci/, mnist/, speech/, chat/ and so on)."""
    folder = os.environ.get("DEEPSPLIT_DATA")
    if not folder:
        pytest.skip("DEEPSPLIT_DATA is not set")
    return Path(folder)
