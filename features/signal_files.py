"""A recording of a signal in a file: NumPy's .npy, or text with a line for each step."""

import re
from io import BytesIO, StringIO

import numpy as np
import pandas as pd

from configs.errors import InputError
from features.measuring import File
from features.text import decode

SIGNAL_SUFFIXES = (".csv", ".tsv", ".npy")
MAX_BYTES = 50_000_000

_CLOCK = re.compile(
    r"(?i)(|t|ts|ms|(date[\W_]?)?time(stamp)?s?|seconds|samples?|step|frame|index|unnamed: 0)"
    r"([\W_].*)?"
)
_NUMBER = re.compile(r"(?i)[-+]?([\d.,]+(e[-+]?\d+)?|nan|inf)?")


def read_signal(file: File) -> tuple[np.ndarray, list[str] | None]:
    """(steps, channels), and the channels' names if the file has them. Times are left out."""
    with file.open() as opened:
        content = opened.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{file} has over {MAX_BYTES:,} bytes, the limit. Cut it into windows.")
    if not content.startswith(b"\x93NUMPY"):
        return _read_lines(decode(content, file.path), file)
    try:
        values = np.load(BytesIO(content), allow_pickle=False)
    except Exception as error:  # a damaged header raises whatever Python's parser does
        raise InputError(
            f"{file} is damaged, or holds objects. Save an array of numbers."
        ) from error
    if values.dtype.kind not in "biuf":
        raise InputError(f"{file} holds {values.dtype} values. Save an array of real numbers.")
    return values, None


def _read_lines(text: str, file: File) -> tuple[np.ndarray, list[str] | None]:
    lines = [line for line in text.split("\n") if line.strip(" \t,;")]
    if lines and lines[0].lower().startswith("sep="):  # Excel's hint
        lines = lines[1:]
    if not lines:
        raise InputError(f"{file} is empty. Give it a line for each step.")
    separator = next((mark for mark in "\t;," if mark in lines[0]), None)
    header = [name.strip(' "') for name in lines[0].lstrip("# ").split(separator)]
    is_named = not all(map(_NUMBER.fullmatch, header))
    is_numbered = [*filter(None, header)] in (
        list(map(str, range(len(header) - n))) for n in (0, 1)
    )
    has_header = is_named or (is_numbered and (len(header) > 1 or "." in text))
    if separator is None and is_named and len(lines[-1].split()) == 1:  # one name, with spaces
        header = [" ".join(header)]
    body = "\n".join(lines[has_header:])
    try:
        table = pd.read_csv(
            StringIO(body if separator == "," else body.replace(",", ".")),
            sep=separator or r"\s+",
            header=None,
            skipinitialspace=True,
        )
    except ValueError as error:
        raise InputError(
            f"{file} is no signal. Give it a line for each step, and a column for each channel."
        ) from error
    if table.shape[1] != len(header):
        raise InputError(
            f"{file} has {len(header)} names for {table.shape[1]} columns. Give each a name."
        )
    cells = table.to_numpy()
    kept = [n for n, name in enumerate(header) if not (has_header and _is_clock(name, cells[:, n]))]
    try:
        return cells[:, kept].astype(np.float64), [header[n] for n in kept] if is_named else None
    except ValueError:
        numbers = table[kept].apply(pd.to_numeric, errors="coerce")
        step, place = np.argwhere(numbers.isna() & table[kept].notna())[0]
        raise InputError(
            f"{file}, column {kept[place] + 1}, step {step + 1} is not a number. Leave only the "
            "samples, and a column of times named 'time'."
        ) from None


def _is_clock(name: str, cells: np.ndarray) -> bool:
    """A name such as "t" may be a temperature's, so numbers must rise too."""
    if not _CLOCK.fullmatch(name):
        return False
    return (
        not name or isinstance(cells[0], str) or pd.Series(cells).dropna().is_monotonic_increasing
    )
