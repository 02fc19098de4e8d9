"""Runs the splits that an earlier attempt has not, and writes the run's files."""

import os
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import pandas as pd

from configs.errors import InputError
from evaluation.uci import Experiment
from evaluation.uci_results import Result
from features.files import writing
from pipeline._papers.uci.arguments import Arguments
from pipeline._papers.uci.plan import other_sizes, plan
from pipeline._papers.uci.report import build_report
from pipeline._papers.uci.tables import plus_minus
from pipeline._run import Run
from pipeline._run.versions import code_fingerprint


def benchmark(arguments: Arguments, run: Run) -> None:
    with run.stage("reading"):
        experiments = plan(arguments, run)
        cache = _cache_folder(arguments.cache, run.out)
    extra = other_sizes(experiments) if arguments.compare_members else []
    with run.stage("fitting"):
        everything = _complete([*experiments, *extra], cache, run)
    results = everything[: len(experiments)]
    by_size = sorted(
        (result for result in everything if extra and result.experiment.method == "deep_split"),
        key=lambda result: (result.name, result.experiment.members),
    )

    run.write_csv("results.csv", pd.DataFrame([result.summary() for result in results]))
    run.write_csv("predictions.csv", pd.concat([result.predictions() for result in results]))
    if by_size:
        run.write_csv("members.csv", pd.DataFrame([result.summary() for result in by_size]))
    if stressed := [result.stress() for result in results if result.has("credit")]:
        run.write_csv("stress.csv", pd.concat(stressed))
    for result in results:
        _record(result, run)
    with run.stage("report"):
        report = build_report(arguments, results, by_size)
    run.write_report(report)


def _cache_folder(given: Path | None, out: Path) -> Path:
    out = Path(os.path.realpath(out))
    folder = given or out.with_name(f"{out.name}.cache")
    if Path(os.path.realpath(folder)).is_relative_to(out):
        raise InputError(f"--cache {folder} lies in the run folder {out}. Choose one outside it.")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def _complete(experiments: Sequence[Experiment], cache: Path, run: Run) -> list[Result]:
    trials = {
        experiment: experiment.trials(cache, code_fingerprint()) for experiment in experiments
    }
    every = list(chain(*trials.values()))
    done = dict(zip(every, run.fit(every, "Fitting splits"), strict=True))
    run.metrics["reused_splits"] = reused = sum(measured.is_cached for measured in done.values())
    if reused:
        run.say(f"Reused {reused} of {len(done)} splits from {cache}.")
    return [
        Result(experiment, [done[t].value for t in own], sum(done[t].seconds for t in own))
        for experiment, own in trials.items()
    ]


def _record(result: Result, run: Run) -> None:
    experiment, summary = result.experiment, result.summary()
    about_set = run.metrics.setdefault("datasets", {}).setdefault(
        result.name,
        {
            "checksum": experiment.data.checksum,
            "sources": experiment.sources,
            "methods": {},
        },
    )
    by_source = {source: nll.value for source, nll in result.nll_by_source.items()}
    about_set["methods"][experiment.method] = summary | {
        "nll_by_source": by_source,
        "settings": experiment.settings.model_dump(mode="json"),
    }
    run.say(
        f"{result.name:<9}{experiment.method:<14}RMSE {plus_minus(result.rmse):<21}"
        f"NLL {plus_minus(result.average('nll')):<17}90% coverage {summary['coverage90']:.1%}, "
        f"{len(result.splits)} of {experiment.data.entry.splits} splits"
    )
