"""Numbers and lists as a reader wants them."""

import math
from collections.abc import Iterable

UNKNOWN = "–"


def number(value: float, spec: str = "") -> str:
    """Three significant digits, and all those before the point; or as a format `spec` says."""
    if math.isnan(value):
        return UNKNOWN
    if math.isinf(value):
        text = "∞" if value > 0 else "-∞"
    elif spec:
        text = format(value, spec)
    elif value == 0:
        text = "0"
    elif not 1e-5 <= abs(value) < 1e12:
        text = f"{value:.2e}"
    else:
        magnitude = math.floor(math.log10(abs(float(f"{value:.2e}"))))
        text = f"{value:,.{max(0, 2 - magnitude)}f}"
    return text.replace("-", "−")


def span(low: float, high: float, spec: str = "") -> str:
    if math.isnan(low) or math.isnan(high):
        return UNKNOWN
    return f"{number(low, spec)} to {number(high, spec)}"


def counted(count: int, noun: str) -> str:
    """Such as: 1 row; 2,000 rows."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def joined(names: Iterable[object], most: int = 6) -> str:
    """Such as: a, b and c. Cut short when there are many."""
    items = [str(name) for name in names]
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
