"""The options of `deepsplit uci`."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from pipeline._options import Parallel, Training


class Arguments(Training, Parallel):
    """Score the methods on the nine UCI regression benchmarks, beside the published figures.

    Finished splits are kept, so the same command resumes a run that was stopped.
    """

    data: Path | None = None
    """The folder that holds NAME/data.txt for each set; downloaded if left out."""
    dataset: tuple[str, ...] = Field(("all",), min_length=1)
    """boston, concrete, energy, kin8nm, naval, power, protein, wine, yacht or all. Repeatable."""
    method: tuple[str, ...] = Field(("deep_split",), min_length=1)
    """A method, such as deep_split, deep_ensemble, anchored, depc or aepc; or all. Repeatable."""
    splits: PositiveInt | None = None
    """Run only the first so many of the standard splits: 20 for each set, and 5 for protein."""
    sources: Literal["auto", "expert", "each"] = "auto"
    """The paper's clusters, its experts' (power and wine only), or one source for each column."""
    compare_members: bool = False
    """Also score deep_split with 1, 5 and 10 members."""
    stress_splits: NonNegativeInt | None = None
    """Splits on which to run the stress test; by default up to 5, until 500 rows are tested."""
    cache: Path | None = None
    """Where finished splits are kept; OUT.cache by default."""
