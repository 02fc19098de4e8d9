"""A number, predicted as a mixture of the members' Gaussians."""
