"""Parsing a user's YAML file, with faults named by line."""

from pathlib import Path

import yaml

from configs.errors import InputError

MAX_NESTING = 20
MAX_REPEATED = 100_000  # characters that aliases may add; nested ones multiply


def compose(text: str, path: Path, cure: str) -> yaml.Node | None:
    """The document's nodes, whose values are still the text that was typed."""
    try:
        _check_size(text, path, cure)
        return yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else str(path)
        problem = getattr(error, "problem", None) or "it holds a control character"
        if problem.startswith("found undefined alias"):
            cure = "Put a name that starts with * in quotes."
        raise InputError(f"{place} is not valid YAML: {problem}. {cure}") from None


def _check_size(text: str, path: Path, cure: str) -> None:
    opened: list[tuple[str | None, int]] = []  # each open collection's anchor, and where it began
    sizes: dict[str | None, int] = {}  # by anchor, with aliases spelt out
    size = repeated = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        size += 1
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value)
            size += len(event.value)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            sizes[event.anchor] = MAX_REPEATED + 1  # an alias inside it would repeat for ever
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = size - start
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
            repeated += sizes.get(event.anchor, 0)
        if len(opened) > MAX_NESTING:
            raise InputError(f"{path} nests over {MAX_NESTING} deep, the limit. {cure}")
        if repeated > MAX_REPEATED:
            raise InputError(
                f"{path}: its aliases (*name) repeat over {MAX_REPEATED:,} characters, the limit. "
                "Write the values out."
            )
