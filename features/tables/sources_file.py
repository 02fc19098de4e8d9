"""The YAML file that lists each source's columns."""

import re
from pathlib import Path

import yaml

from configs.errors import InputError
from features.names import fold, label
from features.text import read_text
from features.yaml_file import compose

MAX_BYTES = 2_000_000

_EXAMPLE = "Write a line for each source, like: lab: [ph, density]"
_PLAIN = str.maketrans({"\u00a0": " ", "\t": "  ", "“": '"', "”": '"'})
_CODE_FENCE = re.compile(r"^```.*$", re.MULTILINE)


def read_sources(path: Path) -> dict[str, list[str]]:
    """Source name to column names. Every name stays text: `no`, `007` and `1.10` are as typed."""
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
