"""The third stage of the flow: which rows train the model, and which are to test it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from configs.errors import InputError, listing, warn
from evaluation.dataset import Dataset
from evaluation.splits import blocked_validation, blocks, highest, leave_out, rank_units, stratified
from evaluation.task import Task
from pipeline._options import StudyOptions
from pipeline._report import counted
from pipeline._study.labels import check_target
from pipeline._study.reader import Reader, Target
from pipeline._study.roles import Roles, find_groups, find_people, require_filled, rows_of, task_of

DEFAULT_FOLDS = 5

_FEWEST_UNITS = 2  # groups or distinct times: one to learn from, and one to validate on
_MOST_SITES = 100


@dataclass
class Plan:
    """One target's study, before anything is measured."""

    task: Task
    rows: Dataset
    train: np.ndarray
    """Positions in `rows`; for a log, in order of time."""
    test: np.ndarray
    withheld: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    """The test rows that are not to be scored, since training has their person or a copy."""
    fingerprints: pd.Series = field(default_factory=pd.Series)


def plan_study(
    arguments: StudyOptions, reader: Reader, roles: Roles, taken: Mapping[str, str], target: Target
) -> Plan:
    rows = rows_of(reader, roles, target, bool(arguments.visit or arguments.history))
    fingerprints = reader.fingerprints(taken)
    rows.groups = find_groups(arguments, reader, roles, rows, fingerprints, taken)
    rows.people = find_people(arguments, reader, roles, fingerprints)
    if arguments.audit:
        rows.audit = reader.column(arguments.audit, "--audit", True).to_numpy(object)
    task = replace(
        task_of(reader, roles, rows, target, rows.classes),
        folds=_folds(arguments, reader, rows),
        repeats=arguments.repeats,
        leave_out=str(reader.column(arguments.leave_out, "").name) if arguments.leave_out else "",
        unified=arguments.unified or arguments.preset == "paper",
        seed=arguments.seed,
    )
    if roles.history and not rows.is_later_visit.any():
        raise InputError(
            f"--history needs people who have a {target.name} at an earlier visit, and "
            f"{reader.path} shows none. Name the column that orders the visits with --visit."
        )
    plan = _divide(arguments, reader, task, rows)
    plan.fingerprints = fingerprints
    grouping = _describe_groups(arguments, reader, roles, rows)
    plan.task = replace(plan.task, split=f"{plan.task.split} {grouping}".strip())
    if task.leave_out:
        _require_rows_elsewhere(reader, plan.task, rows[plan.train])
    check_target(plan.task, rows[plan.train], rows[plan.test], reader.people is not None)
    return plan


def _folds(arguments: StudyOptions, reader: Reader, rows: Dataset) -> int:
    """How many there are, or 0 with one test set. It also gives the rows their sites."""
    if arguments.leave_out:
        column = reader.column(arguments.leave_out, "--leave-out", True)
        require_filled(reader, column, "--leave-out", rows.labelled)
        rows.sites = column.to_numpy(object)
        sites = pd.unique(rows.sites[rows.labelled])
        if not 2 <= len(sites) <= _MOST_SITES:
            raise InputError(
                f"{reader.path}, column {column.name!r} has {counted(len(sites), 'value')}, and "
                f"--leave-out takes 2 to {_MOST_SITES}. Add another site's rows, or use --folds."
            )
        return len(sites)
    has_test_set = reader.is_test is not None and reader.is_test.any()
    if arguments.repeats > 1 and has_test_set and not arguments.folds:
        raise InputError("--repeats reshuffles folds, but there is a test set. Add --folds 5.")
    holds_out = has_test_set or (reader.test_share and arguments.repeats == 1)
    return arguments.folds or (0 if holds_out else DEFAULT_FOLDS)


def _divide(arguments: StudyOptions, reader: Reader, task: Task, rows: Dataset) -> Plan:
    is_test = np.zeros(len(rows), bool) if reader.is_test is None else reader.is_test.copy()
    if task.folds:  # every row with a target takes its turn
        is_test &= ~rows.labelled
    pool = np.flatnonzero(rows.labelled & ~is_test)
    _require_rows(reader, task, rows, pool, pool)
    holds_out = not (task.folds or is_test.any())
    times = None if reader.times is None else reader.times.to_numpy()
    if reader.times is not None:
        require_filled(reader, reader.times, "--time", rows.labelled)
    groups = None if rows.groups is None else rows.groups[pool]
    ranks = rank_units(len(pool), groups, None if times is None else times[pool], task.seed)
    if times is None:
        ranks = stratified(ranks, rows.strata[pool])
    if (units := ranks.max() + 1) < _FEWEST_UNITS + holds_out:
        what = "time" if groups is None else task.person
        raise InputError(
            f"{reader.path} has {counted(units, what)}, and splitting by {what} takes at least "
            f"{_FEWEST_UNITS + holds_out}. Add more, or choose another column for "
            f"{'--time' if groups is None else '--group; --group none splits row by row'}."
        )
    if holds_out:
        is_test[pool] = highest(ranks, reader.test_share or 0) & (ranks >= _FEWEST_UNITS)
    is_trained = ~is_test[pool]
    train, ranks = pool[is_trained], ranks[is_trained]
    _require_rows(reader, task, rows, pool, train)
    test = np.flatnonzero(is_test | (~rows.labelled & reader.forecasts_all))
    if reader.is_test is not None:  # its rows come first
        test = test[np.argsort(~reader.is_test[test], kind="stable")]
    exclusions = [(reason, len(ids)) for reason, ids in reader.excluded.items()]
    exclusions.append((f"had no {task.target}", len(rows) - len(train) - len(test)))
    plan = Plan(replace(task, exclusions=tuple(e for e in exclusions if e[1])), rows, train, test)
    if times is not None:
        _order_by_time(plan, ranks, times, bool(arguments.group))
    elif not holds_out:
        _withhold_scores_of_training_people(reader, plan)
    plan.task = replace(plan.task, split=_describe(reader, plan, holds_out))
    return plan


