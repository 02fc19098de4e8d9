"""Who spoke when in each recording, and how noisy each one is."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from configs.plot_style import ACCENT, ALERT, COLOURS, MUTED, canvas, label

_Spans = Sequence[tuple[float, float]]  # start and end, in seconds
_SILENCE = "#edf0f3"
_GREYS = (MUTED, "#52606d")
_UNCLEAR = COLOURS[1:4]
_MOST_NAMED = 5
_WIDTH = 8  # inches


class Timeline(NamedTuple):
    """`speaker` is the participant's label, and is empty if they are unclear."""

    name: str
    seconds: float
    participant: _Spans
    others: Mapping[str, _Spans]
    speaker: str


def plot_timelines(timelines: Sequence[Timeline]) -> Figure:
    with canvas(height=1.0 + 0.24 * len(timelines), width=_WIDTH) as (figure, (ax,)):
        legend: dict[str, str] = {}
        for row, each in enumerate(timelines):
            bars = [
                ("", _SILENCE, [(0.0, each.seconds)]),
                ("Participant", ACCENT, each.participant),
            ]
            for number, spans in enumerate(each.others.values()):
                if each.speaker:
                    bars.append(("Others", _GREYS[number % 2], spans))
                else:
                    name = ("First", "Second", "Third")[min(number, 2)]
                    bars.append((name, _UNCLEAR[min(number, 2)], spans))
            for name, colour, spans in bars:
                widths = [(start, end - start) for start, end in spans]
                ax.broken_barh(widths, (row - 0.35, 0.7), color=colour, linewidth=0)
                if name and spans:
                    legend.setdefault(name, colour)
        ax.set_yticks(range(len(timelines)), [label(each.name, 16) for each in timelines])
        ax.set(xlabel="Seconds", xlim=(0, None), ylim=(len(timelines) - 0.5, -0.5))
        ax.grid(False)
        patches = [Patch(color=colour, label=name) for name, colour in legend.items()]
        figure.legend(
            handles=patches, loc="outside upper left", ncols=5, handlelength=0.8, columnspacing=0.9
        )
    return figure


def plot_quality(names: Sequence[str], decibels: np.ndarray, noisy: float) -> Figure:
    with canvas(height=2.6) as (figure, (ax,)):
        order = np.arange(1, len(names) + 1)
        ax.scatter(order, decibels, color=np.where(decibels < noisy, ALERT, ACCENT), s=16)
        ax.axhline(noisy, color=MUTED, linestyle="--", linewidth=1)
        for at in np.argsort(decibels)[:_MOST_NAMED]:
            if decibels[at] < noisy:
                point = (order[at], decibels[at])
                ax.annotate(label(names[at], 16), point, (4, 2), textcoords="offset points")
        ax.set(xlabel="Recording, in the order of quality.csv", ylabel="Signal to noise (dB)")
        ax.set_ylim(bottom=min(0, np.nanmin(decibels) - 2))
        ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return figure
