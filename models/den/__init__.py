"""Divergent ensembles: one shared trunk with independent branches, and their three baselines."""

from models.den.classifiers import (
    BootstrapClassifier,
    DivergentClassifier,
    MCDropoutClassifier,
    SeparateEnsembleClassifier,
)
from models.den.losses import BranchCrossentropy, BranchMSE, BranchNLL
from models.den.network import build_den
from models.den.regressors import (
    BootstrapRegressor,
    DivergentRegressor,
    MCDropoutRegressor,
    SeparateEnsembleRegressor,
)

__all__ = [
    "BootstrapClassifier",
    "BootstrapRegressor",
    "BranchCrossentropy",
    "BranchMSE",
    "BranchNLL",
    "DivergentClassifier",
    "DivergentRegressor",
    "MCDropoutClassifier",
    "MCDropoutRegressor",
    "SeparateEnsembleClassifier",
    "SeparateEnsembleRegressor",
    "build_den",
]
