import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import roc_auc_score

from configs.errors import InputError
from features.measuring import File
from features.schema import Schema
from features.signal_files import read_signal
from features.sources.window import WindowSource, measure_samples

RNG = np.random.default_rng(0)


def tremors(rows, steps=(48, 49)):
    """Two channels, one of which trembles at one of two rates."""
    is_fast, windows = RNG.random(rows) < 0.5, []
    for fast in is_fast:
        windows.append(RNG.normal(size=(RNG.integers(*steps), 2)) / 2)
        windows[-1][:, 1] += np.sin(np.arange(len(windows[-1])) * (0.6 + 0.3 * fast) + RNG.normal())
    return windows, pd.Series(is_fast, dtype="category")


def test_named_measures_are_what_their_names_say():
    window = RNG.gamma(2, size=(200, 2)) @ [[1, 0.5], [0, 1]]
    source = WindowSource("w")
    measured = source.measure({"w": pd.DataFrame(window, columns=["x", "y"])})
    found = dict(zip(source.measure_names(), source.transform([measured])[0], strict=True))
    x, y = window.T
    expected = {
        "x: mean": x.mean(),
        "y: spread": y.std(),
        "y: highest value": y.max(),
        "x: lowest value": x.min(),
        "x: skew": stats.skew(x),
        "magnitude: mean": np.hypot(x, y).mean(),
        "x and y: correlation": np.corrcoef(x, y)[0, 1],
        "y: change over 4 step(s)": np.mean((y[4:] - y[:-4]) ** 2) / y.var(),
    }
    assert_allclose([found[name] for name in expected], list(expected.values()), rtol=2e-3)


def test_padding_with_nan_changes_no_measure():
    window = RNG.normal(size=(1, 30, 3)).astype("f4")
    longer = np.pad(window, [(0, 0), (4, 50), (0, 0)], constant_values=np.nan)
    assert_allclose(measure_samples(longer), measure_samples(window), atol=1e-5)


def test_windows_of_any_length_are_learnt_from():
    (old, y), (new, truth) = tremors(60, (30, 90)), tremors(40, (30, 200))
    schema = Schema.learn({"hand": old}, y=y)[0]
    raw = schema.encode({"hand": [*new, None, np.full((9, 2), np.nan)]})["hand"]
    assert roc_auc_score(truth, raw[:40, 0]) > 0.98
    assert np.isnan(raw[40:]).all()
    assert schema.device_shapes == {"hand": (3,)}


def test_windows_of_one_length_reach_a_device_as_samples():
    windows, y = tremors(60)
    X = {"hand": np.array(windows)}
    schema = Schema.restore(*Schema.learn(X, y=y)[0].save())
    X["hand"][0], X["hand"][1, 7:12], X["hand"][2, :, 0] = np.nan, np.nan, np.nan
    assert schema.device_shapes == {"hand": (48, 2)}
    raw = schema.from_device(schema.device_inputs(X))["hand"]
    assert_allclose(raw, schema.encode(X)["hand"], atol=1e-4)
    assert np.isnan(raw).any(axis=1).nonzero()[0].tolist() == [0]


def test_the_paper_and_interventions_keep_their_sequences():
    windows, y = tremors(10)
    X = dict.fromkeys(["hand", "interventions"], np.array(windows))
    assert [source.steps for source in Schema.learn(X, y=y)[0].sources] == [None, 48]
    assert [source.steps for source in Schema.learn(X, y=y, sequences=True)[0].sources] == [48, 48]


def test_files_give_what_arrays_do_whatever_the_order_of_their_channels(tmp_path):
    windows, y = tremors(30)
    paths = [tmp_path / f"{row}.csv" for row in range(30)]
    for row, (window, path) in enumerate(zip(windows, paths, strict=True)):
        table = pd.DataFrame(window, columns=["up", "across"]).rename_axis("time")
        table.iloc[:, :: -1 if row % 7 == 3 else 1].to_csv(path)
    np.save(paths[5].with_suffix(".npy"), windows[5])
    paths[5] = paths[5].with_suffix(".npy")
    schema, raw = Schema.learn(pd.DataFrame({"hand": paths}), y=y)
    assert_allclose(raw["hand"], Schema.learn({"hand": windows}, y=y)[1]["hand"], atol=1e-4)
    paths[0].write_text("up,down\n1,2\n3,4\n")
    with pytest.raises(InputError, match=r"row 0: .*0.csv has the channels 'up', 'down', but"):
        schema.encode(pd.DataFrame({"hand": paths}))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1.5,2\n3,4\n", None),
        ("0,1\n1.5,2\n3,4\n", None),
        (",0,1\n0,1.5,2\n1,3,4\n", None),
        ("1.5e0 2\n  3  4\n\n", None),
        ("# a b\n1.5 2\n3 4\n", ["a", "b"]),
        ('\ufeff"a";"b"\r\n1,5;2\r\n3;4\r\n', ["a", "b"]),
        ("Time (s)\ta\tb\n0.0\t1.5\t2\n0.1\t3\t4\n", ["a", "b"]),
        ("timestamp,a,b\n2024-01-01T10:00,1.5,2\n2024-01-01T10:01,3,4\n", ["a", "b"]),
    ],
)
def test_a_signal_is_read_as_people_save_it(tmp_path, text, names):
    (path := tmp_path / "signal.csv").write_bytes(text.encode())
    values, found = read_signal(File(path, ""))
    assert (values.tolist(), found) == ([[1.5, 2], [3, 4]], names)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n", "no signal"),
        (b"a,b\n1,2\n3,oops\n", "column 2, step 2 is not a number"),
        (b"a,b\n1,2,3\n", "2 names for 3 columns"),
        (b"\x93NUMPY\x01\x00{", "damaged"),
    ],
)
def test_a_file_that_is_no_signal_is_refused(tmp_path, content, message):
    (path := tmp_path / "signal.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_signal(File(path, ""))


@pytest.mark.parametrize("steps", [2, 4, 40])
def test_rounding_alone_moves_no_estimate(steps):
    """Standardised windows all have one mean and spread, and short ones no fourth wave."""
    windows = stats.zscore(RNG.normal(size=(60, steps, 2)), axis=1)
    schema = Schema.learn({"w": windows}, y=pd.Series(windows[:, -1, 0]))[0]
    nudged = windows * (1 + 2e-7 * RNG.normal(size=windows.shape))
    assert_allclose(
        schema.encode({"w": nudged})["w"], schema.encode({"w": windows})["w"], atol=1e-3
    )
