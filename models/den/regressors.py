"""Moved to `models.registry`."""

from models.registry import find_methods

DEN_REGRESSORS = {name: info.estimator() for name, info in find_methods("trunk").items()}
