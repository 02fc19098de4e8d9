"""Deep split and divergent ensembles: predictions with an uncertainty for each source of input.

Names load on first use, so importing this module does not load TensorFlow.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from _deepsplit_guard import check_not_shadowed

check_not_shadowed()

if TYPE_CHECKING:
    from configs.errors import InputError, InputWarning
    from features.clustering import cluster_features
    from models.den import (
        BootstrapClassifier,
        BootstrapRegressor,
        BranchCrossentropy,
        BranchMSE,
        BranchNLL,
        DivergentClassifier,
        DivergentRegressor,
        MCDropoutClassifier,
        MCDropoutRegressor,
        SeparateEnsembleClassifier,
        SeparateEnsembleRegressor,
        build_den,
    )
    from models.export import export_model
    from models.forecast import Forecast
    from models.regressors import (
        AEPCRegressor,
        AnchoredEnsembleRegressor,
        DeepEnsembleRegressor,
        DeepSplitRegressor,
        DEPCRegressor,
    )
    from models.saving import load
    from models.split.losses import SplitNLL, as_distribution
    from models.split.network import build_deep_split

__version__ = "0.1.0"

__all__ = [
    "AEPCRegressor",
    "AnchoredEnsembleRegressor",
    "BootstrapClassifier",
    "BootstrapRegressor",
    "BranchCrossentropy",
    "BranchMSE",
    "BranchNLL",
    "DEPCRegressor",
    "DeepEnsembleRegressor",
    "DeepSplitRegressor",
    "DivergentClassifier",
    "DivergentRegressor",
    "Forecast",
    "InputError",
    "InputWarning",
    "MCDropoutClassifier",
    "MCDropoutRegressor",
    "SeparateEnsembleClassifier",
    "SeparateEnsembleRegressor",
    "SplitNLL",
    "as_distribution",
    "build_deep_split",
    "build_den",
    "cluster_features",
    "export_model",
    "load",
]

# Searched in order, so those that need no TensorFlow come first.
_HOMES = (
    "configs.errors",
    "features.clustering",
    "models.forecast",
    "models.saving",
    "models.export",
    "models.regressors",
    "models.split.losses",
    "models.split.network",
    "models.den",
)


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'deepsplit' has no attribute {name!r}")
    return next(getattr(home, name) for home in map(import_module, _HOMES) if hasattr(home, name))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if (
    "keras" in sys.modules
):  # the slow part is done, so let `keras.saving.load_model` know our layers
    import_module("models.regressors")
    import_module("models.den")
