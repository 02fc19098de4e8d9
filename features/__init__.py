"""Reading tables, corpora, audio and images into arrays. Never imports TensorFlow."""

__all__: list[str] = []
