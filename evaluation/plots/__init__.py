"""Arrays in, figures out, in one style. Nothing here uses pyplot or its global state."""

from configs.plot_style import ACCENT, ALERT, COLOURS, INK, MUTED, canvas, label
from evaluation.plots.curves import draw_densities
from models.forecast.plots import draw_calibration

__all__ = [
    "ACCENT",
    "ALERT",
    "COLOURS",
    "INK",
    "MUTED",
    "canvas",
    "draw_calibration",
    "draw_densities",
    "label",
]
