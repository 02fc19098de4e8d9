"""Parsing a user's YAML file, with faults named by line."""

from pathlib import Path

import yaml

from configs.errors import InputError

MAX_NESTING = 20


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
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise InputError(f"{path} nests over {MAX_NESTING} deep, the limit. {cure}")
