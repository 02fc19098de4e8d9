import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

from configs.errors import InputWarning
from features.schema import Schema
from models.encoding import fit_encoder
from models.missing import presence
from models.trust.distance import column_scales, fit_distance, squared_distance
from models.trust.novelty import fit_novelty
from models.trust.ranks import fit_ranks, tail_share

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LOADINGS = np.random.default_rng(9).normal(size=(3, 120))
NAMES = ["lab", "sequence", "reduced", "wide", "site"]


def draw(rows, seed):
    rng = np.random.default_rng(seed)
    lab = pd.DataFrame(
        rng.normal(size=(rows, 1)) + 0.2 * rng.normal(size=(rows, 3)), None, [*"abc"]
    )
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(300, size=rows), "D")
    return {
        "lab": lab.assign(dose=rng.lognormal(size=rows), volts=5.0, day=day),
        "sequence": rng.normal(size=(rows, 16, 2)).cumsum(axis=1),
        "reduced": rng.normal(size=(rows, 3)) @ LOADINGS + 0.1 * rng.normal(size=(rows, 120)),
        "wide": rng.normal(size=(rows, 90)),
        "site": pd.Series(rng.choice(["north", "south"], rows, p=[0.8, 0.2])),
    }


def fitted(X, components=None, **options):
    schema = Schema.infer(X)
    raw, counts = schema.encode(X), components or {}
    encoders = [fit_encoder(s, raw[s.name], counts.get(s.name))[0] for s in schema.sources]
    novelty, held_out = fit_novelty(schema.sources, encoders, raw, **options)

    def judge(new):
        parts, names = list(schema.encode(new).values()), [source.name for source in schema.sources]
        scores = [
            detector(x, expanded := encoder.expand(x), encoder.reduce(expanded))[0]
            for detector, encoder, x in zip(novelty.detectors, encoders, parts, strict=True)
        ]
        found = novelty.judge(np.hstack(scores), ~presence(parts))
        return pd.DataFrame(found["novelty"], columns=names), np.array([*names, ""])[
            found["suspect"]
        ]

    judge.held_out = held_out
    return judge


@pytest.fixture(scope="module")
def judge():
    return fitted(draw(1500, 0), components={"reduced": 3})


def test_clean_rows_are_uniform_and_rarely_flagged(judge):
    novelty, suspect = judge(draw(4000, 1))
    for position, name in enumerate(NAMES[:4]):
        assert kstest(novelty[name], "uniform").statistic < 0.06, name
        assert kstest(judge.held_out["novelty"][:, position], "uniform").statistic < 0.02, name
    assert 0.002 < np.mean(suspect != "") < 0.02
    assert "site" not in suspect


