import warnings

import numpy as np
import pandas as pd
import pytest

from configs.errors import InputWarning
from configs.uci import set_names
from features.benchmarks.uci import load_uci
from features.outliers import far_values, usable_targets
from features.schema import Schema


@pytest.fixture
def plant():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"heat": rng.normal(70, 5, 200), "damp": rng.uniform(0.1, 0.9, 200)})


def test_a_wild_cell_is_named_and_treated_as_missing(plant):
    wild = plant.copy()
    wild.loc[[7, 9], "heat"] = 1e30, -3e12
    with pytest.warns(InputWarning) as caught:
        schema = Schema.infer(wild, "each")
    assert "'heat', row 7: 1e+30" in str(caught[0].message)
    assert "'heat', row 9: -3e+12" in str(caught[1].message)
    schema = Schema.model_validate_json(schema.model_dump_json())
    expected = plant["heat"].mask(plant.index.isin([7, 9]))
    np.testing.assert_allclose(schema.encode(wild)["heat"][:, 0], expected, rtol=1e-6)
    assert wild.loc[7, "heat"] == 1e30


@pytest.mark.parametrize("code", [-200, 65535, -99.9])
def test_a_repeated_code_is_named_and_stays_apart_without_swamping_the_column(plant, code):
    coded = plant.mask(np.tile(plant.index % 8 == 0, (2, 1)).T, code)
    with pytest.warns(InputWarning, match=f"{code} repeats.*'heat', 'damp'.*--missing {code}"):
        damp = Schema.infer(coded, "each").encode(coded)["damp"][:, 0]
    assert damp.std() < 2 * plant["damp"].std()
    assert not 0.1 <= damp[0] <= 0.9


def test_targets_lose_wild_cells_and_codes_but_not_a_real_limit(plant):
    y = plant["heat"]
    for value, rows, dropped in [(1e30, [3], 1), (-200, [1, 2, 3], 3), (3600, [1, 2, 3], 0)]:
        with pytest.warns(InputWarning, match="'heat'"):
            assert np.sum(~usable_targets(y.mask(y.index.isin(rows), value))) == dropped


def test_ordinary_columns_have_no_far_values():
    rng = np.random.default_rng(0)
    for rows in (20, 60, 2000) * 10:
        for values in (
            rng.normal(size=rows),
            rng.lognormal(size=rows).round(1),
            rng.poisson(2, rows).astype(float),
            rng.choice([0.0, 1, 2, 24], rows),
            rng.exponential(size=rows) * (rng.random(rows) < 0.2),
            np.where(np.arange(rows) % 4, 0, rng.normal(220, 5, rows)),
        ):
            assert far_values(values) == []


def test_the_uci_sets_are_untouched(shared_data):
    for name in set_names():
        loaded = load_uci(name, shared_data)
        with warnings.catch_warnings(action="error"):
            for train, _ in loaded.splits():
                assert usable_targets(loaded.y[train]).all()
                assert not any(map(far_values, loaded.X.to_numpy()[train].T))
