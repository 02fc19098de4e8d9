"""Moved to `models.registry`."""

from models.registry import find_methods

REGRESSORS = {name: info.estimator() for name, info in find_methods().items()}
DeepSplitRegressor = REGRESSORS["deep_split"]
