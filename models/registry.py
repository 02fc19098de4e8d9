"""The methods and their estimators, for Python, the commands, loading and the reports.

They are found in `models/methods/` and in `models/divergent/methods.py`. An estimator there is a
class that sets `method`, and whose name ends in Regressor or Classifier.
"""

import inspect
import pkgutil
from importlib import import_module
from typing import Any, NamedTuple

_ENDINGS = {"numbers": "Regressor", "classes": "Classifier"}


class MethodInfo(NamedTuple):
    name: str
    title: str
    description: str
    kind: str
    score: str  # what its `history_` holds, if the settings do not decide that
    estimators: dict[str, Any]  # by head

    @property
    def per_source_sigma(self) -> bool:
        return self.kind != "unified"

    def estimator(self, head: str = "numbers") -> Any:
        return self.estimators[head]


def estimators() -> dict[str, Any]:
    """By name. These are all the classes that a saved file can name."""
    files = pkgutil.iter_modules(import_module("models.methods").__path__, "models.methods.")
    return {
        name: value
        for module in [*(file.name for file in files), "models.divergent.methods"]
        for name, value in vars(import_module(module)).items()
        if name.endswith(tuple(_ENDINGS.values())) and "method" in vars(value)
    }


def find_methods(family: str = "sources", head: str = "numbers") -> dict[str, MethodInfo]:
    """By name, the methods of a family ("sources" or "trunk") that have this head."""
    found: dict[str, MethodInfo] = {}
    for name, estimator in sorted(estimators().items(), key=lambda item: item[1].method.rank):
        if (method := estimator.method).family == family:
            summary = " ".join((inspect.getdoc(method) or "").partition("\n\n")[0].split())
            info = MethodInfo(method.name, method.title, summary, method.kind, method.score, {})
            own = next(kind for kind, ending in _ENDINGS.items() if name.endswith(ending))
            found.setdefault(method.name, info).estimators[own] = estimator
    return {name: info for name, info in found.items() if head in info.estimators}
