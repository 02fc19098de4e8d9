"""Models that earlier releases stored must give the answers that they gave then."""

import io
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from deepsplit import DeepSplitRegressor, InputError, load
from models.export import LiteModel

FIXTURES = Path(__file__).parent / "fixtures"
STORE = runpy.run_path(str(FIXTURES / "store.py"))
EXAMPLES = STORE["examples"]()
STORED = sorted(file.parent for file in FIXTURES.glob("format_*/*/estimator.json"))
MONITORS = sorted(FIXTURES.glob("format_*/monitor"))


def assert_as_stored(now, path):
    then = pd.read_csv(path.with_suffix(".csv"))
    found = pd.read_csv(io.StringIO(now.to_csv(index=False)))
    if "ood_score" in then:
        # It takes the log of a disagreement that may be mere rounding, which differs by processor.
        np.testing.assert_allclose(found.pop("ood_score"), then.pop("ood_score"), atol=5e-3)
    pd.testing.assert_frame_equal(
        found[then.columns], then, check_dtype=False, rtol=1e-4, atol=1e-4
    )


def assert_answers_as_stored(model, path, X, y):
    assert_as_stored(STORE["answers"](model, X, y), path)


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_model_repeats_its_answers(path):
    example, X, y = EXAMPLES[path.name]
    model = load(path)
    # A user's subclass comes back as the estimator that it extends.
    assert type(model) is (DeepSplitRegressor if path.name == "averaging" else type(example))
    assert (model.preset, model.settings) == (example.preset, example.settings)
    assert list(model.history_) == ["epoch", "member", "training", "validation"]
    assert_answers_as_stored(model, path, X, y)


def test_the_first_format_holds_all_thirteen_estimators():
    kinds = {type(EXAMPLES[path.name][0]) for path in STORED if path.parent.name == "format_1"}
    assert len(kinds) == 13


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_model_saved_again_answers_alike(path, tmp_path):
    load(path).save(tmp_path / "again")
    assert_answers_as_stored(load(tmp_path / "again"), path, *EXAMPLES[path.name][1:])


@pytest.mark.parametrize("name", STORE["EXPLAINED"])
def test_a_stored_model_repeats_its_explanations(name):
    now = STORE["explanations"](load(FIXTURES / "format_2" / name), EXAMPLES[name][1])
    assert_as_stored(now, FIXTURES / "format_2" / f"{name}_parts")


@pytest.mark.parametrize("name", ["sequence", "anchored"])
def test_an_old_model_explains_its_stored_estimates(name):
    path, X = FIXTURES / "format_1" / name, STORE["first_rows"](EXAMPLES[name][1])
    parts = load(path).explain(X, by="column")
    np.testing.assert_allclose(parts.sum(axis=1), pd.read_csv(f"{path}.csv")["mean"], atol=1e-4)


@pytest.mark.parametrize("path", MONITORS, ids=lambda path: path.parent.name)
def test_a_stored_monitor_goes_on_as_it_would_have(path):
    monitor = load(path)
    assert (monitor.rows, monitor.waiting) == (60, 3)
    assert_as_stored(STORE["later_answers"](monitor), path)


def test_a_stored_monitor_keeps_its_waiting_rows_and_its_time():
    path, (X, _, times) = FIXTURES / "format_2" / "timed_monitor", STORE["timed_log"]()
    monitor = load(path)
    with pytest.raises(InputError, match="repeats the time"):
        monitor.predict(X[59:60], times[59:60])
    assert_as_stored(STORE["later_timed_answers"](monitor), path)


@pytest.mark.slow
def test_a_stored_keras_file_repeats_its_answers_and_trains_on():
    networks, paths = STORE["networks"](), sorted(FIXTURES.glob("format_*/*.keras"))
    assert {path.stem for path in paths} == set(networks)
    for path in paths:
        _, loss, X, y = networks[path.stem]
        network = load(path)
        assert_answers_as_stored(network, path, X, y)
        assert type(network.loss) is type(loss)
        assert np.isfinite(network.train_on_batch(X, y))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["few_rows", "classes"])
def test_a_stored_network_that_ends_in_a_linear_model_repeats_its_outputs(name):
    """These are the `network_` of the models of that name, each saved by Keras."""
    network = load(path := FIXTURES / "format_2" / "networks" / f"{name}.keras")
    widths = {source: tensor.shape[1] for source, tensor in network.input.items()}
    X = {source: np.sin(np.arange(3 * n, dtype="f")).reshape(3, n) for source, n in widths.items()}
    X["source_0"][0] = np.nan
    np.testing.assert_allclose(network(X), np.load(path.with_suffix(".npy")), rtol=1e-4, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["set_aside", "den_table", "den_images"])
def test_an_old_model_exports_its_stored_answers(name, tmp_path):
    path, X = FIXTURES / "format_1" / name, STORE["first_rows"](EXAMPLES[name][1])
    model, then = load(path), pd.read_csv(path.with_suffix(".csv"))
    raw = model.raw_inputs(X)
    found = LiteModel(model.export(tmp_path / "model.tflite").path).predict(raw)
    if name == "den_images":
        np.testing.assert_allclose(found["probabilities"], then[["high", "low"]], atol=1e-4)
    else:
        for output in ("mean", "sigma", "lower", "upper"):
            np.testing.assert_allclose(found[output], then[output], rtol=1e-4, atol=1e-4)