FAULTS = {
    "below a hard edge": ("lab", lambda lab, rng: lab.assign(dose=-2.0)),
    "a broken relation": ("lab", lambda lab, rng: lab.assign(a=1.5, b=-1.5)),
    "a constant that changes": ("lab", lambda lab, rng: lab.assign(volts=5.5)),
    "a date a century out": ("lab", lambda lab, rng: lab.assign(day=pd.Timestamp("1920-01-01"))),
    "steps out of order": ("sequence", lambda x, rng: x + 4 * (-1) ** np.arange(16)[:, None]),
    "a flat line": ("sequence", lambda x, rng: x[:, :1] + 0 * x),
    "what PCA discards": ("reduced", lambda x, rng: x + 0.3 * rng.normal(size=x.shape)),
    "one of many columns": ("wide", lambda x, rng: x + 10 * (np.arange(90) == 7)),
    "an unseen category": ("site", lambda x, rng: x.replace({"north": "mars", "south": "mars"})),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_broken_source_is_named_and_no_other_moves(judge, fault):
    name, spoil = FAULTS[fault]
    clean = draw(200, 2)
    novelty, suspect = judge(clean | {name: spoil(clean[name], np.random.default_rng(0))})
    assert np.mean(suspect == name) > 0.95
    pd.testing.assert_frame_equal(novelty.drop(columns=name), judge(clean)[0].drop(columns=name))


def test_the_few_training_rows_of_a_wide_source_are_no_suspects_when_seen_again():
    X = {"wide": np.random.default_rng(0).normal(size=(60, 300))}
    with pytest.warns(InputWarning, match="cannot certify"):
        judge = fitted(X)
    assert set(judge(X)[1]) == {""}
    assert set(judge({"wide": 3 * X["wide"]})[1]) == {"wide"}


def test_order_is_kept_far_beyond_the_clean_rows(judge):
    one = {name: part[:1] for name, part in draw(1, 3).items()}
    shifts = [8, 16, 100, 1000]
    found = [judge(one | {"lab": one["lab"].assign(a=float(s))})[0].lab[0] for s in shifts]
    assert np.all(np.diff(found) > 0)
    assert 0.9999 < found[-1] <= 1


def test_gaps_and_later_dates_are_not_faults(judge):
    X = draw(1000, 4)
    lab = X["lab"].assign(a=np.nan, day=X["lab"].day + pd.Timedelta(days=300))
    novelty, suspect = judge(X | {"lab": lab, "wide": None})
    assert np.mean(suspect == "lab") < 0.01
    assert novelty.wide.isna().all()
    assert "wide" not in suspect


def test_an_empty_cell_takes_its_least_strange_value():
    values = draw(300, 0)["lab"][["a", "b", "c"]].to_numpy()
    statistics = fit_distance(values, column_scales(values))
    tried = np.c_[np.linspace(-4, 4, 8001), np.tile([1.5, 1.0], (8001, 1))]
    found = squared_distance(np.array([[np.nan, 1.5, 1.0]]), statistics)
    assert found.item() == pytest.approx(squared_distance(tried, statistics).min(), rel=1e-3)


def test_shares_follow_the_empirical_distribution():
    clean, new = np.random.default_rng(0).gumbel(size=(2, 2000, 1))
    wanted = (new <= clean.T).mean(axis=1)
    np.testing.assert_allclose(tail_share(new, fit_ranks(clean))[:, 0], wanted, atol=0.015)


def test_groups_are_held_out_whole():
    def people(count, seed):
        rng = np.random.default_rng(seed)
        person = np.repeat(rng.normal(size=(count, 20)), 10, axis=0)
        return {"x": person + 0.1 * rng.normal(size=person.shape)}

    train, new = people(40, 0), people(200, 1)
    assert np.mean(fitted(train)(new)[1] != "") > 0.3
    assert np.mean(fitted(train, groups=np.arange(400) // 10)(new)[1] != "") < 0.05


def test_a_sample_of_many_rows_serves_all_of_them():
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(7000, 3)) @ LOADINGS + 0.1 * rng.normal(size=(7000, 120))
    X = {"narrow": rng.normal(size=(7000, 2)), "a": wide[:, 0], "b": wide[:, 1], "reduced": wide}
    judge = fitted(X, components={"reduced": 3}, false_alarm_rate=0.007)
    assert judge.held_out["novelty"].mean(axis=0) == pytest.approx(0.5, abs=0.02)
    assert judge(X)[0].mean().to_numpy() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("rows", [2, 87])
def test_few_rows_warn_and_still_answer(rows):
    X = draw(rows, 0) | {"dead": np.full((rows, 2), np.nan), "flat": np.zeros((rows, 70))}
    with pytest.warns(InputWarning, match=f"{rows} training rows cannot certify.* 1%.* 99"):
        judge = fitted(X, components={"reduced": 5})
    new = draw(300, 1) | {"dead": np.ones((300, 2)), "flat": np.zeros((300, 70))}
    novelty, suspect = judge(new | {"dead": None})
    assert novelty.drop(columns="dead").stack().between(0, 1).all()
    assert judge(new)[0].dead.between(0, 1).all()
    assert np.mean(suspect != "") < 0.03
    _, suspect = judge(new | {"lab": new["lab"].assign(a=1e4), "dead": None})
    assert set(suspect) == {"lab" if rows > 10 else ""}


def test_a_source_that_is_rarely_present_is_warned_of():
    values = np.random.default_rng(0).normal(size=200)
    with pytest.warns(InputWarning, match="30 training rows cannot certify.* for 'scan'"):
        fitted({"age": values, "scan": np.where(np.arange(200) < 30, values, np.nan)})
