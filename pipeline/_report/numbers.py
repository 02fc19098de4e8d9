"""Numbers, lists and text as a reader wants them."""

import math
import re
from collections.abc import Iterable, Sequence

UNKNOWN = "–"

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def number(value: float, spec: str = "") -> str:
    """Three significant digits, and all those before the point; or as a format `spec` says."""
    if math.isnan(value):
        return UNKNOWN
    if math.isinf(value):
        text = "∞" if value > 0 else "-∞"
    else:
        text = format(value, spec or spec_for(value))
    return text.replace("-", "−") if text.strip("-0.%") else text.lstrip("-")


def span(low: float, high: float, spec: str = "") -> str:
    if math.isnan(low) or math.isnan(high):
        return UNKNOWN
    spec = spec or spec_for(low, high)
    if low != high and number(low, spec) == number(high, spec):  # one more digit may part them
        spec = re.sub(r"(?<=\.)\d+", lambda digits: str(int(digits[0]) + 1), spec)
    return f"{number(low, spec)} to {number(high, spec)}"


def spec_for(*values: float) -> str:
    """A format spec that gives the largest of these three significant digits."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0) or 100
    if not 1e-5 <= largest < 1e12:
        return ".2e"
    magnitude = math.floor(math.log10(float(f"{largest:.2e}")))
    return f",.{max(0, 2 - magnitude)}f"


def counted(count: int, noun: str) -> str:
    """Such as: 1 row; 2,000 rows."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def joined(names: Iterable[object], most: int = 6) -> str:
    """Such as: a, b and c. Cut short when there are many."""
    items = [str(name) for name in names]
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def with_interval(estimate: Sequence[float], spec: str = "") -> str:
    """Such as: 2.5 (2.1 to 3.0)."""
    value, low, high = estimate
    spec = spec or spec_for(value, low, high)
    return number(value, spec) + ("" if math.isnan(low) else f" ({span(low, high, spec)})")


def printable(text: str) -> str:
    """Without the characters that would steer a terminal or that cannot be encoded."""
    return _CONTROL_CHARACTERS.sub("?", text)
