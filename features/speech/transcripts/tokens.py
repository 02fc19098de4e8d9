"""The words, codes and groups of one CHAT utterance."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, cast

from configs.errors import InputError
from features.speech.language import fillers, split_words

MAX_NESTING = 32
MAX_REPETITIONS = 999
_MOST_MULTIPLE = 10**9

Kind = Literal["word", "filler", "unspoken", "pause", "code", "mark", "open", "close"]

# No two branches of a repeat start alike, and none can give back: the scan takes linear time.
_TOKEN = re.compile(
    r"""
      (?P<code>  \[ [^\[\]]*+ \] )
    | (?P<pause> \( [\d:.]++ \) )
    | (?P<mark>  \+ (?: [<,+^] | ["/.!?]++ ) | [.?!,;„‡] )
    | (?P<open>  < )
    | (?P<close> > )
    | (?P<word>  (?: [^\s<>\[\]()+.?!,;„‡] | [+.](?=\w) | \( (?![\d:.]) [^\s()<>\[\]]*+ \) )++ )
    | (?P<stray> [\[\]] )
    """,
    re.VERBOSE,
)
_OVERLAP_CORNER = re.compile(r"[⌈⌉⌊⌋]\d?")
_FILLER = re.compile(r"&(?![=*{}]).")
_NOT_TRANSCRIBED = {"xxx", "yyy", "www", "xx", "yy"}
_REPETITIONS = re.compile(r"\[x\s*+(\d++)\s*+\]")
_MARKS = re.compile(r"↫[^↫]*+↫|@.*|[():^ˈˌ↑↓≠]")
_JOINERS = re.compile(r"[+_]")
_MOST_WRITTEN_OUT = 50  # words, for one `[x N]`


class Token(NamedTuple):
    """A `filler` is also a fragment or a non-word; a `mark` ends, links or separates.

    `unspoken` is whatever stands where a word would and is not one of this speaker's: an event,
    another speaker's aside, an omitted word, or speech that was not transcribed.
    """

    kind: Kind
    text: str


def tokenise(text: str) -> tuple[Token, ...]:
    """Splits an utterance whose time bullets are gone. Errors never quote what was said."""
    tokens = []
    depth, multiple = 0, 1
    for match in _TOKEN.finditer(_OVERLAP_CORNER.sub("", text)):
        kind, piece = match.lastgroup, match.group()
        if kind == "stray":
            raise InputError(f"a '{piece}' has no partner. Complete the code or remove it.")
        if kind == "word":
            kind = _kind_of_word(piece)
        elif kind == "code":
            multiple *= repetitions(piece) or 1  # the most that nesting could make of one word
            if multiple > _MOST_MULTIPLE:
                raise InputError("its '[x N]' repeats multiply past the limit. Write them out.")
        depth += (kind == "open") - (kind == "close")
        if depth < 0:
            raise InputError("a '>' closes no group. Add its '<' or remove it.")
        if depth > MAX_NESTING:
            raise InputError(f"groups nest deeper than the limit of {MAX_NESTING}. Flatten them.")
        tokens.append(Token(cast(Kind, kind), piece))
    if depth:
        raise InputError("a '<' is never closed. Add its '>' or remove it.")
    return tuple(tokens)


def spoken_words(tokens: Sequence[Token], language: str) -> tuple[str, ...]:
    """Retraced words count, as said and not as corrected. Fillers and fragments do not."""
    said: list[str] = []
    opened: list[int] = []
    scope = 0  # where the word or group starts that a code here would apply to
    for kind, text in tokens:
        if kind == "open":
            opened.append(len(said))
        elif kind == "code":
            again = said[scope : scope + _MOST_WRITTEN_OUT] * ((repetitions(text) or 1) - 1)
            said += again[:_MOST_WRITTEN_OUT]
        else:
            scope = opened.pop() if kind == "close" else len(said)
            said += [_JOINERS.sub(" ", _MARKS.sub("", text))] * (kind == "word")
    hesitations = fillers(language)
    return tuple(word for word in split_words(" ".join(said), language) if word not in hesitations)


def repetitions(code: str) -> int | None:
    """The N of `[x N]`, or None for any other code."""
    if not (match := _REPETITIONS.fullmatch(code)):
        return None
    if len(match[1]) > 9 or not 1 <= int(match[1]) <= MAX_REPETITIONS:
        raise InputError(f"the N of '[x N]' must lie from 1 to {MAX_REPETITIONS}. Correct it.")
    return int(match[1])


def _kind_of_word(text: str) -> Kind:
    if _FILLER.match(text):
        return "filler"
    if text[0] in "&0" or text.partition("@")[0].lower() in _NOT_TRANSCRIBED:
        return "unspoken"
    return "word" if text.isdecimal() or any(map(str.isalpha, text)) else "mark"
