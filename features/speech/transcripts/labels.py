"""Who speaks, from the labels at the start of a transcript's lines.

A name may be anything. What makes it a label is the file's habit: the same layout on line after
line, with a few labels that come back and take turns.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from features.names import fold
from features.speech.transcripts.transcript import (
    NAME_THEM,
    LayoutError,
    Passage,
    ends_sentence,
    is_role,
)

Labels = dict[int, tuple[str, str]]
"""By a passage's position, its speaker and the rest of its text."""

SOUND = re.compile(
    r"(?i)\b(?:(?:laugh|sigh|cough|whisper)(?:s|ing|ter)?|pauses?|silence|inaudible|unintelligible"
    r"|noises?|musi(?:c|k|que)|m[uú]sica|app?lau\w+|crosstalk|blank_audio)\b|^[\d. ]*\.[\d. ]*$"
)
"""A remark that stands in brackets where a name could."""
HABIT = 0.8
"""The share of lines that makes a habit."""

_LONGEST_NAME = 100
_LEAD = r"[\s>*_•–—-]*+(?!//)"
_NAME = rf"(?P<name>(?:\([^():]{{0,30}}+:[^()]{{0,30}}+\)|(?!//)[^:：\t]){{1,{_LONGEST_NAME}}}?)"
_COLON = re.compile(rf"{_LEAD}{_NAME}[*_]*+ ?(?:(?<!\d):|:(?!\d)|：)(?!//)[*_]*+")
_SET_APART = (
    re.compile(rf"{_LEAD}\[\[?+(?P<name>(?:[^\[\]]|\[[^\[\]]{{0,40}}+\]){{1,100}}+)\]++(?=.*\w)"),
    re.compile(rf"{_LEAD}\((?P<name>(?:[^()]|\([^()]{{0,40}}+\)){{1,100}}+)\)(?=.*\w)"),
    re.compile(r"\s*+[<【](?P<name>[^<>【】=]{1,100}+)[>】]"),
    re.compile(r"\s*+\*\*(?P<name>[^*]{1,100}+)\*\*"),
    re.compile(r" *+(?P<name>[^\t]{1,100}+)\t"),
)
_PARTED = (
    re.compile(rf"{_LEAD}{_NAME}(?: [-–—=]++ | ?[|>]++|(?<![a-z][.?!])  )"),
    re.compile(r"\s*+(?P<name>[A-Z]\d{0,3})[.)] "),
)
_WITHIN_LINE = re.compile(
    r"(?<=[.?!…。？！]) ?(?P<name>[^\s.?!…。？！:：][^.?!…。？！:：]{0,30}+)[:：]"
)
_OVERLAP = re.compile(r"(?<!:)//(?: ?([^/:\s][^/:.?!]{0,40}+):\s)?")
_CLOSING_REMARKS = re.compile(r"(?:\s?[(\[][^()\[\]]{0,40}+[)\]]){1,3}\s?$")
_MOST_TITLE_LINES = 20
_LONGEST_TITLE = 25  # words in a line
_LONGEST_FIELD = 6  # words
_LONGEST_PREFACE = 1000  # characters


def with_labels(passages: Sequence[Passage]) -> list[Passage]:
    """With the speakers that their labels name, in the layout that explains most lines."""
    passages = list(_one_turn_a_line(passages))
    layouts = [
        _before_colons(passages),
        *(_by_habit(passages, pattern, fewest=1) for pattern in _SET_APART),
        *(_by_habit(passages, pattern, fewest=2) for pattern in _PARTED),
        _on_own_lines([passage.text.strip() for passage in passages]),
    ]
    labels = max(layouts, key=len)
    return labelled(passages, labels) if labels else passages


def labelled(passages: Sequence[Passage], labels: Labels) -> list[Passage]:
    """A passage with no label continues the one before. What stands above them all is a title."""
    first = min(labels)
    above = sum(len(each.text) for each in passages[:first] if _is_spoken(each.text))
    allowed = min(_LONGEST_PREFACE, sum(len(each.text) for each in passages) / 4)
    if above > allowed or first > max(_MOST_TITLE_LINES, len(passages) / 3):
        raise LayoutError(f"names its speakers in some parts, but not at its start. {NAME_THEM}")
    return [
        Passage(labels[start][0], each.span, labels[start][1] if at == start else each.text)
        for start, end in pairwise([*sorted(labels), len(passages)])
        for at, each in enumerate(passages[start:end], start)
    ]


def header_length(passages: Sequence[Passage]) -> int:
    """How many lines a form takes whose fields, like "Date: 3 May", come once and before speech."""
    texts = [each.text for each in passages]
    if 4 * sum(map(_is_spoken, texts)) < sum(map(bool, texts)) - _MOST_TITLE_LINES / 4:
        return 0  # with so little punctuation, a field looks like a turn
    top = len(list(takewhile(lambda text: not _is_spoken(text), texts[:_MOST_TITLE_LINES])))
    found = _matches(passages, _COLON)
    fields = {
        at: name
        for at, (name, value) in found.items()
        if at < top < len(texts) and 0 < len(value.split()) <= _LONGEST_FIELD
        if at + 1 in found or not texts[at + 1][:1].islower()  # else it is a wrapped turn
    }
    counts = _counts(found)
    is_form = any(counts[fold(name)] == 1 and not is_role(name) for name in fields.values())
    return max(fields) + 1 if is_form else 0


