"""Deep split and divergent ensembles: predictions with an uncertainty for each source of input.

Names load on first use, so importing this module does not load TensorFlow.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from _deepsplit_guard import check_not_shadowed

check_not_shadowed()
_registry = import_module("models.registry")

if TYPE_CHECKING:
    from configs.errors import InputError, InputWarning
    from features.clustering import cluster_features
    from features.speech.corpora.table import read_corpus
    from features.speech.source import SpeechSource
    from features.speech.transformer import SpeechFeatures
    from models.class_forecast import ClassForecast
    from models.export import export_model
    from models.forecast import Forecast
    from models.heads.classes.outputs import BranchCrossentropy, SplitCrossentropy
    from models.heads.numbers.outputs import BranchMSE, BranchNLL, SplitNLL, as_distribution
    from models.methods.anchored import AnchoredEnsembleRegressor
    from models.methods.bootstrap import BootstrapClassifier, BootstrapRegressor
    from models.methods.deep_ensemble import DeepEnsembleClassifier, DeepEnsembleRegressor
    from models.methods.deep_split import DeepSplitClassifier, DeepSplitRegressor
    from models.methods.divergent import DivergentClassifier, DivergentRegressor
    from models.methods.dropout import MCDropoutClassifier, MCDropoutRegressor
    from models.methods.per_source import AEPCRegressor, DEPCRegressor
    from models.methods.separate import SeparateEnsembleClassifier, SeparateEnsembleRegressor
    from models.networks.split import build_deep_split
    from models.networks.trunk import build_den
    from models.storage import load
    from models.streams import Monitor, MonitorForecast

__version__ = "0.1.0"

__all__ = [
    "AEPCRegressor",
    "AnchoredEnsembleRegressor",
    "BootstrapClassifier",
    "BootstrapRegressor",
    "BranchCrossentropy",
    "BranchMSE",
    "BranchNLL",
    "ClassForecast",
    "DEPCRegressor",
    "DeepEnsembleClassifier",
    "DeepEnsembleRegressor",
    "DeepSplitClassifier",
    "DeepSplitRegressor",
    "DivergentClassifier",
    "DivergentRegressor",
    "Forecast",
    "InputError",
    "InputWarning",
    "MCDropoutClassifier",
    "MCDropoutRegressor",
    "Monitor",
    "MonitorForecast",
    "SeparateEnsembleClassifier",
    "SeparateEnsembleRegressor",
    "SpeechFeatures",
    "SpeechSource",
    "SplitCrossentropy",
    "SplitNLL",
    "as_distribution",
    "build_deep_split",
    "build_den",
    "cluster_features",
    "export_model",
    "load",
    "read_corpus",
]

# Searched in order, so those that need no TensorFlow come first. Estimators are in the registry.
_HOMES = (
    "configs.errors",
    "features.clustering",
    "models.forecast",
    "models.class_forecast",
    "models.storage",
    "models.export",
    "models.streams",
    "models.heads.numbers.outputs",
    "models.heads.classes.outputs",
    "models.networks.split",
    "models.networks.trunk",
)
_SPEECH_HOMES = {
    "read_corpus": "features.speech.corpora.table",
    "SpeechFeatures": "features.speech.transformer",
    "SpeechSource": "features.speech.source",
}


def __getattr__(name: str) -> Any:
    if name.endswith(("Regressor", "Classifier")) and name in _registry.estimator_names():
        return _registry.estimator_named(name)
    if name not in __all__:
        raise AttributeError(f"module 'deepsplit' has no attribute {name!r}")
    homes = [_SPEECH_HOMES[name]] if name in _SPEECH_HOMES else _HOMES
    return next(getattr(home, name) for home in map(import_module, homes) if hasattr(home, name))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if "keras" in sys.modules:  # the slow part is done, so let Keras's own loader know our layers
    _registry.import_methods()
