"""The stack, with arrays standing in for a network's outputs."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeCV

from models.heads.classes.head import Classes
from models.heads.numbers.head import Numbers
from models.members.fitting import Stacking, weigh
from models.members.linear import fit_linear
from models.members.stack import stacked
from models.missing import presence
from models.trainer.plan import TrainingSet

MEMBERS = 5


def training_set(sources, y, spreads=None, weights=None, groups=None):
    held = np.eye(MEMBERS)[np.arange(len(y)) % MEMBERS]
    return TrainingSet(
        sources,
        y,
        1 - held,
        held,
        seed=0,
        groups=groups,
        spreads=spreads or [np.ones(x.shape[-1]) for x in sources.values()],
        names=list(sources),
        row_weights=np.ones(len(y)) if weights is None else weights,
    )


def outputs(means):
    """Those of a network whose members agree, with a noise of 7."""
    return np.tile(np.column_stack([means, 7 + 0 * means])[:, None], (1, MEMBERS, 1))


def fitted(sources, y, network, **options):
    """A function from sources and the network's means to the stack's, and the members' shares."""
    stacking = Stacking(training_set(sources, y, **options), Numbers(), has_linear=True)
    run = network if callable(network) else lambda inputs: network[: len(inputs["narrow"])]
    stack, shares = stacking.fit(lambda inputs: outputs(run(inputs)))

    def predict(sources, network):
        parts = list(sources.values())
        found = stacked(stack, outputs(network), parts, 1.0 * presence(parts))
        assert (found[..., 1] == 7).all()
        return found[..., 0].mean(axis=1)

    return predict, shares


def narrow_and_wide(rows, seed):
    """Three columns that tell the target, beside two hundred of noise."""
    rng = np.random.default_rng(seed)
    X = {"narrow": rng.normal(size=(rows, 3)), "wide": rng.normal(size=(rows, 200))}
    return X, X["narrow"] @ [0.6, -0.6, 0.3] + rng.normal(0, 0.2, rows)


@pytest.mark.parametrize(("rows", "wanted"), [(0, [0.55, 0.55]), (20_000, [0.2, 0.8])])
def test_weights_start_equal_and_tend_to_the_inverse_variances(rows, wanted):
    rng = np.random.default_rng(0)
    y = rng.normal(0, 30, rows)
    estimates = (y + rng.normal(size=(2, rows)) * [[2], [1]])[..., None]
    found = weigh(estimates, Numbers().stack_loss(y, np.ones(rows)))
    np.testing.assert_allclose(found, wanted, atol=0.02)


def test_a_member_that_hardly_errs_takes_all_the_weight():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        y, noise = rng.normal(size=345), rng.normal(size=(4, 345))
        errors = np.array([[10 ** rng.uniform(-3, -1.5)], [0.3], [0.6], [0.9]])
        estimates = (y * (1 - errors**2) + errors * np.sqrt(1 - errors**2) * noise)[..., None]
        found = weigh(estimates, Numbers().stack_loss(y, np.ones(345)), first_leads=True)
        np.testing.assert_allclose(found, [1, 0, 0, 0], atol=0.03)


