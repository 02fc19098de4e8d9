"""Who speaks when, and how fluently: CHAT files and what is counted in them."""

__all__: list[str] = []
