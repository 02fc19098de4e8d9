"""Reading a user's text file."""

from pathlib import Path

import chardet

from configs.errors import InputError
from features.files import reading

# CHAT's time bullets and its old end-of-file mark are control codes, which would pass for binary.
_CHAT_MARKS = bytes.maketrans(b"\x15\x1a", b"  ")


def read_text(path: Path, limit: int, cure: str = "") -> str:
    """A file of at most `limit` bytes, with newlines for line ends. `cure` ends that error."""
    with reading(path), path.open("rb") as file:
        size = path.stat().st_size  # zero for a pipe
        content = file.read(size or limit + 1) if size <= limit else b""
    if max(size, len(content)) > limit:
        raise InputError(f"{path} has over {limit:,} bytes, the limit. {cure}".strip())
    return decode(content, path)


def decode(content: bytes, name: str | Path) -> str:
    encoding = chardet.detect(
        content.translate(_CHAT_MARKS),
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        max_bytes=len(content) + 1,
    )["encoding"]
    try:
        return content.decode(encoding or "").replace("\r\n", "\n").replace("\r", "\n")
    except (LookupError, UnicodeError):
        raise InputError(f"{name} is not a text file. Save it as UTF-8 text.") from None