def _order_by_time(plan: Plan, ranks: np.ndarray, times: np.ndarray, is_grouped: bool) -> None:
    order = np.lexsort((times[plan.train], ranks))
    plan.train, ranks = plan.train[order], ranks[order]
    plan.test = plan.test[np.argsort(times[plan.test], kind="stable")]
    plan.task = replace(plan.task, cv=blocked_validation(ranks))
    if not is_grouped:  # neighbours in time are not independent
        plan.rows.groups = np.zeros(len(plan.rows), int)
        plan.rows.groups[plan.train] = blocks(ranks)
        plan.rows.groups[plan.test] = len(plan.train) + blocks(np.arange(len(plan.test)))
    scored = times[plan.test[plan.rows.labelled[plan.test]]]
    if early := int(np.sum(scored < times[plan.train].max())):
        cause = "the groups overlap in time and are kept whole" if is_grouped else "--test has them"
        warn(
            f"{early:,} of the {len(scored):,} test rows come before the last training row, "
            f"because {cause}. The scores may flatter a forecast of the future."
        )


def _withhold_scores_of_training_people(reader: Reader, plan: Plan) -> None:
    rows, task = plan.rows, plan.task
    if rows.groups is None:
        return
    scored = plan.test[rows.labelled[plan.test]]
    if not len(seen := scored[np.isin(rows.groups[scored], rows.groups[plan.train])]):
        return
    names = rows.ids if rows.participants is None else rows.participants
    finding = f"are copies of training {task.noun}s"
    if rows.participants is not None:
        finding = f"belong to {task.person}s that are in training too, or {finding}"
    finding += f", such as {listing(pd.unique(names[seen])[:3])}"
    if len(seen) == len(scored):
        raise InputError(
            f"{reader.path}: all the test {task.noun}s {finding}, so none can be scored. Keep each "
            "on one side, or use --folds. If the rows are independent, give --group none."
        )
    plan.withheld = seen
    warn(f"{len(seen):,} of the {len(scored):,} test {task.noun}s {finding}. They are not scored.")


def _require_rows(
    reader: Reader, task: Task, rows: Dataset, pool: np.ndarray, train: np.ndarray
) -> None:
    if len(train) < reader.fewest_rows:
        left = f", and {len(train)} once the test rows are held out" * (len(train) < len(pool))
        raise InputError(
            f"{reader.path} has too few training {task.noun}s: {len(pool)} with a value of "
            f"{task.target!r}{left}. At least {reader.fewest_rows} are needed. Add more, and "
            "check --target."
        )
    people = len(train) if rows.participants is None else len(set(rows.participants[train]))
    if people < reader.fewest_people:
        raise InputError(
            f"{reader.path} has {counted(people, f'training {task.person}')} with a value of "
            f"{task.target!r}, and at least {reader.fewest_people} are needed. Add more."
        )


def _require_rows_elsewhere(reader: Reader, task: Task, train: Dataset) -> None:
    fit, held = min(leave_out(train), key=lambda split: len(split[0]))
    if len(fit) < reader.fewest_rows:
        is_shared = len(fit) + len(held) < len(train)
        cure = f"If each {task.leave_out} numbers its own {task.person}s, make the numbers differ."
        raise InputError(
            f"{reader.path}: without the {task.leave_out} {train.sites[held[0]]!r}"
            f"{f' and its {task.person}s' * is_shared}, only {task.count(len(fit))} would be left "
            f"to train on. {cure if is_shared else 'Add more, or use --folds.'}"
        )


def _describe(reader: Reader, plan: Plan, holds_out: bool) -> str:
    task, scored = plan.task, plan.rows.labelled[plan.test].sum() - len(plan.withheld)
    if task.leave_out:
        return f"The {task.noun}s of each {task.leave_out} were scored by a model of the others."
    if task.folds:
        return f"The {task.noun}s were cross-validated in {task.folds} folds."
    if not holds_out:
        return f"The model was tested on {task.count(scored)} that the data sets apart."
    if reader.times is not None:
        return f"The model was tested on the {scored:,} latest rows by {reader.times.name}."
    return f"The model was tested on {task.count(scored)}, drawn at random."


def _describe_groups(arguments: StudyOptions, reader: Reader, roles: Roles, rows: Dataset) -> str:
    if rows.groups is None or (reader.times is not None and not arguments.group):
        return ""
    owner = roles.group or roles.person or ("participant" if reader.people is not None else "")
    if owner:
        return f"{reader.noun.capitalize()}s with the same {owner} were kept together."
    return f"Copies of a {reader.noun} were kept together."
