"""The speech track's part of `adress` and `predict`."""

from pipeline._speech.applying import is_speech_model, predict_recordings

__all__ = ["is_speech_model", "predict_recordings"]
