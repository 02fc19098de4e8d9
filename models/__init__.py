"""Layers, trainer, estimators, saving and export. The public names are in `deepsplit`."""

__all__: list[str] = []
