"""Matching names and categories that differ only in how they were typed."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

import numpy as np

from configs.errors import InputError, listing, suggestion

_PLAIN_PUNCTUATION = str.maketrans("‘’“”‐–—", "''\"\"---", "\ufeff\u200b\x00")
_WORD_BREAKS = re.compile(r"[\s_]+")
_LONGEST_NORMALISED = 500  # characters; sorting a run of accents takes quadratic time


def label(value: object) -> str:
    """A name or category as text, without padding. 7 and 7.0 are both "7"."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return " ".join(_normal("NFC", str(value)).split())


def fold(value: object) -> str:
    """What two spellings of one name or category share: case and padding do not count."""
    text = _normal("NFKC", label(value)).translate(_PLAIN_PUNCTUATION)
    return text.casefold().strip()


class Names:
    """Finds a name among known ones: exactly if possible, else whatever its case and spacing."""

    def __init__(self, names: Iterable[object]) -> None:
        self._names = [str(name) for name in names]
        self._exact = {name: position for position, name in enumerate(self._names)}
        self._loose: dict[str, list[int]] = {}

    def find(self, name: object) -> int | None:
        """The position of the name, or None."""
        if str(name) in self._exact:
            return self._exact[str(name)]
        if not self._loose:
            for position, known in enumerate(self._names):
                self._loose.setdefault(_run_together(known), []).append(position)
        matches = self._loose.get(_run_together(name), [])
        if len(matches) > 1:
            alike = listing(self._names[position] for position in matches)
            raise InputError(f"{str(name)!r} could mean any of {alike}. Spell it exactly.")
        return matches[0] if matches else None

    def require(self, name: object, complaint: str) -> int:
        """The position of the name, or an error of `complaint` and the nearest match."""
        position = self.find(name)
        if position is None:
            raise InputError(f"{complaint} {suggestion(name, self._names)}")
        return position


def _normal(form: Literal["NFC", "NFKC"], text: str) -> str:
    return unicodedata.normalize(form, text) if len(text) <= _LONGEST_NORMALISED else text


def _run_together(name: object) -> str:
    return _WORD_BREAKS.sub("", fold(name))
