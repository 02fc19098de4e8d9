"""What is gained by handing the least certain rows to a person."""

import numpy as np
import pandas as pd

_STEPS = 100
_FEWEST_KEPT = 5  # the error of fewer rows is mostly luck


def risk_coverage(y: np.ndarray, mean: np.ndarray, widths: np.ndarray) -> pd.DataFrame:
    """The `rmse` of the share `kept` when the widest intervals go first.

    `width` is the widest interval kept, and `oracle` the RMSE had the largest errors gone first.
    """
    squared, order = (mean - y) ** 2, np.argsort(widths, kind="stable")
    counts = np.unique(np.ceil(np.arange(1, _STEPS + 1) * len(y) / _STEPS).astype(int))
    counts = counts[counts >= min(_FEWEST_KEPT, len(y))]
    return pd.DataFrame(
        {
            "kept": counts / len(y),
            "width": widths[order][counts - 1],
            "rmse": np.sqrt(np.cumsum(squared[order])[counts - 1] / counts),
            "oracle": np.sqrt(np.cumsum(np.sort(squared))[counts - 1] / counts),
        }
    )
