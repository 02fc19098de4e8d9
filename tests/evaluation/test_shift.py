from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from evaluation.shift import (
    FaultyRows,
    columns_to_shift,
    inject_faults,
    score_blame,
    shift_column,
)

SOURCES = {"pair": ["a", "b"], "single": ["c"]}
SCALE = np.array([1.0, 100.0, 0.01])


def table(rows, seed):
    values = np.random.default_rng(seed).normal(5, 1, (rows, 3)) * SCALE
    return pd.DataFrame(values, columns=list("abc"))


def test_each_fault_breaks_one_cell_by_the_stated_amount():
    clean, train = table(3000, 0), table(3000, 1)
    faulty = inject_faults(clean, train, np.random.default_rng(0))
    before, after = clean.to_numpy()[faulty.row], faulty.frame.to_numpy()
    changed = after != before
    assert (changed.sum(axis=1) == 1).all()
    np.testing.assert_array_equal(clean.columns[changed.argmax(axis=1)], faulty.column)

    in_sd = pd.Series(((after - before) / train.std(ddof=0).to_numpy())[changed], faulty.fault)
    assert in_sd["shift_6sd"].abs().mean() == pytest.approx(6, abs=0.15)
    assert in_sd["shift_6sd"].abs().std() == pytest.approx(2, abs=0.15)
    assert (in_sd["shift_6sd"] > 0).mean() == pytest.approx(0.5, abs=0.05)
    np.testing.assert_allclose(in_sd["shift_3sd"].abs(), 3)
    assert in_sd["noise"].std() == pytest.approx(1, abs=0.05)
    np.testing.assert_allclose((after / before)[changed][faulty.fault == "unit_change"], 2.54)
    assert np.isin(after[changed][faulty.fault == "stuck"], train).all()


def test_a_fault_that_changes_nothing_is_not_counted():
    zeros = pd.DataFrame({"a": np.zeros(10)})
    faulty = inject_faults(zeros, table(20, 0), np.random.default_rng(0))
    assert set(faulty.fault) == {"shift_6sd", "shift_3sd", "stuck", "noise"}


def test_blame_on_a_worked_example():
    faulty = FaultyRows(
        frame=table(3, 0),
        fault=np.array(["noise"] * 3),
        row=np.array([1, 0, 1]),
        column=np.array(["a", "c", "c"]),
    )
    before = SimpleNamespace(source_sigma=pd.DataFrame({"pair": [10.0, 1], "single": [1.0, 4]}))
    after = SimpleNamespace(
        source_sigma=pd.DataFrame({"pair": [2.0, 12, 3], "single": [6.0, 2, 4]}),
        novelty=pd.DataFrame({"pair": [0.9, 1, 0.8], "single": [0.1, 1, 0.2]}),
        suspect=np.array(["pair", "", "pair"]),
        conflict=pd.DataFrame({"a": [0.5, 0, 0], "b": [0.9, 0, 0], "c": [0.1, 1, 0.3]}),
    )
    blame = score_blame(faulty, before, after, SOURCES)
    assert blame.drop(columns="fault").to_dict("list") == {
        "chance": [0.5, 0.5, 0.5],
        "largest": [1, 0, 0],
        "sigma": [1, 1, 0],
        "novelty": [1, 0.5, 0],
        "suspect": [1, 0, 0],
        "conflict": [0, 1, 1],
    }


def test_the_papers_shift_moves_one_column_of_each_of_two_sources():
    rng = np.random.default_rng(0)
    chosen = columns_to_shift(SOURCES, rng)
    assert list(chosen) == ["pair", "single"]
    assert all(column in SOURCES[source] for source, column in chosen.items())
    clean = table(2000, 0)
    moved = (shift_column(clean, table(2000, 1), "b", rng) - clean) / SCALE
    assert moved.mean().to_list() == pytest.approx([0, 6, 0], abs=0.2)
