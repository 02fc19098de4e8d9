"""A class, predicted as probabilities."""
