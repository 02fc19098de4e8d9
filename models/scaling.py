"""Standard scores."""

import numpy as np

FARTHEST = 1e4
"""Standard deviations at which a value is cut off, so that nothing after it overflows."""


def standardisation(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and 1 / s.d., ignoring NaN. A constant or empty column is scaled by 0."""
    known = ~np.isnan(values)
    count = np.maximum(known.sum(axis=0), 1)
    centre = np.sum(values, axis=0, where=known) / count
    spread = np.sqrt(np.sum((values - centre) ** 2, axis=0, where=known) / count)
    highest = np.max(values, axis=0, where=known, initial=-np.inf)
    lowest = np.min(values, axis=0, where=known, initial=np.inf)
    return centre, (highest > lowest) / np.maximum(spread, np.finfo("float32").tiny)