def test_the_rows_of_one_person_count_as_one():
    rng = np.random.default_rng(0)
    X, network = {"narrow": rng.normal(size=(400, 2))}, rng.normal(size=400)
    y = X["narrow"].sum(axis=1) + rng.normal(size=400)
    _, free = fitted(X, y, network)
    _, held_back = fitted(X, y, network, groups=np.arange(400) // 200)
    assert free["network"] < 0.1 and held_back["network"] > 0.3


@pytest.mark.parametrize(("rows", "best"), [(50, "all sources"), (260, "narrow")])
def test_a_wide_source_of_noise_does_not_drown_a_narrow_one(rows, best):
    (X, y), (new, truth) = narrow_and_wide(rows, 0), narrow_and_wide(500, 1)
    predict, shares = fitted(X, y, 0 * y)
    ridge = RidgeCV(np.logspace(-2, 4, 25)).fit(np.hstack(list(X.values())), y)
    assert max(shares, key=shares.get) == f"linear on {best}"
    theirs = np.std(ridge.predict(np.hstack(list(new.values()))) - truth)
    assert np.std(predict(new, 0 * truth) - truth) < min(0.3, 0.7 * theirs)


def test_shuffled_targets_are_not_learnt():
    (X, y), (new, _) = narrow_and_wide(100, 0), narrow_and_wide(500, 1)
    predict, _ = fitted(X, np.random.default_rng(0).permutation(y), 0 * y)
    assert np.std(predict(new, np.zeros(500))) < 0.25 * y.std()


def test_the_network_takes_over_where_a_missing_source_would_shrink_the_estimate():
    rng = np.random.default_rng(0)
    y = rng.normal(size=300)
    X = {name: y[:, None] + rng.normal(0, 0.1, (300, 1)) for name in "abc"}
    X["noise"] = rng.normal(size=(300, 1))

    def network(X):
        return np.nanmean(np.hstack([X[name] for name in "abc"]), axis=1) + 0.1 * np.sin(50 * y)

    predict, shares = fitted(X, y, network)
    assert shares["network"] < 0.2
    for lost, most in {"a": 0.1 * (1 / 2 + 1 / 2) ** 0.5, "noise": 0.1 / 3**0.5}.items():
        without = X | {lost: np.nan * X[lost]}
        assert np.std(predict(without, network(without)) - y) < 1.1 * most


def test_a_far_better_network_stands_alone():
    X, y = narrow_and_wide(300, 0)
    network = y + np.random.default_rng(1).normal(0, 0.005, 300)
    predict, shares = fitted(X, y, network)
    assert not shares and (predict(X, network) == pytest.approx(network))


def test_one_wild_value_moves_the_estimate_only_so_far():
    X, y = narrow_and_wide(100, 0)
    wild = X | {"narrow": X["narrow"] + [1e4, 0, 0]}
    assert fitted(X, y, 0 * y)[0](wild, 0 * y).max() < 3 * y.max()


def own_slopes(x, y, spreads, weights=None):
    data = training_set({"source": x}, y, [spreads], weights)
    return fit_linear(data, y[:, None], kernels=False)[1][1].slopes[0][..., 0]


@pytest.mark.parametrize(("spread_of_units", "is_undone"), [(0.4, True), (3, False)])
def test_a_source_of_one_unit_is_read_as_it_is(spread_of_units, is_undone):
    rng = np.random.default_rng(0)
    x, spreads = rng.normal(size=(40, 60)), np.exp(rng.normal(0, spread_of_units, 60))
    y, scales = x[:, :5].sum(axis=1), spreads if is_undone else np.ones(60)
    seen = (x * scales)[np.arange(40) % MEMBERS > 0]
    slopes = own_slopes(x, y, spreads)[:, 0] / scales
    # Ridge's normal equations: the errors' pull on each slope is the penalty times that slope.
    errors = y[np.arange(40) % MEMBERS > 0] - seen @ slopes
    penalties = seen.T @ (errors - errors.mean()) / slopes
    np.testing.assert_allclose(penalties, penalties[0], rtol=1e-4)


def test_a_row_with_no_weight_teaches_nothing():
    X, y = narrow_and_wide(50, 0)
    weights, spreads = np.r_[0, np.ones(49)], np.ones(3)
    found = own_slopes(X["narrow"], np.r_[1e6, y[1:]], spreads, weights)
    np.testing.assert_allclose(found, own_slopes(X["narrow"], y, spreads, weights))


def test_least_squares_become_the_probabilities_of_discriminant_analysis():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 20_000, p=[0.1, 0.3, 0.6])
    x = rng.normal(1.5 * np.eye(3, 4)[y])
    head = Classes(np.arange(3), prior=np.bincount(y) / len(y))
    wanted, centred = head.linear_targets(y), x - x.mean(axis=0)
    estimates = centred @ np.linalg.lstsq(centred, wanted)[0]
    matrix, offset = head.linear_link(estimates, wanted, np.ones(len(y)))
    found = softmax(estimates @ matrix + offset + np.log(head.prior), axis=1)
    theirs = LinearDiscriminantAnalysis().fit(x, y).predict_proba(x)
    np.testing.assert_allclose(found, theirs, atol=0.005)
