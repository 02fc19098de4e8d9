"""The work behind `deepsplit mnist`."""

__all__: list[str] = []
