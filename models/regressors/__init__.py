"""The deep split ensemble and the paper's baselines, as scikit-learn regressors."""

from models.regressors.estimators import (
    REGRESSORS,
    AEPCRegressor,
    AnchoredEnsembleRegressor,
    DeepEnsembleRegressor,
    DeepSplitRegressor,
    DEPCRegressor,
)

__all__ = [
    "REGRESSORS",
    "AEPCRegressor",
    "AnchoredEnsembleRegressor",
    "DEPCRegressor",
    "DeepEnsembleRegressor",
    "DeepSplitRegressor",
]
