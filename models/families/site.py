"""Adapts a fitted model to a new site, from a few dozen of its labelled rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from configs.errors import InputError
from models.families.model import SourceModel
from models.folds import deal_folds
from models.held_out import HeldOut, by_pattern, patterns_of
from models.missing import presence

FEWEST_ROWS, FEWEST_GROUPS = 20, 10
_FOLDS = 10


def corrected_for_site(
    model: SourceModel,
    features: Sequence[np.ndarray],
    targets: np.ndarray,
    groups: np.ndarray | None,
) -> tuple[SourceModel, dict[str, Any]]:
    """A new model, and its correction in the user's terms.

    Each row's conformal score comes from a correction that saw neither it nor its group.
    """
    usable = presence(features).any(axis=1)
    features, targets = [part[usable] for part in features], targets[usable]
    groups = np.arange(len(targets)) if groups is None else groups[usable]
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(targets) < FEWEST_ROWS or len(sizes) < FEWEST_GROUPS:
        whose = f", from {len(sizes)} people or groups" * (len(sizes) < len(targets))
        raise InputError(
            f"There are too few labelled rows to calibrate on: {len(targets)}{whose}. Give at "
            f"least {FEWEST_ROWS}, from at least {FEWEST_GROUPS} people or groups."
        )
    members = model.members([part[:1] for part in features]).shape[1]
    folds = []
    for rows in deal_folds(len(targets), _FOLDS, groups):
        held_by = np.zeros((len(targets), members), bool)
        held_by[rows] = True
        folds.append(by_pattern(model.members, features, targets, 1 / sizes[groups], held_by, 0))

    def joined(some: Sequence[list[HeldOut]]) -> list[HeldOut]:
        return [HeldOut.joined(parts) for parts in zip(*some, strict=True)]

    answers = [
        HeldOut.joined(fold).pooled(model.head.corrected(joined(folds[:i] + folds[i + 1 :]))[0])
        for i, fold in enumerate(folds)
    ]
    head, correction = model.head.corrected(joined(folds))
    head.conform(
        {name: np.concatenate([each[name] for each in answers]) for name in answers[0]},
        np.concatenate([part.targets for fold in folds for part in fold]),
        np.concatenate([patterns_of(fold) for fold in folds]),
    )
    return replace(model, head=head), correction | {"rows": len(targets)}
