"""The methods in `models/methods/`, for Python, the commands, loading and the reports.

Their files are parsed, not imported, so that `--help` need not wait for TensorFlow. A class there
that sets `name` is a method, and its estimators are `<Class>Regressor` and `<Class>Classifier`.
"""

import ast
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from models.backend import require_tensorflow

_PACKAGE = "models.methods"
_SUFFIXES = {"numbers": "Regressor", "classes": "Classifier"}
_BASES = {"SourceMethod": {"family": "sources"}, "TrunkMethod": {"family": "trunk"}}


class MethodInfo(NamedTuple):
    module: str
    estimators: dict[str, str]  # class names, by head
    description: str
    family: str
    name: str
    title: str
    kind: str = "unified"
    score: str = ""  # what its `history_` holds, if the settings do not decide that
    rank: int = 100  # its place in lists

    @property
    def per_source_sigma(self) -> bool:
        return self.kind != "unified"

    def estimator(self, head: str = "numbers") -> Any:
        return estimator_named(self.estimators[head])


def find_methods(family: str = "sources", head: str = "numbers") -> dict[str, MethodInfo]:
    """By name, the methods of a family ("sources" or "trunk") that have this head."""
    found = (info for info in _methods() if info.family == family and head in info.estimators)
    return {info.name: info for info in sorted(found, key=lambda info: info.rank)}


def estimator_names() -> dict[str, str]:
    """Each estimator's module. These are all the classes that a saved file can name."""
    return {name: info.module for info in _methods() for name in info.estimators.values()}


def estimator_named(name: str) -> Any:
    if name not in estimator_names():
        raise ValueError(f"there is no estimator {name!r}")
    require_tensorflow()
    return getattr(import_module(estimator_names()[name]), name)


def import_methods() -> None:
    """Tells Keras of every layer and loss that a saved file may hold."""
    require_tensorflow()
    for info in _methods():
        import_module(info.module)


def _methods() -> Iterator[MethodInfo]:
    files = (file for at in import_module(_PACKAGE).__path__ for file in Path(at).glob("*.py"))
    classes = {node.name: (file, node) for file in sorted(files) for node in _classes_in(file)}

    def inherited(name: str) -> dict[str, Any]:
        if name not in classes:
            return _BASES.get(name, {})
        node = classes[name][1]
        return (inherited(ast.unparse(node.bases[0])) if node.bases else {}) | _constants(node)

    for name, (file, node) in classes.items():
        if "name" in _constants(node) and "family" in (constants := inherited(name)):
            heads = {head: name + end for head, end in _SUFFIXES.items() if name + end in classes}
            summary = " ".join((ast.get_docstring(node) or "").partition("\n\n")[0].split())
            yield MethodInfo(f"{_PACKAGE}.{file.stem}", heads, summary, **constants)


@cache
def _classes_in(file: Path) -> list[ast.ClassDef]:
    return [node for node in ast.parse(file.read_bytes()).body if isinstance(node, ast.ClassDef)]


def _constants(node: ast.ClassDef) -> dict[str, Any]:
    return {
        name: line.value.value
        for line in node.body
        if isinstance(line, ast.Assign) and isinstance(line.value, ast.Constant)
        if (name := ast.unparse(line.targets[0])) in MethodInfo._fields
    }
