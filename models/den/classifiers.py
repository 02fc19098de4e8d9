"""Moved to `models.registry`."""

from models.registry import find_methods

DEN_CLASSIFIERS = {name: info.estimator("classes") for name, info in find_methods("trunk").items()}
