"""Trains the network, solves the closed-form members, and weighs them on held-out rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from configs.settings import Settings
from models.folds import sample_rows
from models.formulas import log_softmax
from models.members.linear import Design, Learner, fit_learners
from models.members.stack import Arrays
from models.missing import presence
from models.network import Network
from models.trainer.plan import TrainingSet

_MOST_ROWS = 4_000
_PRIOR_SD = 0.3


class Members(NamedTuple):
    network: Any  # the trained Keras model
    history: pd.DataFrame
    stack: Arrays  # for `stacked`
    shares: dict[str, float]  # of the joint estimate, by member


def fit_members(method: Any, data: TrainingSet, head: Any, settings: Settings) -> Members:
    network, history = method.train(data, head, settings)
    classes, is_split = head.n_classes, method.kind == "split"
    designs, learners = [], []
    if settings.linear and method.stacks and method.kind != "per_source":
        coded = classes * np.eye(classes)[data.targets] - 1 if classes else data.targets[:, None]
        designs, learners = fit_learners(data, coded, bool(classes) and is_split)
    if not (classes or learners):
        return Members(network, history, {}, {})

    held = np.flatnonzero(data.held_out.any(axis=1))
    held = held[sample_rows(len(held), _MOST_ROWS, data.seed)]
    some = {name: values[np.r_[0, held]] for name, values in data.inputs.items()}
    outputs = Network.of(network).in_chunks(some)[1:]
    outputs = outputs if classes else outputs[..., None, :1]
    sources = [values[held] for values in data.inputs.values()]
    present = presence([values[np.r_[0, held]] for values in data.inputs.values()])[1:] > 0
    blocks = [design.features(values) for design, values in zip(designs, sources, strict=False)]
    shares = data.held_out[held] / data.held_out[held].sum(axis=1, keepdims=True)
    estimates = [np.einsum("rm,rmk->rk", shares, _estimates(each, blocks)) for each in learners]
    networks = np.einsum("rm,rmtk->trk", shares, outputs)

    weights = np.zeros((len(networks), 1 + len(learners)))
    for term, has in enumerate([np.ones(len(held), bool), *present.T][: len(networks)]):
        own = [j for j, each in enumerate(learners) if each.source == (term - 1 if term else None)]
        parts = np.stack([networks[term], *(estimates[j] for j in own)], axis=1)
        prior = np.log(head.prior) if classes else None
        weights[term, [0, *(1 + j for j in own)]] = _weigh(
            parts[has], data.targets[held][has], prior
        )
    titles = ["network", *(each.title for each in learners)]
    found = dict(zip(titles, (weights[0] / (weights[0].sum() or 1)).tolist(), strict=True))
    return Members(network, history, _summed(designs, learners, weights, outputs.shape), found)


def _estimates(learner: Learner, blocks: Sequence[np.ndarray]) -> np.ndarray:
    parts = (np.tensordot(blocks[i][:, : len(s)], s, 1) for i, s in learner.slopes.items())
    return sum(parts, learner.intercept)


def _weigh(parts: np.ndarray, targets: np.ndarray, log_prior: np.ndarray | None) -> np.ndarray:
    equal = np.full(parts.shape[1], 1 / parts.shape[1])

    def cost(w: np.ndarray) -> float:
        pull = np.sum((w - equal) ** 2) / 2 / _PRIOR_SD**2
        if log_prior is None:
            errors = (w / (w.sum() + 1e-9) @ parts)[:, 0] - targets
            return pull + len(targets) / 4 * np.log(errors @ errors + 1e-12)
        return pull - log_softmax(log_prior + w @ parts)[np.arange(len(targets)), targets].sum()

    found = minimize(cost, equal, bounds=[(0, None)] * len(equal)).x
    return found / found.sum() if log_prior is None else found


def _summed(
    designs: Sequence[Design], learners: Sequence[Learner], weights: np.ndarray, shape: Any
) -> Arrays:
    _, members, terms, outputs = shape
    stack = {"network": np.repeat(weights[:, 0], outputs)}
    if learners:
        parts = (members, min(terms, 2), outputs)
        slopes = [np.zeros((len(d.low) + len(d.centres), *parts)) for d in designs]
        intercepts, offset = np.zeros((len(designs), *parts)), np.zeros((members, outputs))
        for learner, by_term in zip(learners, weights.T[1:], strict=True):
            for i, own in learner.slopes.items():
                weight = by_term[[0, 1 + i][:terms], None]
                slopes[i][: len(own)] += own[:, :, None] * weight
                if learner.source is not None:
                    intercepts[i] += learner.intercept[:, None] * weight
            if learner.source is None:
                offset += by_term[0] * learner.intercept
        spreads = np.array([np.linalg.norm(s[:, :, 0, 0], axis=0) + 1e-12 for s in slopes])
        stack |= {
            "intercepts": intercepts.reshape(len(designs), -1),
            "offset": offset,
            "importance": spreads / spreads.sum(axis=0) * (outputs == 1),
        }
        for i, (design, own) in enumerate(zip(designs, slopes, strict=True)):
            stack |= {f"{k}_{i}": v for k, v in design._asdict().items() if len(v)}
            stack[f"slopes_{i}"] = own.reshape(len(own), -1)
    return {name: values.astype("float32") for name, values in stack.items()}
