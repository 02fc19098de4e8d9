"""Who speaks when, where people have their own microphones, channels or tracks.

Each person spreads their sound over the channels in their own proportions. Those are found by
clustering the loud frames, and each frame's power is then shared out between the people. So one
person may be heard on both channels, and two may speak at once.
"""

import numpy as np
from scipy import ndimage

from features.speech.speakers.detector import HOP

_SMOOTHING = 9  # frames
_LIVE = 10  # times its own noise that a channel must reach, or it holds nothing but noise
_FAINTEST_CHANNEL = 1e-4  # of the loudest one's power
_LOUD, _AUDIBLE = 0.03, 0.0005  # of a channel's loud speech
_APART = 0.33  # the least difference between two people, in a channel's share of the power
_MAIN_SHARE = 0.75
_FEWEST_FRAMES = 50
_AT_ONCE = 0.1  # the share of a frame's power from which a second person counts as speaking
_SHORTEST_RUN, _LONGEST_DIP = 12, 20  # frames


def frame_power(samples: np.ndarray) -> np.ndarray:
    frames = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    power = np.einsum("fs,fs->f", frames, frames) / HOP - frames.mean(axis=1) ** 2
    return ndimage.uniform_filter1d(power.astype(float), _SMOOTHING).clip(0)


def main_channel(power: np.ndarray) -> int | None:
    """The channel with most of the sound, if one has."""
    totals = power.sum(axis=0)
    return int(totals.argmax()) if totals.max() > _MAIN_SHARE * totals.sum() else None


def split_channels(power: np.ndarray) -> dict[int, np.ndarray]:
    """By a person's main channel, the frames they sound in. Empty if channels tell nobody apart.

    `power` is (frames, channels).
    """
    noise, loud = np.quantile(power, [0.05, 0.99], axis=0)
    live = np.flatnonzero((loud > _LIVE * noise) & (loud > _FAINTEST_CHANNEL * loud.max()))
    if len(live) < 2:
        return {}
    power = ((power - 2 * noise).clip(0) / loud.clip(1e-20))[:, live]  # gains no longer matter
    total = power.sum(axis=1, keepdims=True)
    is_loud = total[:, 0] > _LOUD
    spreads = _spreads(power[is_loud] / total[is_loud])
    if len(spreads) < 2:
        return {}
    own = (power @ np.linalg.pinv(np.array(list(spreads.values())))).clip(0)
    sounding = (total > _AUDIBLE) & (own > _AT_ONCE * own.sum(axis=1, keepdims=True))
    found = {int(live[c]): _smoothed(each) for c, each in zip(spreads, sounding.T, strict=True)}
    return found if all(each.sum() >= _FEWEST_FRAMES for each in found.values()) else {}


def _spreads(shares: np.ndarray) -> dict[int, np.ndarray]:
    """By channel, the usual shares of the person nearest to it. It is k-medians."""
    centres = dict(enumerate(np.eye(shares.shape[1])))
    for _ in range(5):
        distances = [np.abs(shares - centre).sum(axis=1) for centre in centres.values()]
        nearest = np.array(list(centres))[np.argmin(distances, axis=0)]
        kept: dict[int, np.ndarray] = {}
        for channel in sorted(centres, key=lambda channel: -np.sum(nearest == channel)):
            if np.sum(nearest == channel) >= _FEWEST_FRAMES:
                centre = np.median(shares[nearest == channel], axis=0)
                if all(np.abs(centre - other).sum() / 2 >= _APART for other in kept.values()):
                    kept[channel] = centre
        if len(centres := kept) < 2:
            break
    return centres


def _smoothed(sounding: np.ndarray) -> np.ndarray:
    lasting = ndimage.binary_opening(sounding, np.ones(_SHORTEST_RUN))
    return lasting | ndimage.binary_closing(lasting, np.ones(_LONGEST_DIP))
