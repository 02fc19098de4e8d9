"""Ordinary writing in CHAT's coding, so that one set of rules counts every format."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from features.names import label
from features.speech.language import UNSPACED, fillers, split_words
from features.speech.transcripts.labels import with_labels, with_overlaps
from features.speech.transcripts.leftovers import refuse_leftovers
from features.speech.transcripts.tokens import tokenise
from features.speech.transcripts.transcript import SENTENCE_ENDS, Passage, Transcript, Utterance
from features.speech.transcripts.turns import Span

SIGNATURE = re.compile(
    r"\W*+(?:(?:transcri(?:bed|ption|pt)|subtitles) (?:by|with|using) .{0,150}|https?://\S++"
    r"|.{0,60} (?:started|stopped) transcription|.{0,60} hat die Transkription \w++"
    r"|end of (?:the )?(?:transcript|recording|interview|audio|file)"
    r"|(?:meeting|transcription) ended after \S++.{0,3}|this \w*+ ?transcript was .{0,150}"
    r"|AI-generated content may be incorrect|user avatar|transcript(?:\. Use arrow keys .*)?"
    r"|.{1,30} \(auto-generated\))\W*+",
    re.IGNORECASE,
)
"""A line that a tool adds to a transcript, and that nobody said."""
_CLOSING_SIGNATURE = re.compile(r"Transcribed by https?://\S++\s*+$")

_LONGEST_REPEAT = 3  # words
_BREATH = 300  # milliseconds between words that are aligned one by one, and belong together
_ENDS = dict.fromkeys(SENTENCE_ENDS, ".") | dict.fromkeys("?？؟", "?") | dict.fromkeys("!！", "!")
_TRAILING_OFF = "+..."
_REMARK = re.compile(
    r"\[[^\[\]]*+\]|<[^<>]*+>|\{[^{}]*+\}|（[^（）]*+）|\(\([^()]*+\)\)|&=\S++|♪"
    r"|(?<!\w)\((?![\d.]++\))[^()]*+\)(?!\w)"
)
_SHORTENING = re.compile(r"\(([^\W\d_]++)\)")
_TITLE = re.compile(r"\b(mr|mrs|ms|dr|sr|sra|dra|st|prof)\.", re.IGNORECASE)
_LETTER = (
    r"""[^\s.,;:?!…"“”„«»¿¡()\[\]<>{}+&@*%/\\|=#~^_\-–—\x00-\x1f。，、；：？！「」『』؟،।۔॥։።။។‡]"""
)
_PIECE = re.compile(
    rf"""
      (?P<pause> \([\d.]++\) )
    | (?P<dots>  \.\.++ | …++ )
    | (?P<end>   [{"".join(_ENDS)}]++ )
    | (?P<comma> [,;，、；،] )
    | (?P<word>  (?:&[-+~]?)? {_LETTER}++ (?: (?:-|(?<=\d)[.,](?=\d)) {_LETTER}++ )*+ (?:-(?!-))? )
    """,
    re.VERBOSE,
)
_APOSTROPHE = re.compile(r"(?<=[^\W\d])[‘´`ʼ′](?=[^\W\d])")
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*+m|[\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff\u00ad]"
)
_HARD_SPACE = re.compile("[\u00a0\u202f\u3000]")


def as_typed(text: str) -> str:
    """Without what keyboards, terminals and word processors add to plain text."""
    return _APOSTROPHE.sub("'", _HARD_SPACE.sub(" ", _INVISIBLE.sub("", text)))


