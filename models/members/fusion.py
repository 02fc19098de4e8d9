"""Fuses what the members and sources say, such that no one source can overturn the rest.

Each source's scores become probabilities. A little of the classes' prior is mixed into them, which
bounds that source's evidence, and the evidence of all is then weighed and added. The scores that
read all sources together count as one more source.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from scipy.optimize import minimize

from models.formulas import Tensor, log_softmax, mixture_mean, namespace
from models.heads.base import Arrays, Probe
from models.layers import Layer, register
from models.missing import pattern_flags
from models.trust.dissent import class_contradiction, dissent, fit_dissent
from models.trust.packing import add_packed, pack, unpack
from models.trust.ranks import rank_shapes

DOUBT = 0.02
"""The chance, for each source, that it is of another row and so says nothing of this one."""

_NAN = np.float32("nan")
_SWAPPED_WEIGHT = 0.1
# The mean and s.d. of the priors on each weight, which decide when held-out rows are few.
_NETWORK, _RIDGE, _OFFSET, _TEMPERATURE = (0.2, 0.3), (1.0, 1.0), (0.0, 0.2), (1.0, 0.3)
_JOINT, _OWN, _DEPARTURE = (0.5, 0.3), (0.4, 0.3), (0.0, 0.1)


@register
class Fusion(Layer):
    """A network's (rows, members, terms, classes) scores to probabilities, by source and in all.

    The terms are the joint scores and then, unless the network is unified, each source's own. They
    come once from the network, and with two `n_kinds` again from `RidgeScores`.
    """

    n_sources: int
    n_members: int
    n_classes: int
    n_kinds: int
    n_terms: int

    FOR_THE_HEAD = ("from_no_source",)

    def setup(self) -> None:
        self.statistics = add_packed(self, self.shapes())

    def shapes(self) -> dict[str, Any]:
        by_class, patterns = (self.n_classes,), (self.n_sources + 2, 1)
        return rank_shapes(1) | {
            "log_prior": by_class,
            "offsets": by_class,
            "mixes": (self.n_kinds, self.n_terms, 1),
            "weights": (self.n_terms, 1),
            "sharpness": patterns,
            "threshold": patterns,  # the least probability in a 90% set
        }

    def read(self) -> Arrays:
        return {
            name: np.array(v, float) for name, v in unpack(self.statistics, self.shapes()).items()
        }

    @property
    def from_no_source(self) -> np.ndarray:
        fitted = self.read()
        return np.exp(log_softmax(fitted["log_prior"] + fitted["offsets"]))

    def write(self, **values: np.ndarray) -> None:
        self.statistics.assign(pack(self.read() | values))

    def call(self, outputs: Tensor, present: Tensor, held_by: Tensor | None = None) -> Tensor:
        """`held_by`, (rows, members), limits each row to some of the members."""
        fitted, pattern = unpack(self.statistics, self.shapes()), pattern_flags(present)
        alone = _alone(self.pooled(outputs, held_by), fitted)
        evidence = _evidence(alone, present, fitted)
        total = ops.sum(evidence * fitted["weights"], axis=1) * ops.matmul(
            pattern, fitted["sharpness"]
        )
        probabilities = keras.activations.softmax(total + fitted["log_prior"] + fitted["offsets"])
        answers = {
            "probabilities": probabilities
            + ops.where(ops.max(present, 1, keepdims=True) > 0, np.float32(0), _NAN),
            "set_threshold": ops.reshape(ops.matmul(pattern, fitted["threshold"]), (-1,)),
        }
        if self.n_terms > 1:
            absent = ops.where(present > 0, np.float32(0), _NAN)
            lone = ops.where(ops.sum(present, axis=1, keepdims=True) > 1, np.float32(0), _NAN)
            answers["source_probabilities"] = alone[:, 1:] + ops.expand_dims(absent, -1)
            answers["dissent"] = (
                dissent(_contradiction(alone, evidence, fitted), fitted) + absent + lone
            )
        return answers

    def pooled(self, outputs: Tensor, held_by: Tensor | None) -> Tensor:
        """(rows, kinds, terms, classes): the members' mean scores."""
        xp, shares = namespace(outputs), None
        if held_by is not None:
            shares = (held_by / xp.maximum(xp.sum(held_by, 1, keepdims=True), 1.0))[..., None, None]
        return xp.reshape(
            mixture_mean(outputs, shares), (-1, self.n_kinds, self.n_terms, self.n_classes)
        )

    def compute_output_spec(self, outputs: Tensor, present: Tensor) -> Tensor:
        shapes = {"probabilities": (self.n_classes,), "set_threshold": ()}
        if self.n_terms > 1:
            shapes["source_probabilities"] = (self.n_sources, self.n_classes)
            shapes["dissent"] = (self.n_sources,)
        return {
            name: keras.KerasTensor((outputs.shape[0], *shape)) for name, shape in shapes.items()
        }


