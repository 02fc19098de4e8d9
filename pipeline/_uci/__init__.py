"""The work behind `deepsplit uci`."""

from pipeline._uci.benchmark import benchmark

__all__ = ["benchmark"]
