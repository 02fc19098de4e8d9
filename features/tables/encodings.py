"""Opening text whatever it was saved as: UTF-8, UTF-16, UTF-32 or Windows-1252."""

import codecs
from pathlib import Path
from typing import TextIO

UTF_8 = "utf-8-sig"

_FALLBACK = "deepsplit.windows-1252"
_MARKS = {  # UTF-32's little-endian mark begins with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def open_text(path: Path) -> TextIO:
    """The file as text, with every kind of line end turned into a newline."""
    with path.open("rb") as file:
        encoding = detect_encoding(file.read(4096))
    return path.open(encoding=encoding, errors=_FALLBACK if encoding == UTF_8 else "strict")


def detect_encoding(start: bytes) -> str:
    """From a file's first bytes. UTF-8 stands also for Windows-1252, which they cannot show."""
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if abs(even - odd) > len(start) / 4:  # UTF-16 with no mark: every other byte is zero
        return "utf-16-be" if even > odd else "utf-16-le"
    return UTF_8


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Bytes that are not UTF-8, one run at a time: a file edited on two systems mixes both."""
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return error.object[error.start : error.end].decode("cp1252"), error.end


codecs.register_error(_FALLBACK, _as_windows_1252)
