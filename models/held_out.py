"""What the members make of rows that they held out: whole, and with each source taken away."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from models.arrays import Arrays, as_float, in_chunks
from models.folds import sample_rows
from models.missing import blanked, pattern_of, presence

Members = Callable[[Sequence[np.ndarray]], np.ndarray]  # from the sources' features to outputs

_MOST_WHOLE, _MOST_BLANKED = 20_000, 1_000
_FEWEST = 10  # with fewer rows of its own, a pattern also takes rows that lack more


class HeldOut(NamedTuple):
    outputs: np.ndarray  # (rows, members, ...)
    present: np.ndarray  # (rows, sources)
    held_by: np.ndarray  # (rows, members): those that held the row out
    targets: np.ndarray
    weights: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["HeldOut"]) -> "HeldOut":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> "HeldOut":
        return HeldOut(*(part[rows] for part in self))

    def pooled(self, head: Any) -> Arrays:
        """The head's answers, from those members alone."""
        return in_chunks(lambda parts: head.pool(*map(as_float, parts)), self[:3])


def patterns_of(held_out: Sequence[HeldOut]) -> np.ndarray:
    """For each of the joined rows, which part it came from."""
    return np.repeat(np.arange(len(held_out)), [len(part.targets) for part in held_out])


def by_pattern(
    members: Members,
    features: Sequence[np.ndarray],
    targets: np.ndarray,
    weights: np.ndarray,
    held_by: np.ndarray,
    seed: int,
) -> list[HeldOut]:
    """One for each `pattern_of`, on the rows that some member held out."""
    rng, count = np.random.default_rng(seed), len(features)
    held = np.flatnonzero(held_by.any(axis=1))
    held = rng.permutation(held[sample_rows(len(held), _MOST_WHOLE, seed)])
    few = held[:_MOST_BLANKED]
    several = rng.random((len(few), count)).argsort(axis=1) < rng.integers(
        2, max(count, 3), (len(few), 1)
    )
    removals = [np.zeros((len(held), count), bool)]
    removals += [np.tile(one, (len(few), 1)) for one in np.eye(count, dtype=bool)] + [several]

    rows = np.concatenate([held[: len(removal)] for removal in removals])
    meant = np.repeat(np.arange(len(removals)), [len(removal) for removal in removals])
    present = presence(features)[rows] & ~np.concatenate(removals)
    answerable = present.any(axis=1)
    rows, meant, present = rows[answerable], meant[answerable], present[answerable]
    outputs = [
        members(blanked([part[rows[piece]] for part in features], ~present[piece]))
        for piece in np.array_split(np.arange(len(rows)), 1 + len(rows) // _MOST_WHOLE)
    ]
    everything = HeldOut(
        np.concatenate(outputs), present, held_by[rows], targets[rows], weights[rows]
    )

    found, patterns = pattern_of(present), []
    for pattern in range(len(removals)):
        own = (meant == pattern) & (found == pattern)
        if own.sum() < min(_FEWEST, len(held)):
            own = meant == (pattern if (meant == pattern).any() else 0)
        patterns.append(everything.take(own))
    return patterns


def with_a_swap(
    members: Members,
    features: Sequence[np.ndarray],
    targets: np.ndarray,
    weights: np.ndarray,
    held_by: np.ndarray,
    seed: int,
) -> HeldOut:
    """On rows that some member held out, each with one source taken from another such row."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.flatnonzero(held_by.any(axis=1)))[:_MOST_WHOLE]
    which = np.arange(len(rows)) % len(features)
    parts = [part[np.where(which == i, np.roll(rows, 1), rows)] for i, part in enumerate(features)]
    return HeldOut(members(parts), presence(parts), held_by[rows], targets[rows], weights[rows])
