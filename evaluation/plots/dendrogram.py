"""The tree in which correlated columns join into sources."""

from itertools import cycle

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.cluster import hierarchy

from configs.plot_style import COLOURS, INK, MUTED, canvas, label
from features.clustering import FeatureTree

_MOST_NAMED = 80  # columns; more names would not be legible


def plot_dendrogram(tree: FeatureTree, cut: float) -> Figure:
    """Two or more columns, down the page, with a colour for each cluster below the cut."""
    leaves = len(tree.names)
    order = hierarchy.leaves_list(tree.linkage)
    clusters = hierarchy.fcluster(tree.linkage, cut, criterion="distance")
    palette = dict(zip(dict.fromkeys(clusters), cycle(COLOURS)))  # in the order of the table
    colours = [palette[cluster] for cluster in clusters]
    places = [(0.0, float(row)) for row in np.argsort(order)]
    links = []
    for left, right, distance, _ in tree.linkage:  # scipy's drawing recurses, so fails when wide
        first, second = places[int(left)], places[int(right)]
        links.append([first, (distance, first[1]), (distance, second[1]), second])
        places.append((distance, (first[1] + second[1]) / 2))
        colours.append(colours[int(left)] if distance <= cut else MUTED)
    is_named = leaves <= _MOST_NAMED
    with canvas(height=1.0 + 0.2 * leaves if is_named else 6.0, width=5) as (figure, (ax,)):
        ax.add_collection(LineCollection(links, colors=colours[leaves:], linewidths=1.4))
        ax.axvline(cut, color=INK, linestyle="--", linewidth=1)
        ax.annotate("cut", (cut, 1), xycoords=("data", "axes fraction"), ha="center", va="bottom")
        ax.set_xlim(0, 1.04 * tree.linkage[-1, 2] or 1)
        ax.set_ylim(leaves - 0.4, -0.6)
        ax.set_xlabel("distance: 1 − correlation")
        ax.grid(axis="y", visible=False)
        if is_named:
            ax.set_yticks(range(leaves), [label(tree.names[leaf]) for leaf in order])
            for text, leaf in zip(ax.get_yticklabels(), order, strict=True):
                text.set_color(colours[leaf])
        else:
            ax.set(yticks=[], ylabel=f"{leaves:,} columns")
    return figure