def with_overlaps(passages: Sequence[Passage]) -> Iterator[Passage]:
    """noScribe writes `//Name: words//` within the turn that they interrupt."""
    host = speaker = ""
    for passage in passages:
        if passage.speaker != host:
            host = speaker = passage.speaker
        text = passage.text.removeprefix(f"{host}:")  # a caption may show its voice's name
        first, *rest = _OVERLAP.split(text) if host else [passage.text]
        start, end = passage.span or (0, 0)
        pace = (end - start) / max(1, sum(map(len, [first, *rest[1::2]])))
        for name, text in zip([speaker, *rest[::2]], [first, *rest[1::2]], strict=True):
            speaker, span = name or host, (start, start := start + round(pace * len(text)))
            yield Passage(speaker, span if rest and passage.span else passage.span, text)


def clean(name: str) -> str:
    name = name.strip(" \t*_#:：,")
    pair = name[:1] + name[-1:]
    is_bracketed = pair in ("[]", "<>", "()") and name.find(pair[1]) > name.rfind(pair[0])
    return name[1:-1].strip() if is_bracketed else name


def is_prose(name: str) -> bool:
    """Whether it reads as the start of a sentence, like "And then she said"."""
    words = re.sub(r"\(.*?\)", "", name).split() or [name]
    is_unspaced = len(name) > 10 and bool(re.fullmatch(r"[\u3040-\u9fff]+", name))
    is_long = len(words) > 6 and 2 * sum(word.istitle() for word in words) < len(words)
    is_clause = is_long or (len(words) > 1 and words[-1].islower())
    return is_clause or is_unspaced or bool(re.search("[?!，。？！]", words[-1][1:]))


def may_be_name(line: str) -> bool:
    """Whether a whole line could be a heading."""
    is_sentence = ends_sentence(line) and not re.search(r"\b(?:[A-Z]|Jr|Sr)\.[)\]]?$", line)
    return not is_sentence and 0 < len(line) <= _LONGEST_NAME


def has_label(line: str) -> bool:
    return bool(re.search(r"[:：][\s*]*+.", re.sub(r"\(.*\)", "", line)))


def _matches(passages: Sequence[Passage], pattern: re.Pattern[str]) -> Labels:
    found = ((at, pattern.match(passage.text)) for at, passage in enumerate(passages))
    return {
        at: (name, passages[at].text[match.end() :])
        for at, match in found
        if match and any(map(str.isalnum, name := clean(match["name"])))
    }


def _counts(labels: Labels) -> Counter[str]:
    return Counter(fold(name) for name, _ in labels.values())


def _share(passages: Sequence[Passage], labels: Labels) -> float:
    """Of the lines from the first label on. A cue counts once, however it is wrapped."""
    later = range(min(labels), len(passages))
    return len(labels) / sum(at in labels or not _is_wrapped(passages, at) for at in later)


def _is_wrapped(passages: Sequence[Passage], at: int) -> bool:
    return bool(at and passages[at].span and passages[at].span == passages[at - 1].span)


def _before_colons(passages: Sequence[Passage]) -> Labels:
    """A colon also follows "She said", so a label that is rare must show itself in other ways."""
    found = _with_inner_colons(_matches(passages, _COLON))
    if not found or _is_narration(found):
        return {}
    counts, share = _counts(found), _share(passages, found)
    has_names = len(counts) < len(found) or not all(is_prose(name) for name, _ in found.values())
    is_habit = len(found) > 1 and share >= HABIT and has_names

    def is_label(at: int, name: str, rest: str) -> bool:
        if (count := counts[fold(name)]) > 1:
            return not is_prose(name) or is_habit or (len(counts) > 1 and 4 * count >= len(found))
        if len(counts) > 2 and _is_wrapped(passages, at):
            return False
        follows_stop = not at or _is_spoken(passages[at - 1].text)
        if not is_prose(name):
            return is_habit or follows_stop or not name[0].islower()
        is_no_sentence = follows_stop and name[0].islower() and rest.strip()[:1].isupper()
        is_cue = is_habit and bool(passages[at].span) and (share == 1 or len(name.split()) < 4)
        return is_no_sentence or is_cue or (not at and has_names)

    labels = {at: each for at, each in found.items() if is_role(each[0]) or is_label(at, *each)}
    names = [fold(name) for name, _ in labels.values()]
    is_sure = 0 in labels or len(set(names)) < len(names) or any(map(is_role, names))
    is_under_title = not any(_is_spoken(each.text) for each in passages[: min(labels, default=0)])
    return labels if is_sure or (is_under_title and 2 * len(labels) >= len(passages)) else {}


