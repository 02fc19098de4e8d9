"""What a study forecasts, and how it is to be tested."""

from dataclasses import dataclass
from typing import Any

from configs.settings import Track


@dataclass(frozen=True)
class Task:
    target: str = "target"
    noun: str = "row"
    """What the report calls one row."""
    track: Track = "table"
    method: str = "deep_split"
    sources: Any = "auto"
    bounds: tuple[float, float] | None = None
    cv: Any = None
    """Decides which training rows the networks hold out."""
    folds: int = 0
    """Cross-validate the training rows in this many folds."""
    ordered: bool = False
    """The rows are in order of time."""
    without: tuple[str, ...] = ()
    """Sources that are trained on, but hidden from every forecast."""
    seed: int = 0
    extra_columns: Any = None
    """A function from the forecast to more columns for predictions.csv."""

    def count(self, rows: Any) -> str:
        """Such as: 1 row; 2,000 recordings."""
        return f"{rows:,} {self.noun}{'s' * int(rows != 1)}"
