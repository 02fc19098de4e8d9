"""Which columns of a table the model gets, and in which sources."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from configs.errors import InputError, listing, warn
from features.clustering import MAX_AUTO_SOURCES, FeatureTree
from features.division import Entry, columns_of, resolve_sources, with_kinds
from features.measuring import measure_table
from features.names import Names
from features.outliers import warn_of_far_values
from features.people import are_names, is_personal
from features.source import Source
from features.sources import find_kinds, with_models
from features.tables.sources_file import read_sources
from pipeline._options import Forecasting
from pipeline._run import Run
from pipeline._study.reader import Inputs
from pipeline._table.columns import copies_of_target, counts_rows, only_names_rows, varies
from pipeline._table.files import Files
from pipeline._table.options import TableOptions


class InputColumns:
    """The columns that may be inputs, for every target alike, and why each other one is not."""

    def __init__(self, arguments: TableOptions, files: Files, roles: Mapping[str, str]) -> None:
        self._arguments, self._files, self._roles = arguments, files, dict(roles)
        free = [name for name in files.names if name not in roles]
        if arguments.has_sources_file:
            sources = self._listed()
            used = {name for entry in sources.values() for name in columns_of(entry)}
            self._roles |= _leave_out([name for name in free if name not in used], "in no source")
        else:
            personal = [name for name in free if is_personal(name) and are_names(files.own(name))]
            self._roles |= _leave_out(personal, "names people")
            free = [name for name in free if name not in personal]
            kinds = find_kinds(self._as_text(free), files.path.parent)
            labels = [n for n in free if n not in kinds and only_names_rows(files.own(n))]
            self._roles |= _leave_out(labels, "only numbers or names the rows")
            sources = {name: kinds.get(name, [name]) for name in free if name not in labels}
        self._sources = with_models(sources, arguments.text_model, arguments.image_model)
        hidden = Names(arguments.without)
        columns = {
            name: files.column(
                name, "text" * isinstance(entry, Source), hidden.find(source) is None
            )
            for source, entry in self._sources.items()
            for name in columns_of(entry)
        }
        self.frame = pd.DataFrame({n: c.array for n, c in columns.items()}, files.rows, copy=False)
        self.left_out = self._roles
        self.tree: FeatureTree | None = None
        self._is_measured = False

    def choose(self, run: Run, target: pd.Series, training: np.ndarray) -> Inputs:
        """The sources for one target, from the `training` rows alone."""
        arguments, path, sources = self._arguments, self._files.path, self._sources
        plain = [name for entry in sources.values() if isinstance(entry, list) for name in entry]
        train = self.frame.loc[training, plain]
        copies = copies_of_target(path, train, target[training])
        if copies and arguments.has_sources_file:
            raise InputError(
                f"{path}: {listing(copies)} is the target {target.name!r} again, so the scores "
                f"would mean nothing. Remove it from {arguments.sources}."
            )
        self.left_out = self._roles | _leave_out(copies, "the target again, at most rescaled")
        varying = [name for name in plain if name not in copies and varies(train[name])]
        measured = {name: entry for name, entry in sources.items() if isinstance(entry, Source)}
        cluster = None
        if not arguments.has_sources_file:
            constant = list(train.columns.difference([*varying, *copies], sort=False))
            self.left_out |= _leave_out(constant, "constant or empty")
            sources, plain = {name: [name] for name in varying} | measured, varying
        if arguments.sources.casefold() == "auto" and varying:
            self.tree = FeatureTree.of(train[varying])
            sources = self.tree.clusters(arguments.threshold, MAX_AUTO_SOURCES) | measured
            rare = list(pd.Index(varying).difference(list(self.tree.names), sort=False))
            self.left_out |= dict.fromkeys(rare, "its categories are too rare to keep")
            if self.tree.names:
                cluster = partial(cluster_columns, arguments.threshold, list(self.tree.names))
        if not sources or not (varying or measured):
            raise InputError(
                f"{path} has no input column that varies, so there is nothing to forecast from. "
                "Add one, or check --ignore, --sources and the file's separator."
            )
        self._warn_of(self.frame[plain].iloc[self._files.parts[0][1]])
        self._measure(run)
        X = self.frame[[name for entry in sources.values() for name in columns_of(entry)]]
        return Inputs(X, sources, cluster=cluster, methods=" ".join(map(_method, measured.items())))

    def _as_text(self, names: list[str]) -> pd.DataFrame:
        """Those that may hold free text or paths."""
        files = self._files
        names = [
            n for n in names if n not in files.categorical and files.own(n).dtype == "category"
        ]
        return pd.DataFrame({name: files.own(name, "text") for name in names})

    def _listed(self) -> dict[str, Entry]:
        file, listed = self._arguments.sources, read_sources(Path(self._arguments.sources))
        try:
            sources = resolve_sources(listed, self._files.names, reserved=self._roles)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        for source, entry in sources.items():
            for name in columns_of(entry):
                if (flag := self._roles.get(name)) in ("--target", "--ignore"):
                    raise InputError(
                        f"{file}: source {source!r} lists {name!r}, which is given to {flag}. "
                        "Remove it from the source."
                    )
        plain = [name for entry in sources.values() if isinstance(entry, list) for name in entry]
        return with_kinds(sources, self._as_text(plain), self._files.path.parent)

    def _measure(self, run: Run) -> None:
        """Photos, signals and embeddings, once for all folds and targets."""
        if self._is_measured or all(isinstance(entry, list) for entry in self._sources.values()):
            return
        with run.stage("features"):
            parts = [
                measure_files(run, self._arguments, path, self.frame.iloc[rows], self._sources)
                for path, rows in self._files.parts
            ]
        self.frame, self._is_measured = pd.concat(parts), True

    def _warn_of(self, plain: pd.DataFrame) -> None:
        for name in filter(lambda name: counts_rows(plain[name]), plain):
            warn(
                f"{self._files.path}, column {name!r} seems only to number the rows. If so, give "
                "it to --id; if it is their order in time, to --time."
            )
        warn_of_far_values(plain)


def measure_files(
    run: Run, arguments: Forecasting, path: Path, frame: pd.DataFrame, sources: Mapping[str, Entry]
) -> pd.DataFrame:
    """The rows of the table at `path`, with the files that they name measured."""
    cache = run.beside(arguments.cache, "feature-cache")
    try:
        return measure_table(
            frame,
            sources,
            folder=path.parent,
            cache=cache,
            workers=run.workers,
            skip_bad=arguments.skip_bad,
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def cluster_columns(
    threshold: float, names: list[str], train: pd.DataFrame
) -> dict[str, list[str]]:
    """A fold's own sources. A column that is constant in the fold joins the first."""
    clusters = FeatureTree.of(train[names]).clusters(threshold, MAX_AUTO_SOURCES)
    placed = {name for each in clusters.values() for name in each}
    first = [*clusters.get("cluster_1", ()), *(name for name in names if name not in placed)]
    return clusters | {"cluster_1": first}


def _method(named: tuple[str, Source]) -> str:
    name, source = named
    model = getattr(source, "model", None)
    encoder = f", with the encoder {model}" if model else ""
    return f"The source {name} was read as {source.kind}{encoder}."


def _leave_out(names: list[str], reason: str) -> dict[str, str]:
    if names:
        warn(f"Left out ({reason}): {listing(names)}.")
    return dict.fromkeys(names, reason)
