"""What `features`, `adress` and `predict` write about the recordings themselves."""
