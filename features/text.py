"""Reading a user's text file."""

from pathlib import Path

import chardet

from configs.errors import InputError
from features.files import reading

# A table has too few words to tell code pages apart: "Temp °C" would pass for Thai.
_UNICODE_OR_WESTERN = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("utf-32", "utf-32-le", "utf-32-be", "ascii", "cp1252"),
)


def read_text(path: Path, limit: int, cure: str = "", is_prose: bool = False) -> str:
    """A file of at most `limit` bytes, with newlines for line ends. `cure` ends that error."""
    with reading(path), path.open("rb") as file:
        size = path.stat().st_size  # zero for a pipe
        content = file.read(size or limit + 1) if size <= limit else b""
    if max(size, len(content)) > limit:
        raise InputError(f"{path} has over {limit:,} bytes, the limit. {cure}".strip())
    return decode(content, path, is_prose)


def decode(content: bytes, name: str | Path, is_prose: bool = False) -> str:
    encoding = chardet.detect(
        content.replace(b"\x15", b" "),  # CHAT's time bullets would pass for binary
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        include_encodings=None if is_prose else _UNICODE_OR_WESTERN,
        prefer_superset=True,
        max_bytes=len(content) + 1,
    )["encoding"]
    try:
        return content.decode(encoding or "").replace("\r\n", "\n").replace("\r", "\n")
    except (LookupError, UnicodeError):
        raise InputError(f"{name} is not a text file. Save it as UTF-8 text.") from None
