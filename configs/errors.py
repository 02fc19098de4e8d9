"""What we raise and warn when the input, not the program, is at fault."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 12


class InputError(ValueError):
    """Bad input. The message names the file, the place and the cure."""


class InputWarning(UserWarning):
    """Input that can be used, but that its owner should hear about."""


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)


def listing(items: Iterable[object]) -> str:
    """Quoted and comma-separated, cut short when there are many."""
    shown = [repr(str(item)) for item in items]
    rest = len(shown) - _MOST_LISTED
    return ", ".join(shown[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")


def suggestion(name: object, choices: Iterable[object]) -> str:
    """A sentence for an unknown name: the nearest choice, or else all of them."""
    by_folded = {str(choice).casefold(): str(choice) for choice in choices}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {listing(by_folded.values())}."
