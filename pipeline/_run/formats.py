"""CSV that a spreadsheet cannot take for formulas, and JSON that any parser accepts."""

import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

_FORMULA = r"(?s)(?:[\t\r]|\s*[=+\-@]).*"
_NUMBER = r"[+-]?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?"
_NEEDS_QUOTES = r'[",;\t\r\n]'
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "−": "$-$", "–": "--", "²": "$^2$", "\n": " "}
)


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    """Text that begins like a formula gets a leading apostrophe. Unknown values are left empty."""
    names = _defused(pd.Series(frame.columns))
    columns = [
        column if column.dtype.kind in "iuf" else _defused(column) for _, column in frame.items()
    ]
    texts = [names, *(column for column in columns if column.dtype.kind not in "iuf")]
    quoting = "needed" if any(text.str.contains(_NEEDS_QUOTES).any() for text in texts) else "none"
    table = pa.table([pa.Array.from_pandas(column) for column in columns], names=list(names))
    with path.open("wb") as file:  # Arrow writes a million rows ten times faster than pandas
        options = pyarrow.csv.WriteOptions(quoting_style=quoting, quoting_header=quoting)
        pyarrow.csv.write_csv(table, file, options)


def write_latex(path: Path, frame: pd.DataFrame) -> None:
    """A `tabular` for the booktabs package, in which every cell is plain text."""

    def line(cells: Iterable[object]) -> str:
        # The braces keep a leading [ or * from being read as part of the line break before it.
        return "{}" + " & ".join(str(cell).translate(_LATEX) for cell in cells) + r" \\"

    lines = [
        rf"\begin{{tabular}}{{l{'r' * (frame.shape[1] - 1)}}}",
        r"\toprule",
        line(frame.columns),
    ]
    lines += [r"\midrule", *map(line, frame.to_numpy()), r"\bottomrule", r"\end{tabular}", ""]
    path.write_text("\n".join(lines), encoding="utf-8", errors="replace")


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """NumPy values become plain ones, and NaN and infinity become null."""
    text = json.dumps(_plain(content), indent=2, ensure_ascii=False)
    path.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def _defused(values: pd.Series) -> pd.Series:
    text = values.astype("string")
    risky = text.str.fullmatch(_FORMULA, na=False) & ~text.str.fullmatch(_NUMBER, na=False)
    return text.mask(risky, "'" + text)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if hasattr(value, "_asdict"):  # a named tuple
        value = value._asdict()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
