"""Fuses what the members and sources say, such that no one source can overturn the rest.

Each source's scores become probabilities. A little of the classes' prior is mixed into them, which
bounds that source's evidence, and the evidence of all is then weighed and added. The scores that
read all sources together count as one more source.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from models.arrays import Arrays, Tensor, namespace
from models.formulas import log_softmax, mixture_mean
from models.held_out import HeldOut
from models.missing import pattern_flags
from models.trust.dissent import class_contradiction, dissent, fit_dissent

DOUBT = 0.02
"""The chance, for each source, that it is of another row and so says nothing of this one."""

_ZERO, _NAN = np.float32(0), np.float32("nan")
_SWAPPED_WEIGHT = 0.1
# The mean and s.d. of the priors on each weight, which decide when held-out rows are few.
_OFFSET, _TEMPERATURE = (0.0, 0.4), (1.0, 0.3)
_JOINT, _OWN, _DEPARTURE = (0.5, 0.3), (0.4, 0.3), (0.0, 0.1)


def fuse(fitted: Arrays, outputs: Tensor, present: Tensor, held_by: Tensor | None = None) -> Tensor:
    """The stack's (rows, members, terms, classes) scores to probabilities, by source and in all.

    The terms are the joint scores and then, unless the network is unified, each source's own.
    `held_by`, (rows, members), limits each row to some of the members.
    """
    xp, flags, pattern = namespace(outputs), namespace(present), pattern_flags(present)
    alone, evidence = _evidence(fitted, outputs, present, held_by)
    total = xp.sum(evidence * fitted["weights"], axis=1) * flags.matmul(
        pattern, fitted["sharpness"]
    )
    count = flags.sum(present, axis=1, keepdims=True)
    answers = {
        "probabilities": xp.exp(log_softmax(total + fitted["log_prior"] + fitted["offsets"]))
        + flags.where(count > 0, _ZERO, _NAN),
        "set_threshold": flags.reshape(flags.matmul(pattern, fitted["threshold"]), (-1,)),
    }
    if outputs.shape[2] > 1:
        absent, lone = flags.where(present > 0, _ZERO, _NAN), flags.where(count > 1, _ZERO, _NAN)
        answers["source_probabilities"] = alone[:, 1:] + flags.expand_dims(absent, -1)
        answers["dissent"] = (
            dissent(_contradiction(alone, evidence, fitted), fitted) + absent + lone
        )
    return answers


def from_no_source(fitted: Arrays) -> np.ndarray:
    """The classes' probabilities for a row of which nothing is known."""
    return np.exp(log_softmax(fitted["log_prior"].astype(float) + fitted["offsets"]))


def fit_fusion(probes: Sequence[HeldOut], swapped: HeldOut, prior: np.ndarray) -> Arrays:
    """From rows for each `pattern_of`, and rows that each have one source of another row.

    The head fills in `threshold`, each pattern's least probability in a 90% set.
    """
    whole, log_prior, terms = probes[0], np.log(prior), probes[0].outputs.shape[2]
    fitted = {"log_prior": log_prior, "sharpness": np.ones((len(probes), 1))}
    fitted |= {"threshold": np.zeros((len(probes), 1))}

    def evidence_of(rows: HeldOut) -> tuple[np.ndarray, np.ndarray]:
        return _evidence(fitted, rows.outputs.astype(float), 1.0 * rows.present, rows.held_by)

    # Of two sources that disagree, either may be the wrong one.
    swapped = swapped.take(swapped.present.sum(axis=1) > 2)
    both = HeldOut.joined([whole, swapped._replace(weights=_SWAPPED_WEIGHT * swapped.weights)])
    evidence, offsets = evidence_of(both)[1], np.eye(len(prior))
    # One weight for the joint scores and one for all sources; then each source's departure from it.
    shared = np.concatenate([evidence[:, :1], evidence[:, 1:].sum(axis=1, keepdims=True)], axis=1)
    priors = [_JOINT if terms > 1 else _TEMPERATURE, _OWN]
    priors += [_DEPARTURE] * (terms - 1) + [_OFFSET] * len(prior)
    offsets = np.broadcast_to(offsets, (len(evidence), *offsets.shape))
    found = fit_weights(np.hstack([shared, evidence[:, 1:], offsets]), log_prior, both, priors)
    fitted["weights"] = np.r_[found[0], np.maximum(found[1] + found[2 : terms + 1], 0)][:, None]
    fitted["offsets"] = found[terms + 1 :]

    for pattern, probe in enumerate(probes[1:], 1):
        total = np.sum(evidence_of(probe)[1] * fitted["weights"], axis=1, keepdims=True)
        fitted["sharpness"][pattern] = fit_weights(
            total, log_prior + fitted["offsets"], probe, [_TEMPERATURE]
        )
    if terms > 1:
        several = whole.take(whole.present.sum(axis=1) > 1)
        found = np.where(several.present, _contradiction(*evidence_of(several), fitted), np.nan)
        fitted |= fit_dissent(found)
    return {name: values.astype("float32") for name, values in fitted.items()}


def fit_weights(
    parts: np.ndarray, offset: np.ndarray, rows: HeldOut, priors: Sequence[tuple[float, float]]
) -> np.ndarray:
    """The likeliest w for softmax(offset + w @ parts), given a Gaussian prior (mean, s.d.) on each.

    `parts` is (rows, weights, classes). A weight whose prior mean is positive stays so.
    """
    (means, spreads), truth = np.transpose(priors), np.eye(len(offset))[rows.targets]

    def cost(w: np.ndarray) -> tuple[float, np.ndarray]:
        logs, z = log_softmax(offset + w @ parts), (w - means) / spreads
        slope = np.einsum("r,rk,rwk->w", rows.weights, np.exp(logs) - truth, parts, optimize=True)
        return z @ z / 2 - rows.weights @ np.sum(logs * truth, axis=1), slope + z / spreads

    bounds = [(0.0 if mean > 0 else None, None) for mean in means]
    return minimize(cost, means, jac=True, bounds=bounds, method="L-BFGS-B").x


def _evidence(
    fitted: Arrays, outputs: Tensor, present: Tensor, held_by: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Each term's probabilities, and log(probability / prior): bounded, and 0 if it is missing."""
    xp, flags, shares = namespace(outputs), namespace(present), None
    if held_by is not None:
        shares = (held_by / flags.maximum(flags.sum(held_by, 1, keepdims=True), 1))[..., None, None]
    scores = xp.reshape(mixture_mean(outputs, shares), (-1, *outputs.shape[2:]))
    alone = xp.exp(log_softmax(scores + fitted["log_prior"]))
    ratios = alone * xp.exp(-fitted["log_prior"])
    if alone.shape[1] == 1:
        return alone, xp.log(ratios + 1e-20)
    counts = flags.concatenate([flags.ones_like(present[:, :1]), present], axis=1)
    return alone, xp.log((1 - DOUBT) * ratios + DOUBT) * flags.expand_dims(counts, -1)


def _contradiction(alone: Tensor, evidence: Tensor, fitted: Arrays) -> Tensor:
    return class_contradiction(alone[:, 1:], evidence[:, 1:], fitted["log_prior"])
