"""The one flow of `adress`, `tabular`, `predict` and `calibrate`. It begins in flow.py."""
