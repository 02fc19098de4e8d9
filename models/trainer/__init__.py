"""The compiled trainer: whole epochs inside one XLA function, for any member-axis network."""
