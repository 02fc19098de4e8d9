"""Who speaks, from the labels at the start of a transcript's lines.

A name may be anything. What makes it a label is the file's habit: the same layout on line after
line, with a few labels that come back and take turns.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from features.names import fold
from features.speech.transcripts.transcript import LayoutError, Passage, ends_sentence, is_role

Labels = dict[int, tuple[str, str]]
"""By a passage's position, its speaker and the rest of its text."""

NAME_THEM = "Export it as WebVTT with speakers' names, or start each turn with a name and a colon."

_LEAD = r"[\s>*_•–—-]*+(?!//)"
_NAME = r"(?P<name>(?:\([^():]{0,30}+:[^()]{0,30}+\)|(?!//)[^:：\t]){1,60}?)"
_COLON = re.compile(rf"{_LEAD}{_NAME}[*_]*+ ?(?:(?<!\d):|:(?!\d)|：)(?!//)[*_]*+")
_SET_APART = (
    re.compile(rf"{_LEAD}\[(?P<name>[^\[\]]{{1,60}}+)\](?=.*\w)"),
    re.compile(rf"{_LEAD}\((?P<name>(?:[^()]|\([^()]{{0,40}}+\)){{1,60}}+)\)(?=.*\w)"),
    re.compile(r"\s*+<(?P<name>[^<>]{1,60}+)>"),
    re.compile(r"\s*+\*\*(?P<name>[^*]{1,60}+)\*\*"),
    re.compile(r" *+(?P<name>[^\t]{1,60}+)\t"),
)
_PARTED = (
    re.compile(rf"{_LEAD}{_NAME}(?: [-–—=]++ | ?[|>]++|  )"),
    re.compile(r"\s*+(?P<name>[A-Z]\d{0,3})[.)] "),
)
_WITHIN_LINE = re.compile(
    r"(?<=[.?!…。？！]) ?(?P<name>[^\s.?!…。？！:：][^.?!…。？！:：]{0,30}+)[:：]"
)
_OVERLAP = re.compile(r"(?<!:)//(?: ?([^/:\s][^/:.?!]{0,40}+):\s)?")
_UNNAMED_TURN = re.compile(r"^\s*+>>|\[SPEAKER_TURN\]")
# As no word of a sentence looks: in capitals or brackets, with a digit, or two capitalised words.
_MARK = re.compile(r"[A-Z]{2,}|\w*\d\w*|[^\w'“¿¡]\S+|\S+[\])}/]|[A-Z]\w+ (?:[A-Z]\w+|\d+)")
_TIME_CODE = re.compile(r"\d:\d\d(?::\d\d|[.,]\d\d)|-->")
_SOUND = re.compile(
    r"(?i)\b(laugh|sigh|cough|pause|silence|inaudible|unintelligible|noise|musi[ckq]|m[uú]sica"
    r"|appla|apla|crosstalk|blank_audio|whisper)|^[\d. ]*\.[\d. ]*$"
)
_HABIT = 0.8  # the share of lines that makes a habit
_LONGEST_NAME = 60
_MOST_TITLE_LINES = 20
_LONGEST_TITLE = 25  # words in a line


def with_labels(passages: Sequence[Passage]) -> list[Passage]:
    """With the speakers that their labels name. Refuses a dialogue whose labels we cannot read."""
    passages = list(_one_turn_a_line(passages))
    layouts = [
        _before_colons(passages),
        *(_by_habit(passages, pattern, fewest=1) for pattern in _SET_APART),
        *(_by_habit(passages, pattern, fewest=2) for pattern in _PARTED),
        _on_own_lines([passage.text.strip() for passage in passages]),
    ]
    if labels := max(layouts, key=len):
        return labelled(passages, labels)
    if _is_dialogue([passage.text.strip() for passage in passages]):
        raise LayoutError(f"has turns in a layout that deepsplit cannot read. {NAME_THEM}")
    return passages


