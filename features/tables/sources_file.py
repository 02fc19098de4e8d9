"""The YAML file that lists each source's columns."""

import re
from pathlib import Path

import yaml

from configs.errors import InputError
from features.names import fold, label
from features.tables.encodings import open_text

MAX_CHARACTERS = 1_000_000
MAX_NESTING = 20

_EXAMPLE = "Write a line for each source, like: lab: [ph, density]"
_PLAIN = str.maketrans({"\u00a0": " ", "\t": "  ", "“": '"', "”": '"'})
_CODE_FENCE = re.compile(r"^```.*$", re.MULTILINE)


def read_sources(path: Path) -> dict[str, list[str]]:
    """Source name to column names. Every name stays text: `no`, `007` and `1.10` are as typed."""
    root = _parse(path)
    if isinstance(root, yaml.MappingNode) and len(root.value) == 1:
        key, inner = root.value[0]
        if fold(key.value) == "sources" and isinstance(inner, yaml.MappingNode):
            root = inner
    if not isinstance(root, yaml.MappingNode) or not root.value:
        raise InputError(f"{path} lists no sources. {_EXAMPLE}")
    sources: dict[str, list[str]] = {}
    seen: set[str] = set()
    for key, listed in root.value:
        place = f"{path}, line {key.start_mark.line + 1}"
        entries = listed.value if isinstance(listed, yaml.SequenceNode) else [listed]
        if not all(isinstance(node, yaml.ScalarNode) for node in (key, *entries)):
            raise InputError(f"{place}: expected a name and a list of columns. {_EXAMPLE}")
        name = label(key.value)
        if fold(name) in seen:
            raise InputError(f"{place}: source {name!r} is listed twice. Merge the two.")
        seen.add(fold(name))
        names = [entry.value for entry in entries]
        if isinstance(listed, yaml.ScalarNode) and not listed.style:  # lab: ph, density
            names = listed.value.split(",")
        sources[name] = [label(column) for column in names if column.strip()]
        if not name or not sources[name]:
            raise InputError(f"{place}: a source needs a name and columns. {_EXAMPLE}")
    return sources


def _parse(path: Path) -> yaml.Node | None:
    try:
        with open_text(path) as file:
            text = file.read(MAX_CHARACTERS + 1)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", "it is not text")
        raise InputError(
            f"{path} cannot be read: {reason}. The sources are auto, each, or a YAML file."
        ) from None
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path} has over {MAX_CHARACTERS:,} characters, the limit. {_EXAMPLE}")
    text = _CODE_FENCE.sub("", text).translate(_PLAIN)
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent):
                raise InputError(
                    f"{path}: YAML reads *{event.anchor} as a repeat of another entry. "
                    "If it is a column's name, put it in quotes."
                )
            if depth > MAX_NESTING:
                raise InputError(f"{path} nests over {MAX_NESTING} deep, the limit. {_EXAMPLE}")
        return yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else str(path)
        problem = getattr(error, "problem", None) or "it holds a control character"
        raise InputError(f"{place} is not valid YAML: {problem}. {_EXAMPLE}") from None
