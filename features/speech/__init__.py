"""From a folder of recordings and transcripts to the speech feature sets."""

__all__: list[str] = []