def fit_fusion(fusion: Fusion, probes: Sequence[Probe], swapped: Probe, prior: np.ndarray) -> None:
    """From a probe for each `pattern_of`, and one whose rows each have a source of another row."""
    fitted = fusion.read() | {"log_prior": np.log(prior)}
    whole, log_prior, terms = probes[0], np.log(prior), fusion.n_terms
    scores = fusion.pooled(whole.outputs.astype(float), whole.held_by)
    for term, has in enumerate(
        np.column_stack([np.ones(len(scores), bool), whole.present]).T[:terms]
    ):
        priors = [_NETWORK, _RIDGE] if fusion.n_kinds > 1 else [_TEMPERATURE]
        mix = fit_weights(scores[has, :, term], log_prior, whole.take(has), priors)
        fitted["mixes"][:, term, 0] = mix

    def evidence_of(probe: Probe) -> tuple[np.ndarray, np.ndarray]:
        alone = _alone(fusion.pooled(probe.outputs.astype(float), probe.held_by), fitted)
        return alone, _evidence(alone, probe.present.astype(float), fitted)

    # Of two sources that disagree, either may be the wrong one.
    swapped = swapped.take(swapped.present.sum(axis=1) > 2)
    both = Probe.joined([whole, swapped._replace(weights=_SWAPPED_WEIGHT * swapped.weights)])
    evidence, offsets = evidence_of(both)[1], np.eye(len(prior))
    # One weight for the joint scores and one for all sources; then each source's departure from it.
    shared = np.concatenate([evidence[:, :1], evidence[:, 1:].sum(axis=1, keepdims=True)], axis=1)
    priors = [_JOINT if terms > 1 else _TEMPERATURE, _OWN]
    priors += [_DEPARTURE] * (terms - 1) + [_OFFSET] * len(prior)
    offsets = np.broadcast_to(offsets, (len(evidence), *offsets.shape))
    found = fit_weights(np.hstack([shared, evidence[:, 1:], offsets]), log_prior, both, priors)
    fitted["weights"][:, 0] = np.r_[found[0], np.maximum(found[1] + found[2 : terms + 1], 0)]
    fitted["offsets"] = found[terms + 1 :]

    fitted["sharpness"][0] = 1
    for pattern, probe in enumerate(probes[1:], 1):
        total = np.sum(evidence_of(probe)[1] * fitted["weights"], axis=1, keepdims=True)
        fitted["sharpness"][pattern] = fit_weights(
            total, log_prior + fitted["offsets"], probe, [_TEMPERATURE]
        )
    if terms > 1:
        several = whole.take(whole.present.sum(axis=1) > 1)
        found = np.where(several.present, _contradiction(*evidence_of(several), fitted), np.nan)
        fitted |= fit_dissent(found)
    fusion.write(**fitted)


def fit_weights(
    parts: np.ndarray, offset: np.ndarray, rows: Probe, priors: Sequence[tuple[float, float]]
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


def _alone(scores: Tensor, fitted: Arrays) -> Tensor:
    """(rows, terms, classes) probabilities."""
    xp = namespace(scores)
    return xp.exp(log_softmax(xp.sum(scores * fitted["mixes"], axis=1) + fitted["log_prior"]))


def _evidence(alone: Tensor, present: Tensor, fitted: Arrays) -> Tensor:
    """log(probability / prior) for each term, bounded by `DOUBT`; 0 for a missing source."""
    xp = namespace(alone)
    ratios = alone * xp.exp(-fitted["log_prior"])
    if alone.shape[1] == 1:
        return xp.log(ratios + 1e-20)
    counts = xp.concatenate([xp.ones_like(present[:, :1]), present], axis=1)
    return xp.log((1 - DOUBT) * ratios + DOUBT) * xp.expand_dims(counts, -1)


def _contradiction(alone: Tensor, evidence: Tensor, fitted: Arrays) -> Tensor:
    return class_contradiction(alone[:, 1:], evidence[:, 1:], fitted["log_prior"])
