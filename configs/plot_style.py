"""How every plot looks. It stands here because both `models` and `evaluation` draw."""

import io
import math
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, LogFormatterMathtext

INK = "#1f2933"
MUTED = "#8793a1"
ACCENT = "#1f6fb2"
ALERT = "#cf4b14"
COLOURS = (ACCENT, "#e08e0b", "#0f9670", "#b8589a", "#56b4e9", ALERT, "#6f5bb5", "#7a6a4f")
"""In an order that stays distinct to colour-blind readers."""

NARROW = 4.4
"""In inches: a figure that is legible on a phone, and fits twice across a laptop."""

_WIDTH_INCHES = 9.0
_WIDEST_PANEL_INCHES = 6.4
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a column may be called "$ in $"
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "svg.fonttype": "none",  # so the browser supplies the letters of any script
    "svg.hashsalt": "deepsplit",
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9.5,
    "text.color": INK,
    "figure.facecolor": "white",
    "axes.facecolor": "white",
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.edgecolor": "#c3cad3",
    "axes.labelcolor": INK,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # fixed, which spares a costly search for overlaps
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#edf0f3",
    "xtick.color": "#c3cad3",
    "ytick.color": "#c3cad3",
    "xtick.labelcolor": "#52606d",
    "ytick.labelcolor": "#52606d",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.7,
    "lines.markersize": 4.5,
}
_style_lock = threading.RLock()  # Matplotlib's settings are global


class _PlainMinorLabels(LogFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:,.10g}" if super().__call__(x, pos) else ""


def _plain_log_labels(figure: Figure) -> None:
    for axis in (axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatterMathtext):  # maths is off
            axis.set_major_formatter("{x:,.10g}")
        if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
            axis.set_minor_formatter(_PlainMinorLabels())


class StyledFigure(Figure):
    """Keeps its style wherever it is drawn, and shows in a notebook without pyplot."""

    def draw(self, renderer: Any) -> None:
        _plain_log_labels(self)
        with _styled():
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=100)
        return buffer.getvalue()


@contextmanager
def canvas(
    panels: int = 1,
    columns: int = 3,
    height: float = 3.0,
    *,
    width: float | None = None,
    sharex: bool = False,
    sharey: bool = False,
) -> Iterator[tuple[StyledFigure, list[Axes]]]:
    """A figure and its panels, each row `height` inches tall. Draw on them inside the block."""
    columns = min(columns, panels)
    rows = math.ceil(panels / columns)
    size = (width or min(_WIDTH_INCHES, _WIDEST_PANEL_INCHES * columns), height * rows)
    with _styled():
        figure = StyledFigure(figsize=size, layout="constrained")
        axes = list(
            figure.subplots(rows, columns, squeeze=False, sharex=sharex, sharey=sharey).flat
        )
        for position in range(panels, len(axes)):
            axes[position].remove()
            axes[position - columns].tick_params(labelbottom=True)
        yield figure, axes[:panels]


def as_svg(figure: Figure) -> str:
    """It fixes the figure's layout."""
    buffer = io.StringIO()
    with _styled():
        if engine := figure.get_layout_engine():  # left to `savefig`, all would be drawn twice
            _plain_log_labels(figure)
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return _UNPRINTABLE.sub(" ", buffer.getvalue())  # XML forbids control characters


def label(text: object, longest: int = 30) -> str:
    """A user's name, fit for a plot: one short line that a legend will not hide."""
    line = " ".join(_UNPRINTABLE.sub(" ", str(text)).split())
    if len(line) > longest:  # similar names tend to differ at the end
        line = f"{line[: longest - 9]}…{line[-8:]}"
    return f" {line}" if line.startswith("_") else line


@contextmanager
def _styled() -> Iterator[None]:
    with _style_lock, matplotlib.rc_context(_STYLE):
        yield
