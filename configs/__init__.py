"""Presets, the typed settings that validate them, and the errors every layer raises."""

__all__: list[str] = []
