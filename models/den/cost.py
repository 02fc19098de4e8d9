"""Moved."""

from models.networks.cost import multiply_adds, parameters

__all__ = ["multiply_adds", "parameters"]
