import gc
import os
import tempfile
from pathlib import Path

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("MPLBACKEND", "Agg")
# Each core has a worker already, and TensorFlow's objects make a search for cycles slow.
for threads in ("TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(threads, "1")
gc.set_threshold(100_000)

# Compiled programs and pretrained models are kept in the checkout, not in the user's own caches.
CACHE = Path(os.environ.get("DEEPSPLIT_TEST_CACHE") or Path(__file__).parents[1] / ".test_cache")
os.environ |= {"XDG_CACHE_HOME": str(CACHE), "HF_HOME": str(CACHE / "huggingface")}
os.environ.pop("HF_HUB_CACHE", None)


@pytest.fixture(scope="session", autouse=True)
def temporary_folder(tmp_path_factory):
    """What the product leaves in the temporary folder goes when pytest's own folders do."""
    os.environ["TMPDIR"] = tempfile.tempdir = str(tmp_path_factory.mktemp("temporary"))


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets (uci/, mnist/, speech/, chat/ and so on)."""
    folder = os.environ.get("DEEPSPLIT_DATA")
    if not folder:
        pytest.skip("DEEPSPLIT_DATA is not set")
    return Path(folder)
