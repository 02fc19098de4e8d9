"""The second stage of the flow: which columns say whose a row is, and when and where it was."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from configs.errors import InputError, warn
from evaluation.dataset import Dataset
from evaluation.people import is_constant_within, join_groups
from evaluation.task import Task
from evaluation.visits import visit_times
from features.names import Names, fold
from features.people import (
    are_names,
    covariate_of,
    names_a_person,
    names_a_place_or_kind,
    names_a_thing,
    names_a_unit,
)
from features.sources.history import HISTORY, history
from pipeline._options import Columns, StudyOptions
from pipeline._run.migrations import old_roles
from pipeline._study.reader import Reader, Target
from pipeline._study.saved import read_saved

FILE = "roles.json"

_MOST_SEARCHED = 20_000  # rows
_VISITS = ("visit", "visit_number", "visit_no", "timepoint", "wave")
_DATES = ("date", "visit_date", "exam_date")


class Roles(BaseModel):
    """Columns as the training data spells them. They are saved with the model, for `predict`."""

    person: str | None = None
    group: str | None = None
    """That of --group, if it is not the person's."""
    visit: Columns = ()
    """The one that names the visits, and then perhaps one of dates that orders them."""
    history: bool = False
    change_factor: float = 1.0

    @classmethod
    def saved_in(cls, model_folder: Path) -> Self:
        """No roles if the model was saved from Python."""
        return read_saved(model_folder / FILE, cls, cls(**old_roles(model_folder)))

    def found_in(self, reader: Reader) -> Self:
        """Without the columns that these rows lack."""
        names = Names(reader.names)
        found = {
            role: None
            for role in ("person", "group")
            if names.find(getattr(self, role) or "") is None
        }
        if not self.visit or any(names.find(name) is None for name in self.visit):
            # A history's times must stay on the scale of training.
            return self.model_copy(
                update=found | {"visit": () if self.history else _usual_visits(reader)}
            )
        return self.model_copy(update=found)


def find_roles(arguments: StudyOptions, reader: Reader) -> tuple[Roles, dict[str, str]]:
    """The roles; and the columns that are no inputs because they have one, each with its flag."""
    flags = {"--visit": arguments.visit, "--leave-out": arguments.leave_out}
    flags |= {
        "--audit": arguments.audit,
        "--group": None if is_ungrouped(arguments) else arguments.group,
    }
    named = {flag: str(reader.column(n, flag, True).name) for flag, n in flags.items() if n}
    targets, taken = Names(arguments.target), dict.fromkeys(arguments.target, "--target")
    for flag, name in named.items():
        if targets.find(name) is not None:
            raise InputError(f"{name!r} is both --target and {flag}. Choose another.")
        taken[name] = flag
    person = _find_person(arguments, reader, named.get("--group"))
    if person:
        taken.setdefault(person, "says whose row it is")
    if (arguments.visit or arguments.history) and not person and reader.people is None:
        raise InputError(
            f"{'--history' if arguments.history else '--visit'} follows each person, but no column "
            f"of {reader.path} says whose each row is. Name it with --group COLUMN."
        )
    group = named["--group"] if named.get("--group", person) != person else None
    visit = (named["--visit"],) if arguments.visit else _usual_visits(reader)
    return Roles(person=person, group=group, visit=visit, history=arguments.history), taken


def is_ungrouped(arguments: StudyOptions) -> bool:
    return fold(arguments.group) == "none" and arguments.group is not None


def rows_of(
    reader: Reader, roles: Roles, target: Target, needs_order: bool, classes: Sequence[Any] = ()
) -> Dataset:
    """All that is known of each row but its inputs.

    With `needs_order`, visits must have one. `classes` are those of a saved model.
    """
    people = reader.column(roles.person, "", True) if roles.person else reader.people
    facts = pd.DataFrame(index=range(len(reader.ids)))
    rows = Dataset(None, reader.ids, target.y, participants=people, facts=facts)
    if reader.times is not None:
        facts["time"] = reader.times.to_numpy()
    if people is not None:
        _add_visits(reader, roles, rows, needs_order)
    elif reader.inputs:  # each recording is somebody's
        rows.participants = rows.ids.astype(object)
    if rows.visits is not None or roles.history:
        times = np.full(len(rows), np.nan) if rows.visits is None else rows.visits
        owners = rows.ids if people is None else rows.participants
        rows.tables[HISTORY] = history(owners, times, rows.y, classes or rows.classes)
    return rows


def task_of(
    reader: Reader, roles: Roles, rows: Dataset, target: Target, classes: Sequence[Any]
) -> Task:
    """What is to be forecast, and what to call the rows."""
    are_people = reader.inputs or rows.visits is not None or names_a_person(roles.person or "")
    task = Task(
        target.name,
        reader.noun,
        person="participant" if are_people else "group",
        inputs=reader.inputs,
        history=roles.history,
        ordered=reader.times is not None,
    )
    if classes:
        return replace(task, head="classes", classes=tuple(classes))
    return replace(
        task, bounds=target.bounds, cutoff=target.cutoff, whole_scores=target.whole_scores
    )


def find_groups(
    arguments: StudyOptions,
    reader: Reader,
    roles: Roles,
    rows: Dataset,
    fingerprints: pd.Series,
    taken: Mapping[str, str],
) -> np.ndarray | None:
    """Numbers the rows so that those of one person or --group, and copies, share a number."""
    if is_ungrouped(arguments) or (reader.times is not None and not arguments.group):
        return None
    keys = [fingerprints]
    if arguments.group:
        column = reader.column(arguments.group, "--group", True)
        require_filled(reader, column, "--group", rows.labelled)
        keys.append(pd.Series(column.to_numpy(object)))
    elif not roles.person and reader.people is None:
        _refuse_hidden_people(reader, rows, join_groups(len(rows), *keys), taken)
    if rows.participants is not None:
        keys.append(pd.Series(rows.participants))
    return join_groups(len(rows), *keys)


def find_people(
    arguments: StudyOptions, reader: Reader, roles: Roles, fingerprints: pd.Series
) -> np.ndarray:
    """Numbers the rows by person, for counting who shares a word. A site or a machine is nobody."""
    people, count = reader.people, len(reader.ids)
    if people is None and not is_ungrouped(arguments):
        is_somebody = roles.person and not names_a_thing(roles.person)
        names = [roles.person] if is_somebody else _people_columns(arguments, reader)
        people = reader.column(str(names[0]), "", True).to_numpy(object) if names else None
    joined = join_groups(count, fingerprints, pd.Series(people, dtype=object))
    return np.arange(count) if joined is None else joined


def require_filled(reader: Reader, column: pd.Series, flag: str, rows: np.ndarray) -> None:
    if (empty := column.isna().to_numpy() & rows).any():
        more = f" (and {empty.sum() - 1:,} more)" if empty.sum() > 1 else ""
        raise InputError(
            f"{reader.path}, column {column.name!r}, row {column.index[empty.argmax()]}{more} is "
            f"empty, but {flag} needs a value in every row that has a target. Fill it in, or "
            "delete the row."
        )


def _find_person(arguments: StudyOptions, reader: Reader, group: str | None) -> str | None:
    """The column that names a person, or a unit such as a machine, who has several rows."""
    if is_ungrouped(arguments) or reader.people is not None:
        return None
    if reader.times is not None and not (arguments.visit or arguments.history):
        return group  # a machine's later rows are just what is to be forecast
    people = _people_columns(arguments, reader)
    if group in people:
        return group
    units = (reader.id_column, *filter(names_a_unit, _but_targets(arguments, reader)))
    people += [name for name in units if name and name != group and _repeats(reader, name)]
    if not group:
        return next(iter(people), None)
    groups = pd.Series(reader.column(group, "--group", True).to_numpy(object))
    is_followed = names_a_thing(group) and (arguments.visit or arguments.history)
    for name in people:
        spread = groups.groupby(reader.column(name, "", True).to_numpy(object)).nunique()
        if spread.max() == 1 or (is_followed and names_a_person(name)):
            return name
    # A table's group stands in for a person. Recordings of a site are each somebody's own.
    return None if reader.inputs and names_a_place_or_kind(group) else group


def _people_columns(arguments: StudyOptions, reader: Reader) -> list[str]:
    """Those with most values come first."""
    named = filter(names_a_person, _but_targets(arguments, reader))
    found = [name for name in named if _repeats(reader, name)]
    return sorted(found, key=lambda name: -reader.column(name, "", True).nunique())


def _but_targets(arguments: StudyOptions, reader: Reader) -> list[str]:
    targets = Names(arguments.target)
    return [name for name in reader.names if targets.find(name) is None]


def _repeats(reader: Reader, name: str) -> bool:
    values = reader.column(name, "", True).reset_index(drop=True).dropna().astype(str)
    if values.is_unique or not are_names(values):
        return False
    if reader.is_test is None or names_a_person(name):
        return True
    # Two files may each count their rows from the start.
    sides = values.groupby(reader.is_test[values.index])
    return not all(side.is_unique and side.isin(["0", "1"]).any() for _, side in sides)


def _refuse_hidden_people(
    reader: Reader, rows: Dataset, copies: np.ndarray | None, taken: Mapping[str, str]
) -> None:
    distinct = np.arange(len(rows)) if copies is None else np.unique(copies, return_index=True)[1]
    distinct, skipped = np.sort(distinct)[:_MOST_SEARCHED], Names(taken)
    known = {name: kind for name in reader.names if (kind := covariate_of(name))}
    traits = [("the target", pd.Series(rows.y[distinct]), False)]
    for name in (name for name, kind in known.items() if kind != "education"):
        trait = reader.column(name, "").iloc[distinct]
        traits.append((repr(name), trait, True))
        if known[name] == "age":
            traits.append((repr(name), trait, False))
    suspects = []
    for name in reader.names:
        if skipped.find(name) is None and name not in known and not names_a_place_or_kind(name):
            column = reader.column(name, "").iloc[distinct]
            same = (what for what, trait, how in traits if is_constant_within(trait, column, how))
            suspects += [(column.dtype.kind == "O", name, what) for what in same]
    if suspects:
        _, name, what = max(suspects, key=lambda suspect: suspect[0])  # text, if any
        raise InputError(
            f"{reader.path}: rows with the same {name!r} agree on {what}, as one "
            "person's rows do. Testing on people who are in training too would flatter the model. "
            f"Give --group {name!r} to keep such rows together, or --group none if the rows are "
            "independent."
        )


def _usual_visits(reader: Reader) -> tuple[str, ...]:
    """The first column with a usual name for the visit, and the first for its date."""
    names = Names(reader.names)

    def is_filled(name: str) -> bool:
        return names.find(name) is not None and bool(reader.column(name, "").notna().any())

    found = (next(filter(is_filled, usual), "") for usual in (_VISITS, _DATES))
    return tuple(filter(None, found))


def _add_visits(reader: Reader, roles: Roles, rows: Dataset, needs_order: bool) -> None:
    facts = rows.facts
    assert facts is not None
    columns = [reader.column(name, "--visit" * needs_order) for name in roles.visit]
    if not columns and roles.history and reader.times is not None:
        columns = [reader.times]
    if not columns:
        return
    names = columns[0].reset_index(drop=True)
    facts["visit"] = names
    if columns[-1].dtype.kind == "M" and len(columns) > 1 and columns[-1].notna().all():
        dates = columns[-1].reset_index(drop=True)
        first = dates.groupby([rows.participants, names.to_numpy(object)]).transform("min")
        columns = [first.fillna(dates)]
    try:
        rows.visits = visit_times(columns[0])
    except InputError as error:
        message = f"{reader.path}, column {names.name!r}: {error}"
        if needs_order:
            raise InputError(message) from None
        warn(f"{message} No changes between visits are given.")
        return
    if roles.history:
        require_filled(reader, columns[0], "--history", rows.labelled)
