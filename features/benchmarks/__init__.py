"""The data of the published benchmarks: the nine UCI sets and the toy problems."""

__all__: list[str] = []
