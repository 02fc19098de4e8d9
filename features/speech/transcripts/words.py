"""The words that were said in an utterance, without CHAT's marks."""

import re
from collections.abc import Sequence

from features.speech.language import fillers, split_words
from features.speech.transcripts.tokens import Token, repetitions

_MARKS = re.compile(r"↫[^↫]*+↫|@.*|[():^ˈˌ↑↓≠]")
_JOINERS = re.compile(r"[+_]")
_MOST_WRITTEN_OUT = 50  # words, for one `[x N]`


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
