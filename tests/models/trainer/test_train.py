import keras
import numpy as np
import pytest

from configs.errors import InputError
from models.layers import MemberDense, RowsFirst
from models.trainer.loop import train
from models.trainer.plan import Objective, Schedule, TrainingSet
from models.trainer.rounds import train_in_rounds

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
X = RNG.normal(size=(64, 3)).astype("float32")
Y = (X @ [1.0, -2.0, 0.5] + RNG.normal(size=64)).astype("float32")
EVERY, NONE = np.ones((64, 2)), np.zeros((64, 2))


def linear(use_bias=True):
    inputs = keras.Input((3,), name="x")
    outputs = RowsFirst(name="rows")(
        MemberDense(1, 2, use_bias=use_bias, seed=0, name="dense")(inputs)
    )
    return keras.Model(inputs, outputs, name="linear")


def squares(targets, outputs):
    return (targets[:, None] - outputs[..., 0]) ** 2


SQUARES = Objective(squares, squares)


def run(network, y, weights, held_out, schedule):
    return train(network, TrainingSet(X, y, weights, held_out, seed=0), SQUARES, schedule)


def test_updates_equal_keras_adamw():
    ours, theirs = linear(), linear()
    run(ours, Y, EVERY, NONE, Schedule(20, 64, 0.05, weight_decay=0.3))
    optimizer = keras.optimizers.AdamW(0.05, weight_decay=0.3)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    theirs.compile(optimizer, lambda y, out: keras.ops.sum((y[:, None] - out[..., 0]) ** 2, axis=1))
    theirs.fit(X, Y, batch_size=64, epochs=20, verbose=0)
    np.testing.assert_allclose(ours(X), theirs(X), atol=1e-4)


def test_under_xla_each_member_reaches_its_own_weighted_least_squares():
    network, weights = linear(), RNG.uniform(size=(64, 2)) ** 3
    run(network, Y, weights, NONE, Schedule(600, 64, 0.05, "cosine"))
    design = np.column_stack([X, np.ones(64)])
    for member, root in enumerate(np.sqrt(weights).T):
        solution = np.linalg.lstsq(design * root[:, None], Y * root)[0]
        np.testing.assert_allclose(network(X)[:, member, 0], design @ solution, atol=1e-3)


def test_each_member_is_left_at_its_own_best_epoch():
    held_out, y = NONE.copy(), Y.copy()
    held_out[:16, 0] = held_out[16:32, 1] = 1
    y[:16] *= 0.3  # the first member overshoots these, so its best epoch comes early
    weights = EVERY * (np.arange(64) >= 32)[:, None]
    network = linear()
    history = run(network, y, weights, held_out, Schedule(100, 32, 0.05))
    best = history.loc[history.groupby("member")["validation"].idxmin()]
    assert best["epoch"].iloc[0] < best["epoch"].iloc[1]
    squares = (np.asarray(network(X))[..., 0] - y[:, None]) ** 2
    np.testing.assert_allclose((squares * held_out).sum(axis=0) / 16, best["validation"], rtol=1e-4)


def test_divergence_is_reported():
    with pytest.raises(InputError, match="diverged"):
        run(linear(), Y * np.nan, EVERY, NONE, Schedule(2, 64, 0.05))


def in_rounds(networks, y, schedule, rounds, **options):
    held = EVERY * (np.arange(64) % 2)[:, None]
    data = TrainingSet(X, y, 1 - held, held, 0, **options)
    return train_in_rounds(networks, data, SQUARES, schedule, rounds)


@pytest.mark.parametrize(("offset", "kept"), [(0, 0), (0.5, 0), (4, 1)])
def test_the_later_candidate_is_kept_only_if_clearly_better(offset, kept):
    networks = [linear(use_bias=False), linear()]
    chosen, _ = in_rounds(networks, Y + offset, Schedule(100, 32, 0.1), rounds=1)
    assert chosen is networks[kept]


@pytest.mark.parametrize(("held_out_sign", "epochs"), [(1, 10 + 30 + 90), (-1, 10)])
def test_rounds_lengthen_only_while_the_error_still_falls(held_out_sign, epochs):
    y = Y * held_out_sign ** np.arange(64)
    _, history = in_rounds([linear()], y, Schedule(10, 32, 0.02), rounds=3)
    assert history["epoch"].max() == epochs


def test_a_network_that_the_stack_would_not_use_gets_no_second_round():
    _, history = in_rounds([linear()], Y, Schedule(10, 32, 0.02), 3, has_weight=lambda *_: False)
    assert history["epoch"].max() == 10


def test_a_round_that_gained_only_by_chance_is_the_last():
    _, history = in_rounds([linear()], Y, Schedule(10, 32, 0.001), rounds=3)
    assert history["validation"].iloc[-1] < history["validation"].iloc[1]
    assert history["epoch"].max() == 10
