"""config.yaml: writing down how a run was made, and reading that back for --config."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_origin

import yaml
from pydantic import ValidationError

from configs.errors import InputError, suggestion
from features.text import read_text
from features.yaml_file import compose
from pipeline._options import Options, Training
from pipeline._run.migrations import upgrade_config
from pipeline._run.versions import library_versions

FORMAT_VERSION = 3

_MOST_BYTES = 10_000_000
_CURE = "Correct the YAML there."
_CIRCUMSTANCES = {"out", "config", "quiet", "jobs", "cluster"}  # they change no result
_NOT_ARGUMENTS = {"format_version", "command", "settings", "versions", "ran_with"}
_ALTERNATIVES = ({"data", "demo"}, {"defer_width", "defer_share"})  # a flag displaces both

_A = TypeVar("_A", bound=Options)


class _TextLoader(yaml.SafeLoader):
    """Leaves values as typed, like flags, so that a column named `no` or `007` keeps its name."""


for _tag in ("bool", "int", "float", "timestamp"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


class _Dumper(yaml.SafeDumper):
    """Writes paths in full, so that the file works from any folder."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_multi_representer(Path, lambda dumper, path: dumper.represent_str(str(path.absolute())))


def resolve(command: str, declared: type[_A], flags: dict[str, Any]) -> tuple[_A, dict[str, Any]]:
    """The arguments, with flags laid over the --config file, and that file's model settings."""
    path = flags.get("config")
    stored, settings = _read(Path(path), command, declared) if path else ({}, {})
    if "preset" in flags and stored.get("preset", flags["preset"]) != flags["preset"]:
        settings = {}  # they spell out the other preset
    for rivals in _ALTERNATIVES:
        if flags.keys() & rivals:
            stored = {name: value for name, value in stored.items() if name not in rivals}
    try:
        return declared.model_validate(stored | flags), settings
    except ValidationError as error:
        faults = {}
        for fault in error.errors():
            name = str(fault["loc"][0]) if fault["loc"] else ""
            flag = f"--{name.replace('_', '-')}"
            problem = fault["msg"].removeprefix("Value error, ").rstrip(".")
            if fault["type"] == "missing":
                faults[name] = f"{flag} is required. See `deepsplit {command} --help`."
            elif not name:
                faults[name] = f"{problem}."
            else:
                place = flag if name in flags else f"{path}, {name}"
                faults[name] = f"{place}: {problem}, not {str(fault['input'])[:80]!r}."
        raise InputError("\n".join(faults.values())) from error


def describe(command: str, arguments: Options, recorded: Mapping[str, Any]) -> str:
    """The text of config.yaml."""
    values = arguments.model_dump()
    content = {
        "format_version": FORMAT_VERSION,
        "command": command,
        **{name: value for name, value in values.items() if name not in _CIRCUMSTANCES},
        **recorded,
        "ran_with": {name: value for name, value in values.items() if name in _CIRCUMSTANCES},
        "versions": library_versions(),
    }
    heading = f"# Repeat this run with: deepsplit {command} --config config.yaml --out FOLDER\n"
    return heading + yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def _read(
    path: Path, command: str, declared: type[Options]
) -> tuple[dict[str, Any], dict[str, Any]]:
    typed, as_text = _parse(path / "config.yaml" if path.is_dir() else path)
    if as_text.get("format_version", "1") not in map(str, range(1, FORMAT_VERSION + 1)):
        raise InputError(
            f"{path} has format_version {as_text['format_version']}, and this deepsplit reads "
            f"up to {FORMAT_VERSION}. Upgrade deepsplit."
        )
    if (written_for := as_text.get("command", command)) != command:
        raise InputError(f"{path} is for `deepsplit {written_for}`, not `deepsplit {command}`.")
    settings = typed.get("settings") or {}
    if settings and not issubclass(declared, Training):
        raise InputError(f"{path}: `{command}` fits no model, so remove `settings`.")
    if not isinstance(settings, dict):
        raise InputError(f"{path}: `settings` must hold indented `name: value` lines.")
    stored = {}
    for key, value in as_text.items():
        name = str(key).lstrip("-").replace("-", "_")
        if name in _NOT_ARGUMENTS:
            continue
        if name in ("cluster", "config") and name in declared.model_fields:
            raise InputError(f"{path}: {name} works only as a flag. Give --{name} instead.")
        if name not in declared.model_fields:
            raise InputError(
                f"{path}: `{command}` has no option {key!r}. "
                f"{suggestion(key, declared.model_fields)} A model's settings go under `settings:`."
            )
        repeatable = get_origin(declared.model_fields[name].annotation) in (list, tuple)
        stored[name] = [value] if repeatable and isinstance(value, str) else value
    if (version := int(as_text.get("format_version", FORMAT_VERSION))) < FORMAT_VERSION:
        upgrade_config(command, version, stored)
    return stored, settings


def _parse(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The file's mapping twice: with YAML's types, and with every value as text."""
    text = read_text(path, _MOST_BYTES, "Give --config a YAML file.")
    _refuse_repeated_keys(compose(text, path, _CURE), path)
    try:
        typed, as_text = yaml.safe_load(text) or {}, yaml.load(text, _TextLoader) or {}
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'problem', error)}. {_CURE}") from error
    if not isinstance(typed, dict) or not isinstance(as_text, dict):
        raise InputError(f"{path} must hold `name: value` lines, such as `members: 5`.")
    return typed, as_text


def _refuse_repeated_keys(node: yaml.Node | None, path: Path) -> None:
    """PyYAML would keep the last in silence."""
    seen = set()
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if str(key.value) in seen:
            line = key.start_mark.line + 1
            raise InputError(f"{path}, line {line}: {key.value!r} is given twice. {_CURE}")
        seen.add(str(key.value))
        _refuse_repeated_keys(value, path)
