"""Deep split and divergent ensembles: predictions with an uncertainty for each source of input.

Names load on first use, so importing this module does not load TensorFlow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from _deepsplit_guard import check_not_shadowed

check_not_shadowed()

if TYPE_CHECKING:
    from configs.errors import InputError, InputWarning
    from features.clustering import cluster_features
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
    "DEPCRegressor",
    "DeepEnsembleRegressor",
    "DeepSplitRegressor",
    "Forecast",
    "InputError",
    "InputWarning",
    "SplitNLL",
    "as_distribution",
    "build_deep_split",
    "cluster_features",
    "load",
]

_HOMES = {
    "configs.errors": ["InputError", "InputWarning"],
    "features.clustering": ["cluster_features"],
    "models.forecast": ["Forecast"],
    "models.regressors": [
        "AEPCRegressor",
        "AnchoredEnsembleRegressor",
        "DEPCRegressor",
        "DeepEnsembleRegressor",
        "DeepSplitRegressor",
    ],
    "models.saving": ["load"],
    "models.split.losses": ["SplitNLL", "as_distribution"],
    "models.split.network": ["build_deep_split"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home), name)
    raise AttributeError(f"module 'deepsplit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