def coded(passages: Iterable[Passage], language: str) -> list[Passage]:
    """A passage for each sentence, in CHAT's coding, however the file divided them."""
    split = [(p, pieces) for p in passages if (pieces := list(_pieces(p.text, language)))]
    is_by_word = len(split) > 1 and all(p.span and len(p.text.split()) == 1 for p, _ in split)
    ends: dict[str, list[int]] = {}
    for passage, pieces in split:
        ends.setdefault(passage.speaker, []).append(sum(map(_ENDS.__contains__, pieces)))
    # Where a speaker's sentences are punctuated, a line may break in the middle of one.
    runs_on = {speaker: 2 * sum(counts) >= len(counts) for speaker, counts in ends.items()}

    sentences: list[tuple[str, list[Span], list[str]]] = []
    is_open = False
    for passage, pieces in split:
        if is_open:
            speaker, spans, said = sentences[-1]
            is_near = is_by_word and passage.span and passage.span[0] - spans[-1][1] < _BREATH
            goes_on = (runs_on[speaker] and said[-1] != _TRAILING_OFF) or is_near
            is_open = speaker == passage.speaker and bool(goes_on)
        edges = np.linspace(*(passage.span or (0, 0)), len(pieces) + 1).round().astype(int).tolist()
        for position, piece in enumerate(pieces):
            if not is_open and piece in (*_ENDS, ",", _TRAILING_OFF):
                continue
            if not is_open:
                sentences.append((passage.speaker, [], []))
            if passage.span:
                sentences[-1][1].append((edges[position], edges[position + 1]))
            sentences[-1][2].append(piece)
            is_open = piece not in _ENDS
    return [
        Passage(who, _extent(spans), _sentence(said))
        for who, spans, said in sentences
        if any(piece[0] not in "(.?!,+" for piece in said)  # a pause between turns is no turn
    ]


def transcript_of(passages: Sequence[Passage], language: str, **details: Any) -> Transcript:
    """Passages that all have one speaker, or none, may still name several in their text."""
    passages = [p._replace(text=_CLOSING_SIGNATURE.sub("", as_typed(p.text))) for p in passages]
    passages = [p for p in passages if p.text.strip() and not SIGNATURE.fullmatch(p.text)]
    if len({passage.speaker for passage in passages}) == 1:
        named = with_labels(passages)
        if not passages[0].speaker or len({passage.speaker for passage in named}) > 1:
            passages = named
    # One span for everyone says nothing of who speaks when.
    is_timed = len({p.span for p in passages}) > 1 or len({p.speaker for p in passages}) < 2
    passages = [
        Passage(label(as_typed(who)).upper(), span if is_timed else None, " ".join(text.split()))
        for who, span, text in with_overlaps(passages)
    ]
    refuse_leftovers(passages)
    sentences = coded(passages, language)
    return Transcript(
        tuple(Utterance(who, span, tokens=tokenise(text)) for who, span, text in sentences),
        tuple(f"*{who}:\t{text}" for who, _, text in sentences),
        language,
        **details,
    )


def _pieces(text: str, language: str) -> Iterator[str]:
    text = _TITLE.sub(r"\1", _SHORTENING.sub(r"\1", _REMARK.sub(" ", text)))
    matches = list(_PIECE.finditer(text))
    for match in matches:
        kind, piece = match.lastgroup, match.group()
        if kind == "dots":
            yield _TRAILING_OFF if match is matches[-1] else "(.)"
        elif kind == "end":
            yield _ENDS[piece[-1]]
        elif kind == "comma":
            yield ","
        elif kind == "pause" or piece.startswith("&"):
            yield piece
        elif piece.endswith("-"):
            yield f"&+{piece[:-1]}"
        elif not any(map(str.isalpha, piece)):  # CHAT has no word such as 3.5 or 10-12
            yield from re.findall(r"\d+", piece)
        else:
            for word in split_words(piece, language) if language in UNSPACED else [piece]:
                is_filler = word.casefold() in fillers(language)
                yield f"&-{word.casefold()}" if is_filler else word.strip("'‘’")


def _sentence(pieces: list[str]) -> str:
    """Marks each word or short phrase that is at once said again."""
    spoken = [place for place, piece in enumerate(pieces) if piece[0].isalnum()]
    words = [pieces[place].casefold() for place in spoken]
    start = 0
    while start < len(words):
        for size in range(1, _LONGEST_REPEAT + 1):
            if words[start : start + size] == words[start + size : start + 2 * size]:
                first, last = spoken[start], spoken[start + size - 1]
                if size > 1:
                    pieces[first], pieces[last] = f"<{pieces[first]}", f"{pieces[last]}>"
                pieces[last] += " [/]"
                start += size - 1
                break
        start += 1
    is_ended = pieces[-1] in (*_ENDS, _TRAILING_OFF)
    return " ".join(pieces if is_ended else [*pieces, "."])


def _extent(spans: list[Span]) -> Span | None:
    return (spans[0][0], spans[-1][1]) if spans and spans[-1][1] > spans[0][0] else None
