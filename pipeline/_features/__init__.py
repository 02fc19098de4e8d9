"""The report of the `features` command."""
