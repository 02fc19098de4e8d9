"""The reproductions of the two papers: the UCI sets, MNIST and the toy problems."""
