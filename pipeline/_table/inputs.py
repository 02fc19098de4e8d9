"""Which columns of a training table the model gets, and in which sources."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from configs.errors import InputError, InputWarning, listing
from features.clustering import MAX_AUTO_SOURCES, FeatureTree
from features.schema import Schema, resolve_sources
from features.tables.reader import Table
from features.tables.sources_file import read_sources
from features.tables.times import time_columns
from pipeline._study import Dataset, Task
from pipeline._table import suspicions
from pipeline._table.arguments import Arguments
from pipeline._table.roles import Roles, check_range

_IF_MIXED = "If it holds categories, give it to --categorical; to leave it out, to --ignore."


@dataclass
class ColumnChoice:
    """The columns that may be inputs, and why each of the others is not."""

    listed: dict[str, list[str]] | None
    """The sources file's, if there is one."""
    left_out: dict[str, str] = field(default_factory=dict)
    tree: FeatureTree | None = None
    cut: float = 0.0

    def leave_out(self, names: list[str], reason: str) -> None:
        self.left_out |= dict.fromkeys(names, reason)
        if names:
            warnings.warn(f"Left out ({reason}): {listing(names)}.", InputWarning, stacklevel=2)


@dataclass
class Prepared:
    """A table made ready for a study. Under --time, the training rows are in order."""

    roles: Roles
    inputs: ColumnChoice
    schema: Schema
    task: Task
    train: Dataset
    test: Dataset


def find_roles(arguments: Arguments, table: Table) -> Roles:
    """The columns that the flags name, as the table spells them."""
    flags = {role: getattr(arguments, role) for role in ("target", "id", "group", "audit")}
    names = {role: table[name].name for role, name in flags.items() if name is not None}
    times = tuple(time_columns(table, arguments.time)) if arguments.time else ()
    for role, name in [*names.items(), *(("time", name) for name in times)][1:]:
        if name == names["target"]:
            raise InputError(f"{name!r} is both --target and --{role}. Choose another.")
    return Roles(
        **names, time=times[0] if len(times) == 1 else times or None, notation=table.notation
    )


def read_inputs(
    arguments: Arguments, table: Table, roles: Roles
) -> tuple[pd.DataFrame, ColumnChoice]:
    """The candidate columns, typed. One that plainly names the rows becomes `roles.id`."""
    ignored = {table[name].name: "--ignore" for name in arguments.ignore}
    categorical = {table[name].name for name in arguments.categorical}
    if roles.target in ignored.keys() | categorical:
        raise InputError(
            f"{roles.target!r} is the target, so drop it from --ignore and --categorical."
        )
    taken = {name: f"--{role}" for role, name in roles if isinstance(name, str)}
    taken |= dict.fromkeys(roles.times, "--time")
    inputs = ColumnChoice(
        _listed_sources(arguments.sources, table, roles, ignored), ignored | taken
    )
    if inputs.listed:
        names = [name for listed in inputs.listed.values() for name in listed]
        unlisted = dict.fromkeys(table.names).keys() - inputs.left_out - set(names)
        inputs.leave_out([name for name in table.names if name in unlisted], "in no source")
    else:
        names = [name for name in table.names if name not in inputs.left_out]
    columns = {
        name: table[name].categories() if name in categorical else table[name].values(_IF_MIXED)
        for name in names
    }
    if not inputs.listed:
        labels = [name for name in names if suspicions.only_names_rows(columns[name])]
        roles.id = roles.id or next(filter(suspicions.is_id_name, labels), None)
        inputs.leave_out(labels, "only numbers or names the rows")
        columns = {name: values for name, values in columns.items() if name not in labels}
    for values in columns.values():
        check_range(values, table.path)
    return pd.DataFrame(columns, index=table.rows, copy=False), inputs


def divide(arguments: Arguments, inputs: ColumnChoice, train: pd.DataFrame, path: Path) -> Schema:
    """The sources, from the training rows alone."""
    varying = {name for name in train if _varies(train[name])}
    if not varying:
        raise InputError(
            f"{path} has no input column that varies, so there is nothing to forecast from. "
            "Add one, or check --ignore, --sources and the file's separator."
        )
    sources = inputs.listed
    if sources is None:
        inputs.leave_out([name for name in train if name not in varying], "constant or empty")
        train = train[[name for name in train if name in varying]]
        if arguments.sources.casefold() == "each":
            sources = {name: [name] for name in train}
        else:
            inputs.tree = FeatureTree.of(train)
            inputs.cut = inputs.tree.cut(arguments.threshold, MAX_AUTO_SOURCES)
            sources = inputs.tree.clusters(arguments.threshold, MAX_AUTO_SOURCES)
    return Schema.infer(train, sources)


def cluster(threshold: float, train: pd.DataFrame) -> dict[str, list[str]]:
    """A fold's own sources. A column that is constant in the fold joins the first."""
    clusters = FeatureTree.of(train).clusters(threshold, MAX_AUTO_SOURCES) or {"cluster_1": []}
    placed = {name for names in clusters.values() for name in names}
    clusters["cluster_1"] += [name for name in train if name not in placed]
    return clusters


def _varies(values: pd.Series) -> bool:
    present = values.dropna()
    return len(present) > 0 and bool((present != present.iloc[0]).any())


def _listed_sources(
    choice: str, table: Table, roles: Roles, ignored: dict[str, str]
) -> dict[str, list[str]] | None:
    if choice.casefold() in ("auto", "each"):
        return None
    listed = read_sources(Path(choice))
    reserved = [*(name for _, name in roles if isinstance(name, str)), *roles.times, *ignored]
    try:
        sources = resolve_sources(listed, table.names, reserved=reserved)
    except InputError as error:
        raise InputError(f"{choice}: {error}") from None
    for source, names in sources.items():
        for name in names:
            if name == roles.target or name in ignored:
                raise InputError(
                    f"{choice}: source {source!r} lists {name!r}, which is given to "
                    f"{ignored.get(name, '--target')}. Remove it from the source."
                )
    return sources
