"""`tabular`'s reader: the rows of --data, followed by those of any --test."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from configs.errors import InputError, InputWarning, listing
from evaluation.outcome import Outcome
from features.clustering import MAX_AUTO_SOURCES, FeatureTree
from features.names import Names, fold
from features.outliers import warn_of_far_values
from features.people import covariate_of, find_copies
from features.schema import resolve_sources
from features.tables.reader import Table, read_table
from features.tables.sources_file import read_sources
from features.tables.times import read_times, time_columns
from pipeline._report import Report, joined
from pipeline._run import Run
from pipeline._study.reader import Inputs, Reader, Target
from pipeline._table import columns
from pipeline._table.new_rows import FILE, SavedTable, absent_column
from pipeline._table.options import TableOptions
from pipeline._table.section import add_table

_IF_MIXED = "If it holds categories, give it to --categorical; to leave it out, to --ignore."
_DEMO = (
    "A demonstration on scikit-learn's diabetes table: 442 patients, and a measure of how far the "
    "disease had progressed a year later. The run folder holds the table, as diabetes.csv."
)
_DEMO_NAMES = {"bp": "blood_pressure", "s1": "cholesterol", "s2": "ldl", "s3": "hdl"}
_DEMO_NAMES |= {"s4": "cholesterol_to_hdl", "s5": "log_triglycerides", "s6": "glucose"}


class TableReader(Reader):
    forecasts_all, regime = True, "usual"
    fewest_rows, fewest_people = 10, 2

    def __init__(self, run: Run, arguments: TableOptions) -> None:
        self.path = arguments.data or _write_demo(run.folder)
        self._arguments, self.test_share = arguments, arguments.test_share
        self._table = table = read_table(self.path, missing=arguments.missing)
        self.names = table.names
        self._targets = [table[name].name for name in arguments.target]
        self._categorical = {table[name].name for name in arguments.categorical}
        self._time = time_columns(table, arguments.time) if arguments.time else []
        self._left_out = {table[name].name: "--ignore" for name in arguments.ignore}
        self._left_out |= dict.fromkeys(self._time, "--time")
        self._typed: dict[str, pd.Series] = {}
        self._frame: pd.DataFrame | None = None
        self._y: list[pd.Series] = []
        self._studied = 0
        self.id_column = table[arguments.id].name if arguments.id else self._plain_id()
        self._left_out |= {self.id_column: "--id"} if self.id_column else {}
        for name in self._targets:
            if flag := self._left_out.get(name, "--categorical" * (name in self._categorical)):
                raise InputError(f"{name!r} is both --target and {flag}. Choose another.")
        self._tables = [table, *self._test_tables()]
        if arguments.test:
            self.is_test = np.arange(sum(map(len, self._tables))) >= len(table)
        if self._time:
            self.times = self._joined(self._times)
        self.ids = np.concatenate([self._ids(each) for each in self._tables])

    def column(self, name: str, flag: str, as_text: bool = False) -> pd.Series:
        name = self._table[name].name
        first = None
        if not (as_text or self._left_out.get(name) == "--ignore"):
            with suppress(InputError):
                first = self._values(name)
        first = self._table[name].categories() if first is None else first
        return self._like(first, is_needed=bool(flag))

    def target(self, name: str, as_classes: bool | None) -> Target:
        name = self._table[name].name
        parts = [columns.target_of(self._table[name], as_classes)]
        for table in self._tables[1:]:
            if name in table:
                parts.append(columns.target_of(table[name], parts[0].dtype == object))
            else:
                _warn(f"{table.path} has no column {name!r}, so its rows are not scored.")
                parts.append(np.full(len(table), np.nan))
        self._y.append(pd.Series(y := np.concatenate(parts), self._rows, name=name))
        return Target(name, y, self._bounds(self._y[-1]))

    def fingerprints(self, taken: Mapping[str, str]) -> pd.Series:
        frame = self._inputs(taken)
        kept = [name for name, values in frame.items() if not columns.counts_rows(values)]
        copies = pd.Series(
            find_copies(frame[kept].assign(**{str(y.name): y.array for y in self._y}))
        )
        return copies[copies.duplicated(keep=False)]

    def measure(self, run: Run, training: np.ndarray, taken: Mapping[str, str]) -> Inputs:
        frame, target = self._inputs(taken), self._y[self._studied]
        self._studied += 1
        self._unused, self._tree = {}, None
        train = frame[training]
        if copies := columns.copies_of_target(self.path, train, target[training]):
            if self._listed:
                raise InputError(
                    f"{self.path}: {listing(copies)} is the target {target.name!r} again, so the "
                    f"scores would mean nothing. Remove it from {self._arguments.sources}."
                )
            self._unused |= _leave_out(copies, "the target again, at most rescaled")
        varying = [name for name in train if name not in copies and columns.varies(train[name])]
        if not varying:
            raise InputError(
                f"{self.path} has no input column that varies, so there is nothing to forecast "
                "from. Add one, or check --ignore, --sources and the file's separator."
            )
        sources, cluster = self._listed, None
        if sources:
            run.record(sources=Path(self._arguments.sources))
        else:
            constant = [name for name in train if name not in (*varying, *copies)]
            self._unused |= _leave_out(constant, "constant or empty")
            sources = {name: [name] for name in varying}
            if self._arguments.sources.casefold() == "auto":
                self._tree = FeatureTree.of(train[varying])
                sources = self._tree.clusters(self._arguments.threshold, MAX_AUTO_SOURCES)
                cluster = partial(cluster_columns, self._arguments.threshold, varying)
        X = frame[[name for names in sources.values() for name in names]]
        self._warn_of(X)
        covariates = [name for name in X if covariate_of(name) and X[name].dtype.kind != "M"]
        self.facts = X[covariates] if len(covariates) < X.shape[1] else None
        return Inputs(X, sources, cluster=cluster)

    def save(self, run: Run, outcome: Outcome) -> None:
        saved = SavedTable(
            target=outcome.task.target,
            id=self.id_column,
            time=tuple(self._time),
            notation=self._table.notation,
        )
        run.write_json(f"model/{FILE}", saved.model_dump())

    def describe(self, run: Run, report: Report, outcome: Outcome) -> None:
        if self._arguments.demo:
            report.notice(_DEMO)
        if self._tree:
            for source, names in outcome.task.sources.items():
                run.say(f"{source}: {joined(names)}" if source.startswith("cluster_") else "")
        left_out = self._left_out | self._unused
        add_table(report, outcome, left_out, self._tree, self._arguments.threshold)

    @property
    def _rows(self) -> pd.Index:
        """Each row's number in its file."""
        return pd.Index(np.concatenate([table.rows for table in self._tables]))

    def _values(self, name: str) -> pd.Series:
        """A column of --data, as an input."""
        if name not in self._typed:
            column = self._table[name]
            values = column.categories() if name in self._categorical else column.values(_IF_MIXED)
            self._typed[name] = columns.in_range(values, self.path)
        return self._typed[name]

    def _plain_id(self) -> str | None:
        """A column that plainly names the rows, unless a sources file has the say."""
        if self._arguments.sources.casefold() in ("auto", "each"):
            for name in filter(columns.is_like_an_id, self.names):
                is_free = name not in self._left_out and name not in self._targets
                if is_free and columns.only_names_rows(columns.values_of(self._table[name], False)):
                    return name
        return None

    def _test_tables(self) -> list[Table]:
        if not self._arguments.test:
            return []
        for name in self.names:  # the test table is held to the units that this notes
            with suppress(InputError):
                _ = name in self._left_out or self._values(name)
        return [read_table(self._arguments.test, self._table.notation)]

    def _ids(self, table: Table) -> np.ndarray:
        """With no ID, rows count from 0."""
        if self.id_column and (self._arguments.id or self.id_column in table):
            return table[self.id_column].text().to_numpy(object)
        return np.arange(len(table))

    def _times(self, table: Table) -> pd.Series:
        times = read_times(table, self._time)
        if table is self._table:
            self._time_kind = columns.kind_of(times)
        is_alike = columns.kind_of(times) == self._time_kind
        return times if is_alike else columns.read_as(table[self._time[0]], self._time_kind)

    def _joined(self, read: Callable[[Table], pd.Series]) -> pd.Series:
        first, *others = map(read, self._tables)
        if others and isinstance(first.dtype, pd.CategoricalDtype):
            others = [each.cat.rename_categories(_spelt_like(first, each)) for each in others]
            parts = [
                each.cat.set_categories(each.cat.categories.astype(str))
                for each in (first, *others)
            ]
            return pd.Series(union_categoricals(parts), self._rows, name=first.name)
        return pd.concat([first, *others]).rename(first.name) if others else first

    def _like(self, first: pd.Series, is_needed: bool) -> pd.Series:
        """A column of --data, and then the same column of --test."""
        name, kind = str(first.name), columns.kind_of(first)

        def read(table: Table) -> pd.Series:
            if table is self._table:
                return first
            try:
                if name not in table:
                    raise absent_column(table, name, self.names, "")
                known = first.cat.categories if kind == "category" else ()
                return columns.read_as(table[name], kind, list(known))
            except InputError:
                if is_needed:
                    raise
                return columns.empty_column(table.rows, kind)

        return self._joined(read)

    def _inputs(self, taken: Mapping[str, str]) -> pd.DataFrame:
        """The columns that may be inputs, for every target alike."""
        if self._frame is not None:
            return self._frame
        roles = {self._table[name].name: flag for name, flag in taken.items()}
        self._left_out = roles | self._left_out
        self._listed = self._listed_sources()
        names = [name for name in self.names if name not in self._left_out]
        hidden: set[str] = set()
        if self._listed:
            listed = [name for each in self._listed.values() for name in each]
            self._left_out |= _leave_out([n for n in names if n not in listed], "in no source")
            names, without = listed, Names(self._arguments.without)
            hidden = {
                n for s, each in self._listed.items() if without.find(s) is not None for n in each
            }
        else:
            labels = [name for name in names if columns.only_names_rows(self._values(name))]
            self._left_out |= _leave_out(labels, "only numbers or names the rows")
            names = [name for name in names if name not in labels]
        values = {name: self._like(self._values(name), name not in hidden).array for name in names}
        self._frame = pd.DataFrame(values, self._rows, copy=False)
        return self._frame

    def _listed_sources(self) -> dict[str, Any]:
        file = self._arguments.sources
        if file.casefold() in ("auto", "each"):
            return {}
        listed = read_sources(Path(file))
        try:
            sources = resolve_sources(listed, self.names, reserved=self._left_out)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        for source, names in sources.items():
            for name in names:
                if (flag := self._left_out.get(name)) in ("--target", "--ignore"):
                    raise InputError(
                        f"{file}: source {source!r} lists {name!r}, which is given to {flag}. "
                        "Remove it from the source."
                    )
        return sources

    def _bounds(self, y: pd.Series) -> tuple[float, float] | None:
        if self._arguments.bounds is None:
            return None
        if y.dtype.kind != "f":
            raise InputError(f"{y.name!r} holds classes, which have no --bounds. Drop them.")
        floor, ceiling = self._arguments.bounds
        low, high = -np.inf if floor is None else floor, np.inf if ceiling is None else ceiling
        if not low < high:
            raise InputError(f"--bounds {low:g} {high:g}: give the floor first, then the ceiling.")
        if len(outside := (y := y.iloc[: len(self._table)])[(y < low) | (y > high)]):
            raise InputError(
                f"{self.path}, column {y.name!r}, row {outside.index[0]}: {outside.iloc[0]:g} lies "
                f"outside --bounds {low:g} {high:g}. Correct it, give it to --missing, or widen "
                "the bounds."
            )
        return low, high

    def _warn_of(self, X: pd.DataFrame) -> None:
        own = X.iloc[: len(self._table)]
        for name, values in own.items():
            if columns.counts_rows(values):
                _warn(
                    f"{self.path}, column {name!r} seems only to number the rows. If so, give it "
                    "to --id; if it is their order in time, to --time."
                )
        warn_of_far_values(own)


def cluster_columns(threshold: float, names: list[str], train: pd.DataFrame) -> dict[str, Any]:
    """A fold's own sources. A column that is constant in the fold joins the first."""
    clusters = FeatureTree.of(train[names]).clusters(threshold, MAX_AUTO_SOURCES)
    placed = {name for each in clusters.values() for name in each}
    first = [*clusters.get("cluster_1", ()), *(name for name in names if name not in placed)]
    return clusters | {"cluster_1": first}


def _spelt_like(first: pd.Series, other: pd.Series) -> dict[str, str]:
    spellings = {fold(name): name for name in first.cat.categories}
    return {name: spellings.get(fold(name), name) for name in other.cat.categories}


def _leave_out(names: list[str], reason: str) -> dict[str, str]:
    if names:
        _warn(f"Left out ({reason}): {listing(names)}.")
    return dict.fromkeys(names, reason)


def _write_demo(folder: Path) -> Path:
    from sklearn.datasets import load_diabetes

    table = load_diabetes(as_frame=True, scaled=False).frame
    table = table.rename(columns=_DEMO_NAMES | {"target": "progression"})
    table.to_csv(folder / "diabetes.csv", index=False)
    return folder / "diabetes.csv"


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)