def refuse_stray_times(passages: Sequence[Passage]) -> None:
    """Times that are left among the words mean that the file's layout was not understood."""
    if sum(bool(_TIME_CODE.search(each.text)) for each in passages) >= max(2, len(passages) / 4):
        raise LayoutError(f"has times in a layout that deepsplit cannot read. {NAME_THEM}")


def labelled(passages: Sequence[Passage], labels: Labels) -> list[Passage]:
    """A passage with no label continues the one before. What stands above them all is a title."""
    counts, places = Counter(fold(name) for name, _ in labels.values()), sorted(labels)
    blocks = [
        [
            Passage(labels[start][0], each.span, labels[start][1] if at == start else each.text)
            for at, each in enumerate(passages[start:end], start)
        ]
        for start, end in pairwise([*places, len(passages)])
    ]
    said = [any(_is_spoken(each.text) for each in block) for block in blocks]
    # Fields such as "Date: 3 May" come first, once each, and are no sentences as the turns are.
    first = next(
        (n for n, block in enumerate(blocks) if said[n] or counts[fold(block[0].speaker)] > 1), 0
    )
    first = first if 2 * sum(said[first:]) > len(said[first:]) else 0
    above = sum(len(each.text) for each in passages[: places[0]] if _is_spoken(each.text))
    is_late = places[0] > max(_MOST_TITLE_LINES, len(passages) / 3)
    if is_late or 4 * above > sum(len(each.text) for each in passages):
        raise LayoutError(f"names its speakers in some parts, but not at its start. {NAME_THEM}")
    return [each for block in blocks[first:] for each in block]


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
    name = name.strip(" \t*_#:：")
    is_bracketed = name[:1] + name[-1:] in ("[]", "<>", "()") and name.count(name[0]) == 1
    return name[1:-1].strip() if is_bracketed else name


def is_prose(name: str) -> bool:
    """Whether it reads as the start of a sentence, like "And then she said"."""
    words = re.sub(r"\(.*", "", name).split() or [name]
    is_unspaced = len(name) > 10 and bool(re.fullmatch(r"[\u3040-\u9fff]+", name))
    is_clause = len(words) > 6 or (len(words) > 1 and words[-1][0].islower())
    return is_clause or is_unspaced or bool(re.search("[?!，。？！]", words[-1][1:]))


def may_be_name(line: str) -> bool:
    """Whether a whole line could be a heading."""
    is_sentence = ends_sentence(line) and not re.search(r"\b(?:[A-Z]|Jr|Sr)\.$", line)
    if is_sentence or not 0 < len(line) <= _LONGEST_NAME:
        return False
    return not re.search(r"[:：][\s*]*+.", re.sub(r"\(.*\)", "", line))


def _matches(passages: Sequence[Passage], pattern: re.Pattern[str]) -> Labels:
    found = ((at, pattern.match(passage.text)) for at, passage in enumerate(passages))
    return {
        at: (name, passages[at].text[match.end() :])
        for at, match in found
        if match and any(map(str.isalnum, name := clean(match["name"])))
    }


def _share(passages: Sequence[Passage], labels: Labels) -> float:
    """Of the lines from the first label on. A cue counts once, however it is wrapped."""
    later = range(min(labels), len(passages))
    return len(labels) / sum(at in labels or not _is_wrapped(passages, at) for at in later)


def _is_wrapped(passages: Sequence[Passage], at: int) -> bool:
    return bool(at and passages[at].span and passages[at].span == passages[at - 1].span)


def _before_colons(passages: Sequence[Passage]) -> Labels:
    """A colon also follows "She said", so a label that is rare must show itself in other ways."""
    if not (found := _matches(passages, _COLON)):
        return {}
    counts = Counter(fold(name) for name, _ in found.values())
    is_habit = len(found) > 1 and _share(passages, found) >= _HABIT
    is_habit &= len(counts) < len(found) or not all(is_prose(name) for name, _ in found.values())

    def is_label(at: int, name: str) -> bool:
        count = counts[fold(name)]
        if count == 1 and len(counts) > 2 and _is_wrapped(passages, at):
            return is_role(name)
        if not is_prose(name):
            return count > 1 or is_habit or not at or name[0].isupper() or is_role(name)
        if count > 1:
            return is_habit or (len(counts) > 1 and 4 * count >= len(found))
        return is_habit and len(name.split()) < 4 and bool(passages[at].span or not at)

    labels = {at: label for at, label in found.items() if is_label(at, label[0])}
    names = [fold(name) for name, _ in labels.values()]
    is_sure = 0 in labels or len(set(names)) < len(names) or any(map(is_role, names))
    is_under_title = not any(_is_spoken(each.text) for each in passages[: min(labels, default=0)])
    return labels if is_sure or (is_under_title and 2 * len(labels) >= len(passages)) else {}


