"""Trains the network, solves the closed-form members, and weighs them all on held-out rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import softmax

from configs.settings import Settings
from models.arrays import Arrays, as_float32
from models.folds import sample_rows
from models.heads.base import Loss, SourceHead
from models.members.linear import FEW_ROWS, Basis, Linear, fit_linear
from models.members.stack import stacked
from models.missing import blanked, presence
from models.network import Network
from models.trainer.plan import TrainingSet

Run = Callable[[Mapping[str, np.ndarray]], np.ndarray]  # a network, from its inputs to its outputs

_MOST_ROWS, _MOST_BLANKED, _FEWEST_LACKING = 4_000, 400, 10
_SHARES = np.linspace(0, 1, 21)
_ENOUGH_WHOLE = 0.25  # of the held-out rows, for those that lack a source to be left out
_NO_WEIGHT = 0.02  # as a share of all
# Linear members earn this much by damping one network's quirks, which the ensemble does better.
_LEAST_USEFUL = 0.25
# The prior: the weights are equal, give or take `_SPREAD`. Their sum is a little over 1, because
# the mean of several shrunken estimates is shrunk too far.
_SPREAD, _SUM, _SUM_SPREAD = 0.2, 1.1, 0.3


class Members(NamedTuple):
    network: Any  # the trained Keras model
    history: pd.DataFrame
    stack: Arrays  # for `stacked`
    shares: dict[str, float]  # of the joint estimate, by member; empty for a network alone


def fit_members(method: Any, data: TrainingSet, head: SourceHead, settings: Settings) -> Members:
    has_linear = settings.linear and method.stacks and method.kind != "per_source"
    stacking = Stacking(data, head, has_linear)
    if has_linear:
        data = replace(data, has_weight=stacking.gives_weight_to)
    network, history = method.train(data, head, settings)
    return Members(network, history, *stacking.fit(Network.of(network).in_chunks))


def weigh(estimates: np.ndarray, loss: Loss, first_leads: bool = False) -> np.ndarray:
    """The likeliest weights, none below 0, for several members' (members, rows, outputs).

    With `first_leads`, the first is expected to weigh as much as all the others together.
    """
    count = len(estimates)
    usual = np.r_[max(count - 1, 1) if first_leads else 1.0, np.ones(count - 1)]
    usual *= (_SUM if count > 1 else 1.0) / usual.sum()

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = loss(np.tensordot(weights, estimates, 1))
        excess = weights - usual
        pull = (excess - excess.mean()) / _SPREAD**2 + excess.sum() / _SUM_SPREAD**2
        return value + pull @ excess / 2, np.tensordot(estimates, slope) + pull

    # A member that hardly errs lies in a deep, narrow well, which a search from afar can miss.
    alone = min(np.eye(count), key=lambda weights: cost(weights)[0])
    options = {"jac": True, "bounds": [(0, None)] * count, "method": "SLSQP"}
    found = [minimize(cost, start, **options).x for start in (usual, alone)]
    return min([*found, alone], key=lambda weights: cost(weights)[0])


class Stacking:
    """The held-out rows, and what the closed-form members make of them.

    A term is an estimate that the network gives: the joint one, and for classes each source's own.
    """

    def __init__(self, data: TrainingSet, head: SourceHead, has_linear: bool) -> None:
        self._data, self._head, self._has_linear = data, head, has_linear
        held = np.flatnonzero(data.held_out.any(axis=1))
        self._rows = rows = held[sample_rows(len(held), _MOST_ROWS, data.seed)]
        self._present = presence(list(data.inputs.values()))[rows]
        # A person's rows err alike, so together they count as one.
        units = len(rows) if data.groups is None else len(np.unique(data.groups[rows]))
        self._counts = data.row_weights[rows] * units / (data.row_weights[rows].sum() or 1)
        self._bases: list[Basis] = []
        self._features: list[np.ndarray] = []
        self._linear: list[Linear] = []

    def gives_weight_to(self, network: Any, inputs: Mapping[str, np.ndarray]) -> bool:
        weights = self._weights(self._estimates(Network.of(network).in_chunks, inputs))
        return bool(weights[:, 0].sum() > _NO_WEIGHT * weights.sum())

    def fit(self, run: Run) -> tuple[Arrays, dict[str, float]]:
        """The stack around this network, and each member's share."""
        network = self._estimates(run, self._data.inputs)
        _, members, terms, outputs = network.shape
        if outputs == 1 and not self._has_linear:
            return {}, {}  # logits need a temperature, but a lone mean is left as it is
        weights = self._weights(network)
        shares = weights[0] / (weights[0].sum() or 1)
        if outputs == 1 and shares[1:].sum() < _LEAST_USEFUL:
            return {}, {}
        stack = {"network": np.repeat(weights[:, 0], outputs)}
        if self._linear:
            stack |= self._summed(weights[:, 1:], (members, min(terms, 2), outputs))
            if terms == 1:  # else each source has an estimate, and their fusion copes with a loss
                stack["importance"] += self._importance(stack, run)[:, None]
        named = {"network": float(shares[0])} if self._linear else {}
        for model, share in zip(self._linear, shares[1:].tolist(), strict=True):
            if model.is_joint:
                read = "all sources" if model.source is None else self._data.names[model.source]
                named[f"linear on {read}"] = share
        return as_float32(stack), named

    def _estimates(self, run: Run, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        """The network's (rows, members, terms, outputs) for the held-out rows."""
        return self._head.to_stack(run({name: x[self._rows] for name, x in inputs.items()}))

    def _importance(self, stack: Arrays, run: Run) -> np.ndarray:
        """For each source, from how much of the stack is worth keeping on rows that lose it.

        Rows that really lack it are asked apart, since that may tell of the target: a very ill
        patient takes no test. Only the network can have learnt so.
        """
        kept, seed = [], self._data.seed
        for lost in np.eye(len(self._data.inputs), dtype=bool):
            able = np.flatnonzero((self._present & ~lost).any(axis=1))
            lacking = able[~self._present[able][:, lost.argmax()]]
            asked = [able, lacking] if len(lacking) >= _FEWEST_LACKING else [able]
            samples = (held[sample_rows(len(held), _MOST_BLANKED, seed)] for held in asked)
            kept.append(min(self._share_to_keep(stack, run, held, lost) for held in samples))
        return 1 - np.sqrt(kept)

    def _share_to_keep(self, stack: Arrays, run: Run, held: np.ndarray, lost: np.ndarray) -> float:
        inputs, rows, present = self._data.inputs, self._rows[held], self._present[held] & ~lost
        features = blanked([x[rows] for x in inputs.values()], ~present)
        outputs = run(dict(zip(inputs, features, strict=True)))
        network, whole = (
            self._out_of_fold(self._head.to_stack(x)[:, :, 0], held)
            for x in (outputs, stacked(stack, outputs, features, 1.0 * present))
        )
        loss = self._head.stack_loss(self._data.targets[rows], self._counts[held])
        costs = np.array([loss(network + share * (whole - network))[0] for share in _SHARES])
        return float(softmax(-costs) @ _SHARES)

    def _weights(self, network: np.ndarray) -> np.ndarray:
        """(terms, 1 + closed-form members), the network's first."""
        terms = network.shape[2]
        if self._has_linear and not self._linear:
            self._solve(kernels=terms > 1)
        linear = [self._out_of_fold(model.estimates(self._features)) for model in self._linear]
        whole = self._present.all(axis=1)
        judged = [whole | (whole.sum() < _ENOUGH_WHOLE * len(whole)), *self._present.T]
        weights = np.zeros((terms, 1 + len(linear)))
        scale = self._head.network_scale if linear else 1.0
        for term, rows in enumerate(judged[:terms]):
            own = [j for j, model in enumerate(self._linear) if _has_say(model, term)]
            parts = [scale * self._out_of_fold(network[:, :, term])]
            parts += [linear[j] * self._reads(self._linear[j])[:, None] for j in own]
            loss = self._head.stack_loss(self._data.targets[self._rows[rows]], self._counts[rows])
            # One network is judged on each row, but the ensemble will answer, and errs less.
            found = weigh(np.array(parts)[:, rows], loss, len(self._data.targets) > FEW_ROWS)
            weights[term, [0, *(1 + j for j in own)]] = found
        weights[:, 0] *= scale
        return weights

    def _solve(self, kernels: bool) -> None:
        targets, sources = self._head.linear_targets(self._data.targets), self._data.inputs.values()
        self._bases, models = fit_linear(self._data, targets, kernels)
        pairs = zip(self._bases, sources, strict=True)
        self._features = [basis.features(values[self._rows]) for basis, values in pairs]
        for model in models:
            estimates = self._out_of_fold(model.estimates(self._features))
            counts = self._counts * self._reads(model)
            link = self._head.linear_link(estimates, targets[self._rows], counts)
            self._linear.append(model.mapped(*link))

    def _out_of_fold(self, estimates: np.ndarray, some: Any = slice(None)) -> np.ndarray:
        """(rows, members, outputs) to the mean of the members that held each row out."""
        held_by = self._data.held_out[self._rows[some]] > 0
        return np.mean(estimates, axis=1, where=held_by[..., None], dtype=float)

    def _reads(self, model: Linear) -> np.ndarray:
        """The held-out rows for which this member has anything to read."""
        return self._present.any(axis=1) if model.source is None else self._present[:, model.source]

    def _summed(self, weights: np.ndarray, shape: tuple[int, int, int]) -> Arrays:
        """The closed-form members as one, weighed by term. `shape` is (members, parts, outputs)."""
        slopes = [np.zeros((x.shape[1], *shape)) for x in self._features]
        intercepts = np.zeros((len(slopes), *shape))
        together, *alone = self._linear
        for i, part in together.slopes.items():
            slopes[i][: len(part), :, 0] = weights[0, 0] * part
        for model, by_term in zip(alone, weights.T[1:], strict=True):
            for i, part in model.slopes.items():
                weight = by_term[[0, 1 + i][: shape[1]], None]
                slopes[i] += weight * part[:, :, None]
                intercepts[i] = weight * model.intercept[:, None]
        stack = {
            "intercepts": intercepts.reshape(len(slopes), -1),
            "offset": weights[0, 0] * together.intercept,
            "importance": np.zeros((len(slopes), shape[0])),
        }
        for i, (basis, part) in enumerate(zip(self._bases, slopes, strict=True)):
            stack |= {f"{name}_{i}": x for name, x in basis._asdict().items() if len(x)}
            stack[f"slopes_{i}"] = part.reshape(len(part), -1)
        return stack


def _has_say(model: Linear, term: int) -> bool:
    return model.source == term - 1 if term else model.is_joint
