"""The Keras networks with a branch for each source. Only training and export import them."""
