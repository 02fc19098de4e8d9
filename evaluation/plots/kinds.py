"""Windows of a signal."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from configs.plot_style import COLOURS, canvas, label

_MOST_POINTS = 1_000


def plot_windows(windows: Mapping[str, np.ndarray], channels: Sequence[str]) -> Figure:
    """A panel for each (steps, channels) window, on one scale, with a line for each channel."""
    with canvas(len(windows), height=1.9, sharey=True) as (figure, axes):
        for ax, (title, window) in zip(axes, windows.items(), strict=True):
            steps = np.arange(0, len(window), 1 + len(window) // _MOST_POINTS)
            for channel, values, colour in zip(channels, window.T, COLOURS, strict=False):
                ax.plot(steps, values[steps], color=colour, linewidth=1, label=label(channel))
            ax.set_title(label(title))
        figure.supxlabel("Step", fontsize="medium")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure
