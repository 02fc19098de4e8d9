"""`tabular`'s reader: the rows of --data, followed by those of any --test."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from configs.errors import InputError
from configs.settings import Regime
from evaluation.outcome import Outcome
from evaluation.reliability import reliability_table
from features.division import columns_of
from features.names import Names
from features.people import covariate_of, find_copies
from features.sources.history import HISTORY
from features.tables.times import time_columns
from models.sizing import regime_for
from pipeline._report import Report, joined
from pipeline._run import Run
from pipeline._study.reader import Inputs, Reader, Target
from pipeline._study.sections.reliability import add_reliability
from pipeline._table.columns import counts_rows, is_like_an_id, only_names_rows, values_of
from pipeline._table.files import Files
from pipeline._table.inputs import InputColumns
from pipeline._table.new_rows import FILE, SavedTable
from pipeline._table.options import TableOptions
from pipeline._table.section import add_table

_DEMO = (
    "A demonstration on scikit-learn's diabetes table: 442 patients, and a measure of how far the "
    "disease had progressed a year later. The run folder holds the table, as diabetes.csv."
)
_DEMO_NAMES = {"bp": "blood_pressure", "s1": "cholesterol", "s2": "ldl", "s3": "hdl"}
_DEMO_NAMES |= {"s4": "cholesterol_to_hdl", "s5": "log_triglycerides", "s6": "glucose"}


class TableReader(Reader):
    forecasts_all = True
    regime: Regime = "usual"
    fewest_rows, fewest_people = 10, 2

    def __init__(self, run: Run, arguments: TableOptions) -> None:
        self.path = arguments.data or _write_demo(run.folder)
        self._arguments, self.test_share = arguments, arguments.test_share
        self._files = files = Files(self.path, arguments.missing, arguments.categorical)
        self.names, targets = files.names, [files.name(name) for name in arguments.target]
        self._time = time_columns(files.first, arguments.time) if arguments.time else []
        self._roles = dict.fromkeys(map(files.name, arguments.ignore), "--ignore")
        self._roles |= dict.fromkeys(self._time, "--time")
        self.id_column = files.name(arguments.id) if arguments.id else self._plain_id(targets)
        self._roles |= {self.id_column: "--id"} if self.id_column else {}
        for name in targets:
            if flag := self._roles.get(name, "--categorical" * (name in files.categorical)):
                raise InputError(f"{name!r} is both --target and {flag}. Choose another.")
        if arguments.test:
            files.add(arguments.test, [name for name in self.names if name not in self._roles])
            self.is_test = np.arange(len(files.rows)) >= len(files.first)
        if arguments.has_sources_file:
            run.record(sources=Path(arguments.sources))
        self.ids = files.ids(self.id_column, is_needed=bool(arguments.id))
        self.times = files.times(self._time) if self._time else None
        self._targets: list[pd.Series] = []
        self._columns: InputColumns | None = None

    def column(self, name: str, flag: str, as_text: bool = False) -> pd.Series:
        name = self._files.name(name)
        if not as_text and (flag or self._roles.get(name) != "--ignore"):
            with suppress(InputError):  # such as "baseline" among numbers
                return self._files.column(name, is_needed=bool(flag))
        return self._files.column(name, "category", is_needed=bool(flag))

    def target(self, name: str, as_classes: bool | None) -> Target:
        self._targets.append(y := self._files.target(self._files.name(name), as_classes))
        scores = pd.to_numeric(y.iloc[: len(self._files.first)], errors="coerce")
        target = Target(str(y.name), y.to_numpy(), self._bounds(scores))
        if _is_mmse(scores):
            return target._replace(bounds=target.bounds or (0, 30), cutoff=24)
        return target

    def fingerprints(self, taken: Mapping[str, str]) -> pd.Series:
        frame = self._input_columns(taken).frame
        frame = frame[[name for name in frame if not counts_rows(frame[name])]]
        copies = pd.Series(find_copies(pd.concat([frame, *self._targets], axis="columns")))
        return copies[copies.duplicated(keep=False)]

    def measure(self, run: Run, training: np.ndarray, taken: Mapping[str, str]) -> Inputs:
        columns = self._input_columns(taken)
        self._files.close()
        inputs = columns.choose(run, self._targets.pop(0), training)
        plain = inputs.X.select_dtypes(["number", "category"])
        inputs.covariates = columns_of(inputs.sources.get("covariates", []))
        known = plain[[name for name in plain if covariate_of(name) or name in inputs.covariates]]
        self.facts = known if known.shape[1] < inputs.X.shape[1] else None
        self.regime = regime_for(self._arguments.preset, [inputs.X.shape[1:]], training.sum())
        return inputs

    def save(self, run: Run, outcome: Outcome) -> None:
        saved = SavedTable(
            target=outcome.task.target,
            id=self.id_column,
            time=tuple(self._time),
            notation=self._files.notation,
        )
        run.write_json(f"model/{FILE}", saved.model_dump())

    def describe(self, run: Run, report: Report, outcome: Outcome) -> None:
        assert self._columns
        if self._arguments.demo:
            report.notice(_DEMO)
        for source, entry in outcome.task.sources.items():
            if not isinstance(entry, list):
                run.say(f"{source}: {joined(entry.columns)}, read as {entry.kind}")
            elif self._columns.tree and source.startswith("cluster_"):
                run.say(f"{source}: {joined(entry)}")
        columns = self._columns
        add_table(report, outcome, columns.left_out, columns.tree, self._arguments.threshold)
        if outcome.task.person == "participant":
            _add_repeatability(run, report, outcome)

    def _input_columns(self, taken: Mapping[str, str]) -> InputColumns:
        if self._columns is None:
            roles = {self._files.name(name): flag for name, flag in taken.items()} | self._roles
            self._columns = InputColumns(self._arguments, self._files, roles)
        return self._columns

    def _plain_id(self, targets: list[str]) -> str | None:
        """A column that plainly names the rows, unless a sources file has the say."""
        free = (name for name in self.names if name not in self._roles and name not in targets)
        for name in () if self._arguments.has_sources_file else filter(is_like_an_id, free):
            if only_names_rows(values_of(self._files.first[name], False)):
                return name
        return None

    def _bounds(self, y: pd.Series) -> tuple[float, float] | None:
        if self._arguments.bounds is None:
            return None
        floor, ceiling = self._arguments.bounds
        low, high = -np.inf if floor is None else floor, np.inf if ceiling is None else ceiling
        if not low < high:
            raise InputError(f"--bounds {low:g} {high:g}: give the floor first, then the ceiling.")
        if len(outside := y[(y < low) | (y > high)]):
            raise InputError(
                f"{self.path}, column {y.name!r}, row {outside.index[0]}: {outside.iloc[0]:g} lies "
                f"outside --bounds {low:g} {high:g}. Correct it, give it to --missing, or widen "
                "the bounds."
            )
        return low, high


def _is_mmse(scores: pd.Series) -> bool:
    """Its usual range and cut-off hold, unless the column has it on some other scale."""
    is_named = Names(["mmse", "mmse_score", "mmse_total"]).find(scores.name) is not None
    return is_named and 0 <= scores.min() < 24 <= scores.max() <= 30


def _add_repeatability(run: Run, report: Report, outcome: Outcome) -> None:
    train, task = outcome.train, outcome.task
    measures = {
        source: train.X[[name for name in entry if name not in task.covariates]]
        for source, entry in task.sources.items()
        if isinstance(entry, list) and not (task.history and source == HISTORY)
    }
    if len(table := reliability_table(measures, train.participants)):
        run.write_csv("reliability.csv", table)
        add_reliability(report, table)


def _write_demo(folder: Path) -> Path:
    from sklearn.datasets import load_diabetes

    table = load_diabetes(as_frame=True, scaled=False).frame
    table = table.rename(columns=_DEMO_NAMES | {"target": "progression"})
    table.to_csv(folder / "diabetes.csv", index=False)
    return folder / "diabetes.csv"
