"""Silero's voice activity detector, run over many frames at once.

Its weights are read from the makers' package. The package is not imported, because that would set
PyTorch to one thread for the whole process.
"""

from functools import cache
from importlib import metadata
from typing import Any

import numpy as np
from scipy import ndimage

RATE = 16_000
HOP = RATE // 100  # everything here counts in frames of 10 ms

_STEP, _CONTEXT = 512, 64  # samples
_STEPS_AT_ONCE = 2048
_PEAK = 0.5
_BEGINS, _GOES_ON = 0.5, 0.2  # a stretch must reach the first, and lasts while above the second
_MARGIN = 3  # frames
_STRIDES = {"conv1": 1, "conv2": 2, "conv3": 2, "conv4": 1}


def detect_speech(samples: np.ndarray) -> np.ndarray:
    """For each frame of 10 ms, whether someone speaks, whatever the recording's gain."""
    peak = float(np.quantile(np.abs(samples[::7]), 0.9995))
    chances = speech_probability(samples, _PEAK / max(peak, 1e-4))
    stretches, _ = ndimage.label(chances > _GOES_ON)
    is_speech = np.isin(stretches, stretches[chances > _BEGINS])
    return ndimage.binary_dilation(is_speech, iterations=_MARGIN)


def speech_probability(samples: np.ndarray, gain: float = 1.0) -> np.ndarray:
    """For each frame of 10 ms, the probability that someone speaks."""
    import torch
    from torch.nn import functional

    weights, lstm = _network()
    padded = np.pad(samples, (_CONTEXT, -len(samples) % _STEP))
    steps = torch.from_numpy(padded).unfold(0, _CONTEXT + _STEP, _STEP)
    state, chances = None, []
    with torch.inference_mode():
        for batch in steps.split(_STEPS_AT_ONCE):
            x = functional.pad(gain * batch[:, None], (0, _CONTEXT), "reflect")
            x = torch.hypot(
                *functional.conv1d(x, weights["stft_conv.weight"], None, 128).chunk(2, 1)
            )
            for name, stride in _STRIDES.items():
                kernel, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
                x = functional.conv1d(x, kernel, bias, stride, 1).relu()
            x, state = lstm(x[..., 0], state)
            logits = x.relu() @ weights["final_conv.weight"].ravel() + weights["final_conv.bias"]
            chances.append(logits.sigmoid().numpy())
    return np.concatenate(chances)[np.arange(len(samples) // HOP) * HOP // _STEP]


@cache
def _network() -> tuple[dict[str, Any], Any]:
    import torch
    from safetensors.torch import load_file

    package = metadata.distribution("silero-vad")
    weights = load_file(str(package.locate_file("silero_vad/data/silero_vad_16k.safetensors")))
    lstm = torch.nn.LSTM(128, 128, device="meta")  # no random start, so no generator is touched
    cell = {name: weights[f"lstm_cell.{name.removesuffix('_l0')}"] for name in lstm.state_dict()}
    lstm.load_state_dict(cell, assign=True)
    return weights, lstm
