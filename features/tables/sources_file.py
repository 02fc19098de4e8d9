"""The YAML file that lists each source's columns."""

import re
from pathlib import Path
from typing import Any

import yaml

from configs.errors import InputError
from features.names import fold, label
from features.text import read_text
from features.yaml_file import compose

MAX_BYTES = 2_000_000

_EXAMPLE = "Write a line for each source, like: lab: [ph, density]"
_OPTIONS = ("model",)  # the keys of a kind that name no columns
_PLAIN = str.maketrans({"\u00a0": " ", "\t": "  ", "“": '"', "”": '"'})
_CODE_FENCE = re.compile(r"^```.*$", re.MULTILINE)


def read_sources(path: Path) -> dict[str, list[str] | dict[str, Any]]:
    """Source name to column names, or to a kind with its columns and options.

    Every name stays text: `no`, `007` and `1.10` are as typed.
    """
    if not path.exists():
        raise InputError(f"{path} does not exist. The sources are auto, each, or a YAML file.")
    text = _CODE_FENCE.sub("", read_text(path, MAX_BYTES, _EXAMPLE)).translate(_PLAIN)
    root = compose(text, path, _EXAMPLE)
    if isinstance(root, yaml.MappingNode) and len(root.value) == 1:
        key, inner = root.value[0]
        if fold(key.value) == "sources" and isinstance(inner, yaml.MappingNode):
            root = inner
    if not isinstance(root, yaml.MappingNode) or not root.value:
        raise InputError(f"{path} lists no sources. {_EXAMPLE}")
    sources: dict[str, list[str] | dict[str, Any]] = {}
    seen: set[str] = set()
    for key, listed in root.value:
        place = f"{path}, line {key.start_mark.line + 1}"
        name = _name(key, place)
        if fold(name) in seen:
            raise InputError(f"{place}: source {name!r} is listed twice. Merge the two.")
        seen.add(fold(name))
        if isinstance(listed, yaml.MappingNode) and listed.value:  # review: {text: [Title, Body]}
            sources[name] = {
                _name(word, place): (_name if word.value in _OPTIONS else _columns)(node, place)
                for word, node in listed.value
            }
        else:
            sources[name] = _columns(listed, place)
    return sources


def _name(node: yaml.Node, place: str) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise InputError(f"{place}: expected a name and a list of columns. {_EXAMPLE}")
    if not label(node.value):
        raise InputError(f"{place}: a source needs a name and columns. {_EXAMPLE}")
    return label(node.value)


def _columns(node: yaml.Node, place: str) -> list[str]:
    entries = node.value if isinstance(node, yaml.SequenceNode) else [node]
    names = [_name(entry, place) for entry in entries if entry.value != ""]
    if isinstance(node, yaml.ScalarNode) and not node.style:  # lab: ph, density
        names = [label(name) for name in node.value.split(",") if name.strip()]
    if not names:
        raise InputError(f"{place}: a source needs a name and columns. {_EXAMPLE}")
    return names
