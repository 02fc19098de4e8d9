"""What is gained by handing the least certain rows to a person."""

import numpy as np
import pandas as pd

from evaluation.row_scores import finisher

_STEPS = 100
_FEWEST_KEPT = 5  # the error of fewer rows is mostly chance


def risk_coverage(errors: pd.Series, doubts: np.ndarray) -> pd.DataFrame:
    """The `error` of the share `kept` when the most doubtful rows go first.

    `doubt` is the largest kept, and `oracle` the error had the largest errors gone first.
    """
    rows, order, finish = len(errors), np.argsort(doubts, kind="stable"), finisher(errors.name)
    counts = np.unique(np.ceil(np.arange(1, _STEPS + 1) * rows / _STEPS).astype(int))
    counts = counts[counts >= min(_FEWEST_KEPT, rows)]
    return pd.DataFrame(
        {
            "kept": counts / rows,
            "doubt": doubts[order][counts - 1],
            "error": finish(np.cumsum(errors.to_numpy()[order])[counts - 1] / counts),
            "oracle": finish(np.cumsum(np.sort(errors))[counts - 1] / counts),
        }
    )
