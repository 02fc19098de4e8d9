"""Finds the modules of a package, so that a new source or format is one new file."""

from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import TypeVar

_T = TypeVar("_T")


def modules_of(package: str) -> list[ModuleType]:
    found = iter_modules(import_module(package).__path__)
    return [import_module(f"{package}.{module.name}") for module in found]


def subclasses_in(package: str, base: type[_T]) -> list[type[_T]]:
    """The classes derived from `base` that the package's modules define."""
    return [
        kind
        for module in modules_of(package)
        for kind in vars(module).values()
        if isinstance(kind, type) and issubclass(kind, base) and kind.__module__ == module.__name__
    ]