def _by_habit(passages: Sequence[Passage], pattern: re.Pattern[str], fewest: int) -> Labels:
    """For layouts that remarks and ordinary sentences share. `fewest` counts the speakers."""
    found = {
        at: each for at, each in _matches(passages, pattern).items() if not _SOUND.search(each[0])
    }
    counts = Counter(fold(name) for name, _ in found.values())
    if len(found) < 2:
        return {}
    is_habit = (
        _share(passages, found) >= _HABIT and 2 * len(found) >= len(passages) - _MOST_TITLE_LINES
    )
    labels = {
        at: (name, rest)
        for at, (name, rest) in found.items()
        if is_role(name)
        or (counts[fold(name)] > 1 and (is_habit or not name.isalpha() or not name.islower()))
        or (is_habit and not is_prose(name) and (fewest == 1 or len(counts) < len(found) / 2 + 1))
    }
    if len({fold(name) for name, _ in labels.values()}) < (fewest if is_habit else 2):
        return {}
    is_sure = any(is_role(name) for name, _ in labels.values()) or (is_habit and len(labels) > 3)
    return labels if is_sure or not any(_is_spoken(p.text) for p in passages[: min(labels)]) else {}


def _on_own_lines(lines: list[str]) -> Labels:
    """Short lines that come back, take turns from the start, and never follow one another."""
    counts = Counter(map(fold, lines))
    names = {
        at: clean(line)
        for at, line in enumerate(lines[:-1])
        if may_be_name(line) and not line.endswith(",") and not _SOUND.search(line)
        if is_role(clean(line)) or counts[fold(line)] > 1
    }
    if len(set(map(fold, names.values()))) < 2:
        return {}
    longest_turn = 2 if all(map(str.islower, names.values())) else 5  # lines, on average
    is_habit = longest_turn * len(names) >= len(lines) and not any(at + 1 in names for at in names)
    is_habit &= not any(map(ends_sentence, lines[: min(names)]))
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
    known = {fold(name) for name, _ in starts.values()}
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
    return ends_sentence(line) or len(line.split()) > _LONGEST_TITLE


def _is_dialogue(lines: list[str]) -> bool:
    """Whether lines that have no labels which we know still show turns."""
    dashed = [line for line in lines if line.startswith(("-", "–", "—"))]
    if len(dashed) >= max(2, len(lines) / 2) and any(line.endswith("?") for line in dashed):
        return True
    if sum(len(_UNNAMED_TURN.findall(line)) for line in lines) > 1:
        return True
    lines = [line.lower() for line in lines] if all(map(str.isupper, lines)) else lines
    words = [split for line in lines if len(split := re.findall(r"[^\s,;\"]+", line)) > 1]
    ends = ([line[0] for line in words], [line[-1] for line in words])
    return any(map(_take_turns, (*ends, [" ".join(line[:2]) for line in words if line[2:]])))


def _take_turns(ends: list[str]) -> bool:
    """Whether the lines begin or end with a few marks or names, or two that alternate for long."""
    marks = Counter(end for end in ends if is_role(clean(end)) or _MARK.fullmatch(end))
    common = [count for end, count in marks.most_common(3) if count > 1 and not _SOUND.search(end)]
    alternate = len(ends) > 7 and ends[0] != ends[1] and ends[2:] == ends[:-2]
    return alternate or (len(common) > 1 and sum(common) >= _HABIT * len(ends))
