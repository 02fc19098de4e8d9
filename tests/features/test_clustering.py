import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy

from features.clustering import FeatureTree, cluster_features

# The deep split paper's Table 5 by column position, with its thresholds. Energy's columns tie.
TABLE_5 = {
    "boston": (0.5, [[0, 2, 4, 6, 8, 9, 10, 12], [1, 5, 7, 11], [3]]),
    "concrete": (0.75, [[0, 5], [1, 3, 7], [2, 4, 6]]),
    "kin8nm": (0.5, [[position] for position in range(8)]),
    "naval": (0.5, [[0, 1, 4], [2, 3, 5, 6, 7, 9, 10, 12, 13, 14, 15]]),
    "power": (0.75, [[0, 1], [2, 3]]),
    "protein": (0.5, [[0, 1, 3, 4, 5, 6, 7], [2], [8]]),
    "wine": (0.5, [[0, 2, 7], [1, 8], [3, 5, 6], [4, 9], [10]]),
    "yacht": (0.75, [[0, 2, 4, 5], [1, 3]]),
}


@pytest.mark.parametrize("name", TABLE_5)
def test_the_papers_clusters_are_reproduced(shared_data, name):
    folder = shared_data / "uci" / name
    features = np.loadtxt(folder / "index_features.txt", dtype=int)
    frame = pd.DataFrame(np.loadtxt(folder / "data.txt")[:, features])
    threshold, expected = TABLE_5[name]
    assert list(cluster_features(frame, threshold).values()) == expected


def test_the_tree_is_scipys_on_correlation_distance():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(200, 6)) @ rng.normal(size=(6, 6))
    expected = hierarchy.linkage(table.T, method="complete", metric="correlation")
    np.testing.assert_allclose(FeatureTree.of(table).linkage, expected, atol=1e-6)


def test_gaps_categories_and_dates_cluster_with_what_they_follow():
    a, b = np.random.default_rng(0).normal(size=(2, 300))
    frame = pd.DataFrame(
        {
            "a": np.where(np.arange(300) % 10, a, np.nan),
            "b": b,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(100 * a, unit="D"),
            "level": np.where(b > -0.3, "high", "low"),
            "constant": 1.0,
        }
    )
    assert cluster_features(frame) == {"cluster_1": ["a", "day"], "cluster_2": ["b", "level"]}


def test_one_column_is_one_source():
    assert cluster_features(np.arange(4.0)[:, None]) == {"cluster_1": ["x0"]}
