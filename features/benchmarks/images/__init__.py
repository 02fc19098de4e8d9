"""Image files, and the sets of the digit benchmark."""

__all__: list[str] = []
