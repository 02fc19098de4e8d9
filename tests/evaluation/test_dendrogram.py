import numpy as np
from scipy.cluster import hierarchy

from evaluation.plots.dendrogram import plot_dendrogram
from features.clustering import FeatureTree


def test_the_drawing_is_scipys_with_a_colour_for_each_cluster():
    rng = np.random.default_rng(0)
    tree = FeatureTree.of(np.tile(rng.normal(size=(99, 3)), 2) + 0.3 * rng.normal(size=(99, 6)))
    [ax] = plot_dendrogram(tree, tree.cut()).axes
    expected = hierarchy.dendrogram(tree.linkage, labels=list(tree.names), no_plot=True)
    links = np.dstack([expected["dcoord"], (np.array(expected["icoord"]) - 5) / 10])
    drawn = np.array(ax.collections[0].get_segments())
    np.testing.assert_allclose(drawn, links[np.argsort(links[:, 1, 0])])
    colours = {text.get_text(): text.get_color() for text in ax.get_yticklabels()}
    assert list(colours) == expected["ivl"]
    assert len(set(colours.values())) == 3
    assert all(colours[first] == colours[second] for first, second in tree.clusters().values())


def test_a_wide_table_is_drawn_without_names():
    tree = FeatureTree.of(np.random.default_rng(0).normal(size=(20, 300)))
    [ax] = plot_dendrogram(tree, tree.cut(at_most=8)).axes
    assert (ax.get_ylabel(), ax.get_yticklabels()) == ("300 columns", [])
