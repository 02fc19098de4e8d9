"""What a model folder holds, and how the first format maps to it."""

from typing import Any, NamedTuple

import numpy as np

from models.registry import estimator_names


class Saved(NamedTuple):
    estimator: str  # its class's name
    description: dict[str, Any]
    networks: dict[str, Any]
    arrays: dict[str, np.ndarray]


def from_format_1(saved: Saved) -> Saved:
    """Format 1 laid out a trunk's files in a way of their own."""
    estimator, description, networks, arrays = saved
    if "graph" not in networks:
        return saved
    history = arrays.pop("history")
    arrays |= {f"history.{name}": history[name] for name in history.dtype.names or ()}
    if is_regressor := "target_scale" in arrays:
        centre, scale = arrays["target_scale"].tolist()
        description |= {"target": {"centre": centre, "scale": scale}, "tails": 0.0}
    if estimator not in estimator_names():  # a user's subclass; every trunk predicts alike
        estimator = "DivergentRegressor" if is_regressor else "DivergentClassifier"
    return Saved(estimator, description, networks | {"ensemble": networks["graph"]}, arrays)