def _with_inner_colons(labels: Labels) -> Labels:
    """A label such as "Room 3" that is always followed by "Jan:" is only half of the name."""
    counts, longer = _counts(labels), {}
    for at, (name, rest) in labels.items():
        if (match := _COLON.match(rest)) and not is_prose(match["name"]):
            longer[at] = f"{name}: {match['name']}", rest[match.end() :]
    whole = _counts(longer)
    return labels | {
        at: each
        for at, each in longer.items()
        if whole[fold(each[0])] == counts[fold(labels[at][0])] > 1
    }


def _is_narration(labels: Labels) -> bool:
    """As in "Monday: we went to town.", where each word comes once and its sentence goes on."""
    return len(_counts(labels)) == len(labels) and all(
        name.isalpha() and not is_role(name) and re.fullmatch(r" [a-z][^?]*\.\s*", rest)
        for name, rest in labels.values()
    )


def _by_habit(passages: Sequence[Passage], pattern: re.Pattern[str], fewest: int) -> Labels:
    """For layouts that remarks and ordinary sentences share. `fewest` counts the speakers."""
    found = {
        at: each for at, each in _matches(passages, pattern).items() if not SOUND.search(each[0])
    }
    if len(found) < 2:
        return {}
    counts, share = _counts(found), _share(passages, found)
    is_habit = share >= HABIT and 2 * len(found) >= len(passages) - _MOST_TITLE_LINES
    are_few = fewest == 1 or len(counts) < len(found) / 2 + 1

    def is_label(name: str) -> bool:
        is_remark = name.islower() and not re.search(r"\d", name)
        if counts[fold(name)] > 1:
            return is_habit or not is_remark
        if is_prose(name):
            return share == 1 and len(counts) < len(found) and fewest == 1
        return (is_habit and are_few) or (fewest == 1 and 0 in found and not is_remark)

    labels = {at: each for at, each in found.items() if is_role(each[0]) or is_label(each[0])}
    if len(_counts(labels)) < (fewest if is_habit else 2):
        return {}
    is_sure = any(is_role(name) for name, _ in labels.values()) or (is_habit and len(labels) > 3)
    return labels if is_sure or not any(_is_spoken(p.text) for p in passages[: min(labels)]) else {}


def _on_own_lines(lines: list[str]) -> Labels:
    """Short lines that come back, take turns from the start, and never follow one another."""
    counts = Counter(map(fold, lines))
    names = {
        at: clean(line)
        for at, line in enumerate(lines[:-1])
        if may_be_name(line) and not (has_label(line) or line.endswith(",") or SOUND.search(line))
        if is_role(clean(line)) or counts[fold(line)] > 1
    }
    said = [line for at, line in enumerate(lines) if at not in names]
    is_list = 2 * sum(" " in line or ends_sentence(line) for line in said) < len(said)
    if len(set(map(fold, names.values()))) < 2 or (is_list and not is_role(names[min(names)])):
        return {}
    longest_turn = 2 if all(map(str.islower, names.values())) else 5  # lines, on average
    is_punctuated = sum(map(_is_spoken, said)) >= HABIT * len(said)
    is_habit = longest_turn * len(names) >= len(lines) and not any(at + 1 in names for at in names)
    is_habit = (is_habit or is_punctuated) and not any(map(ends_sentence, lines[: min(names)]))
    if not is_habit and not any(is_role(name) and not name.islower() for name in names.values()):
        return {}
    labels: Labels = {}
    for at, name in names.items():
        if at - 1 not in labels:  # else it is a short answer that comes back
            labels[at] = (name, "")
    return labels


def _one_turn_a_line(passages: Sequence[Passage]) -> Iterator[Passage]:
    """Breaks a labelled line where a label follows the end of a sentence."""
    starts = _matches(passages, _COLON)
    within = {at: list(_WITHIN_LINE.finditer(rest)) for at, (_, rest) in starts.items()}
    counts = Counter(fold(match["name"]) for matches in within.values() for match in matches)
    known = set(_counts(starts))
    is_run_on = len(known) == 1 and counts.keys() & known  # then the others never start a line

    def is_label(name: str) -> bool:
        is_known = fold(name) in known or (is_run_on and counts[fold(name)] > 1)
        return is_role(name) or bool(is_known and not is_prose(name))

    for at, passage in enumerate(passages):
        found = (match for match in within.get(at, ()) if is_label(match["name"]))
        cuts = [match.start("name") - len(match.string) for match in found]  # from the end
        for start, end in pairwise([0, *cuts, len(passage.text)]):
            yield passage._replace(text=passage.text[start:end])


def _is_spoken(line: str) -> bool:
    """As against a title, or a field of a header."""
    bare = _CLOSING_REMARKS.sub("", line[-200:])
    return ends_sentence(bare) or len(line.split()) > _LONGEST_TITLE
