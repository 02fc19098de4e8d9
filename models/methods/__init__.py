"""A file for each method. `models.registry` finds them; docs/extending.md says how to add one."""
