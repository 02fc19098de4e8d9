"""Deep split and divergent ensembles: predictions with an uncertainty for each source of input.

Names load on first use, so importing this module does not load TensorFlow.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from _deepsplit_guard import check_not_shadowed

check_not_shadowed()
_backend, _registry = import_module("models.backend"), import_module("models.registry")

if TYPE_CHECKING:
    from configs.errors import InputError, InputWarning
    from features.clustering import cluster_features
    from features.source import Source
    from features.sources.image import ImageSource
    from features.sources.text import TextSource
    from features.sources.window import WindowSource
    from features.speech.corpora.table import read_corpus
    from features.speech.source import SpeechSource
    from features.speech.transformer import SpeechFeatures
    from models.divergent.methods import (
        BootstrapClassifier,
        BootstrapRegressor,
        DivergentClassifier,
        DivergentRegressor,
        MCDropoutClassifier,
        MCDropoutRegressor,
        SeparateEnsembleClassifier,
        SeparateEnsembleRegressor,
    )
    from models.divergent.trunk import build_den
    from models.export import export_model
    from models.forecast.classes import ClassForecast
    from models.forecast.numbers import Forecast
    from models.heads.classes.outputs import BranchCrossentropy, SplitCrossentropy
    from models.heads.numbers.outputs import BranchMSE, BranchNLL, SplitNLL, as_distribution
    from models.methods.anchored import AnchoredEnsembleRegressor
    from models.methods.deep_ensemble import DeepEnsembleClassifier, DeepEnsembleRegressor
    from models.methods.deep_split import DeepSplitClassifier, DeepSplitRegressor
    from models.methods.per_source import AEPCRegressor, DEPCRegressor
    from models.networks.split import build_deep_split
    from models.storage import load
    from models.streams import Monitor, MonitorForecast

__version__ = "0.2.0"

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
    "ImageSource",
    "InputError",
    "InputWarning",
    "MCDropoutClassifier",
    "MCDropoutRegressor",
    "Monitor",
    "MonitorForecast",
    "SeparateEnsembleClassifier",
    "SeparateEnsembleRegressor",
    "Source",
    "SpeechFeatures",
    "SpeechSource",
    "SplitCrossentropy",
    "SplitNLL",
    "TextSource",
    "WindowSource",
    "as_distribution",
    "build_deep_split",
    "build_den",
    "cluster_features",
    "export_model",
    "load",
    "read_corpus",
]

# Estimators are in the registry. Only the second group loads TensorFlow.
_HOMES = {
    "configs.errors": ["InputError", "InputWarning"],
    "features.clustering": ["cluster_features"],
    "features.source": ["Source"],
    "features.sources.image": ["ImageSource"],
    "features.sources.text": ["TextSource"],
    "features.sources.window": ["WindowSource"],
    "features.speech.corpora.table": ["read_corpus"],
    "features.speech.source": ["SpeechSource"],
    "features.speech.transformer": ["SpeechFeatures"],
    "models.forecast.classes": ["ClassForecast"],
    "models.export": ["export_model"],
    "models.forecast.numbers": ["Forecast"],
    "models.storage": ["load"],
    "models.streams": ["Monitor", "MonitorForecast"],
}
_KERAS_HOMES = {
    "models.heads.classes.outputs": ["BranchCrossentropy", "SplitCrossentropy"],
    "models.heads.numbers.outputs": ["BranchMSE", "BranchNLL", "SplitNLL", "as_distribution"],
    "models.networks.split": ["build_deep_split"],
    "models.divergent.trunk": ["build_den"],
}


def __getattr__(name: str) -> Any:
    if name.endswith(("Regressor", "Classifier")) and name in _registry.estimators():
        return _registry.estimators()[name]
    for home, names in (_HOMES | _KERAS_HOMES).items():
        if name in names:
            if home in _KERAS_HOMES:
                _backend.register_layers()
            return getattr(import_module(home), name)
    raise AttributeError(f"module 'deepsplit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


# With Keras loaded the slow part is done, so let its own loader know our layers.
if "keras" in sys.modules and _backend.keras_backend() == "tensorflow":
    _backend.register_layers()
