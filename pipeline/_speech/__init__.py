"""The speech track's part of `adress`, `transcribe` and `predict`."""
