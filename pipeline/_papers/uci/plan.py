"""From the arguments to a list of experiments, with all input checked before any fit."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from configs.errors import InputError, suggestion
from configs.settings import Settings, load_settings, merged
from configs.uci import paper_settings, set_names
from evaluation.uci import Experiment
from features.benchmarks.uci import UciSet, expert_sets, load_uci
from models.registry import find_methods
from pipeline._papers.uci.arguments import Arguments
from pipeline._run import Run

_MEMBER_COUNTS = (1, 5, 10)
_STRESS_ROWS = 500
_MOST_STRESS_SPLITS = 5


def plan(arguments: Arguments, run: Run) -> list[Experiment]:
    """The experiments of results.csv, by set and then by method."""
    methods = _chosen("--method", arguments.method, list(find_methods()))
    names = _chosen("--dataset", arguments.dataset, set_names())
    if arguments.sources == "expert" and "all" in arguments.dataset:
        names = expert_sets()
    if arguments.compare_members and "deep_split" not in methods:
        raise InputError("--compare-members is about deep_split. Add --method deep_split.")
    settings = _settings_by_set(arguments, run)

    experiments = []
    for data in _load(names, arguments):
        splits = data.splits(arguments.splits)
        stress_splits = arguments.stress_splits
        if stress_splits is None:
            stress_splits = min(_MOST_STRESS_SPLITS, math.ceil(_STRESS_ROWS / len(splits[0][1])))
        experiments += [
            Experiment(
                data=data,
                sources=data.sources(arguments.sources),
                method=method,
                members=arguments.members,
                settings=settings[data.name, method],
                epochs=arguments.epochs,
                seed=arguments.seed,
                splits=len(splits),
                stress_splits=min(stress_splits, len(splits)),
            )
            for method in methods
        ]
    return experiments


def other_sizes(experiments: Sequence[Experiment]) -> list[Experiment]:
    """What --compare-members adds."""
    return [
        replace(experiment, members=members, stress_splits=0)
        for experiment in experiments
        for members in _MEMBER_COUNTS
        if experiment.method == "deep_split" and members != experiment.members
    ]


def _chosen(flag: str, given: Sequence[str], choices: list[str]) -> list[str]:
    for name in given:
        if name != "all" and name not in choices:
            raise InputError(f"{flag}: there is no {name!r}. {suggestion(name, [*choices, 'all'])}")
    return [name for name in choices if name in given or "all" in given]


def _load(names: Sequence[str], arguments: Arguments) -> list[UciSet]:
    loaded, faults = [], []
    for name in names:
        try:
            loaded.append(load_uci(name, arguments.data))
        except InputError as error:
            if arguments.data is None or not arguments.data.is_dir():
                raise  # the other sets would fail in the same way
            faults.append(str(error))
    if faults:
        raise InputError("\n".join(faults))
    return loaded


def _settings_by_set(arguments: Arguments, run: Run) -> dict[tuple[str, str], Settings]:
    """The preset, then under `paper` the set's own published settings, then those of --config."""
    shared = run.settings("usual")
    cases = [(name, method) for name in set_names() for method in find_methods()]
    if arguments.preset != "paper":
        return dict.fromkeys(cases, shared)
    by_set = {
        case: load_settings("paper", "usual", merged(paper_settings(*case), run.overrides))
        for case in cases
    }
    # What differs by set stays out of config.yaml, where it would override every set's own.
    run.record(settings=_in_common([s.model_dump(mode="json") for s in by_set.values()]))
    return by_set


def _in_common(mappings: Sequence[dict[str, Any]]) -> dict[str, Any]:
    common = {}
    for key, first in mappings[0].items():
        values = [mapping[key] for mapping in mappings]
        if all(value == first for value in values):
            common[key] = first
        elif isinstance(first, dict):
            common[key] = _in_common(values)
    return common
