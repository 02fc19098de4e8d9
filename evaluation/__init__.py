"""Metrics, audits and plots: arrays in, figures out, for every track."""

__all__: list[str] = []
