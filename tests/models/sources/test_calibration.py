import numpy as np
import pytest
import tensorflow as tf

from models.forecast.mixtures import TAIL_WEIGHTS, tail_scales
from models.heads.numbers.calibration import fit_rescaling
from models.heads.numbers.outputs import beta_nll
from models.held_out import HeldOut


def held_out(variance_of, tails=0.0, quirk=0.0, rows=4000):
    """Three members that all hold out every row, and claim a sigma from 0.2 to 2."""
    rng = np.random.default_rng(0)
    claimed = np.repeat(rng.uniform(0.2, 2, (rows, 1)), 3, axis=1)
    scales = rng.choice(tail_scales(tails), rows, p=TAIL_WEIGHTS)
    targets = np.sqrt(variance_of(claimed[:, 0] ** 2)) * scales * rng.normal(size=rows)
    outputs = np.stack([quirk * rng.normal(size=(rows, 3)), claimed, claimed], axis=-1)
    return HeldOut(
        outputs, np.ones((rows, 1), bool), np.ones((rows, 3), bool), targets, np.ones(rows)
    )


def test_the_true_line_is_recovered():
    fit = fit_rescaling(held_out(lambda claimed: 4 * claimed + 2), np.ones((3, 1)))
    np.testing.assert_allclose(fit.slopes, 4, rtol=0.25)
    np.testing.assert_allclose(fit.offsets, 2, rtol=0.4)
    assert fit.tails <= 0.1 + 1e-9


def test_heavy_tails_are_found():
    fit = fit_rescaling(held_out(lambda claimed: claimed, tails=0.5), np.ones((3, 1)))
    assert fit.tails == pytest.approx(0.5, abs=0.11)


def test_overlap_is_the_members_own_share_of_the_error():
    fit = fit_rescaling(held_out(lambda claimed: 3 + 0 * claimed, quirk=1.0), np.ones((3, 1)))
    assert fit.overlap == pytest.approx(1 / 4, abs=0.03)


@pytest.mark.parametrize("beta", [0, 0.5, 1])
def test_beta_nll_has_the_gradients_of_seitzer_et_al(beta):
    mean, noise, sigma, y = 1.0, 2.0, 0.5, 4.0
    outputs = tf.constant([[[mean, noise, sigma]]])
    with tf.GradientTape() as tape:
        tape.watch(outputs)
        loss = beta_nll(beta)(tf.constant([y]), outputs)
    by_spread = [1 / spread - (y - mean) ** 2 / spread**3 for spread in (noise, sigma)]
    wanted = noise ** (2 * beta) * np.array([(mean - y) / noise**2, *by_spread])
    np.testing.assert_allclose(np.ravel(tape.gradient(loss, outputs)), wanted, rtol=1e-5)
