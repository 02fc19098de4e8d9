"""Reading a user's text file: its size limit, its encoding and its line ends."""

import math
import re
import warnings
from pathlib import Path

from charset_normalizer import from_bytes

from configs.errors import InputError, InputWarning
from features.files import reading

# Of the encodings that fit, the earliest wins: a few words are too short for statistics.
# charset-normalizer tries utf_32 and utf_16 only after a byte-order mark.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252", "latin_1"]
_UNMARKED_UTF_16 = ["utf_32", "utf_16", "utf_16_le", "utf_16_be"]
_MOJIBAKE = re.compile("^ï»¿|Ã[¡-¿]|â€")  # UTF-8's mark, accents and quotes in Windows-1252


def read_text(path: Path, limit: int, cure: str = "") -> str:
    """A file of at most `limit` bytes as text. `cure` ends the error about a larger one."""
    return decode(read_bytes(path, limit, cure), path)[0]


def read_bytes(path: Path, limit: int, cure: str = "") -> bytes:
    with reading(path), path.open("rb") as file:
        size = path.stat().st_size  # zero for a pipe
        content = file.read(size or limit + 1) if size <= limit else b""
    if max(size, len(content)) > limit:
        raise InputError(f"{path} has over {limit:,} bytes, the limit. {cure}".strip())
    return content


def decode(content: bytes, name: str | Path) -> tuple[str, str]:
    """The text, with no byte-order mark and with newlines for line ends, and its encoding."""
    wide = content.count(0, 0, 4096) > min(len(content), 4096) / 4
    allowed = _UNMARKED_UTF_16 if wide else _ENCODINGS
    found = from_bytes(
        content, cp_isolation=allowed, threshold=math.inf, preemptive_behaviour=False
    )
    match = found.best() if wide else min(found, key=lambda m: allowed.index(m.encoding))
    if match is None or (text := str(match)).count("\0", 0, 4096) > max(1, len(text[:4096]) / 10):
        raise InputError(f"{name} is not a text file. Save it as UTF-8 text.")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not match.encoding.startswith("utf") and (garbled := _MOJIBAKE.search(text)):
        line = text.count("\n", 0, garbled.start()) + 1
        message = f"{name} mixes two encodings, so line {line} is garbled. Save it all as UTF-8."
        warnings.warn(message, InputWarning, stacklevel=2)
    return text.removeprefix("ï»¿"), match.encoding
