"""Arrays in, figures out, in one style. Nothing here uses pyplot or its global state."""
