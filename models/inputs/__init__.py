"""What a user passes to `fit` and `predict`: checked, and divided among the members."""
