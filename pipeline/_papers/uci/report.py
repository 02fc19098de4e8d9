"""The page of a UCI run."""

from collections.abc import Sequence
from itertools import groupby

import pandas as pd

from configs.uci import record
from evaluation.plots.dendrogram import plot_dendrogram
from evaluation.shift import FAULTS, SIGNALS
from evaluation.uci_results import Result
from features.clustering import FeatureTree
from models.registry import find_methods
from pipeline._papers.uci import figures, tables
from pipeline._papers.uci.arguments import Arguments
from pipeline._report import Report, counted, joined, number

_BESIDE_THE_PAPER = (
    "Mean ± standard error over splits; lower is better. NLL is that of the whole forecast. The "
    "paper's NLL for its own method is a mean over clusters, so compare it with ours of that kind."
)
_BY_CLUSTER = (
    "The NLL under each cluster's own sigma; lower is better. The deep split ensemble's clusters "
    "share one mean, while DEPC and AEPC train an ensemble for each."
)


def build_report(
    arguments: Arguments, results: Sequence[Result], by_size: Sequence[Result]
) -> Report:
    method = results[0].experiment.method
    leading = [result for result in results if result.experiment.method == method]
    report = Report(
        "UCI regression benchmarks",
        f"{arguments.preset.capitalize()} preset, {arguments.members} members, "
        f"sources: {arguments.sources}",
    )
    _verdict(report, leading)
    _scores(report, results, leading, arguments.sources)
    _protocol(report, arguments, results, leading)
    _stress(report, [result for result in results if result.has("credit")])
    _by_cluster(report, results, arguments.sources)
    _entropy(report, [result for result in results if result.has("shifted_sigma")])
    if by_size:
        report.section("Number of members").table(
            tables.scores(by_size, arguments.sources), "Scores (Table 12)", _BESIDE_THE_PAPER
        ).table(
            tables.cluster_scores(by_size, arguments.sources),
            "NLL by cluster (Table 13)",
            _BY_CLUSTER,
            folded=True,
        )
    _clusters(report, leading, arguments.sources)
    _rest_of_the_paper(report, arguments, results)
    return report


def _verdict(report: Report, leading: Sequence[Result]) -> None:
    """Only a set that was run in full can meet a record."""
    whole = [result for result in leading if result.experiment.is_standard]
    ahead = [r.name for r in whole if r.average("nll").value <= record(r.name)["nll"]]
    coverages = [result.average("covered").value for result in leading]
    low, high = f"{min(coverages):.0%}", f"{max(coverages):.0%}"
    held = low if low == high else f"{low} to {high}"
    splits = sum(len(result.splits) for result in leading)
    standard = sum(result.experiment.data.entry.splits for result in leading)
    if whole:
        finding = f"NLL at or below the published record on {len(ahead)} of "
        finding += counted(len(whole), "set") + (f" ({joined(ahead, 9)})" if ahead else "")
        report.stat("Records met", f"{len(ahead)} of {len(whole)}", "by mean NLL")
    else:
        scores = (f"{number(r.average('nll').value)} on {r.name}" for r in leading)
        finding = f"NLL {joined(scores, 9)}"
    report.verdict(
        f"{leading[0].experiment.title}: {finding}.",
        f"Its 90% intervals hold {held} of the test rows.",
    )
    report.stat("90% coverage", held, "lowest to highest set")
    report.stat("Splits", str(splits), f"of {standard} standard ones")
    if splits < standard:
        report.notice(
            f"Only {splits} of the {standard} standard splits were run. Splits differ widely, "
            "so these scores compare only roughly with published ones."
        )


def _scores(
    report: Report, results: Sequence[Result], leading: Sequence[Result], rule: str
) -> None:
    section = report.section("Scores")
    title = "Beside the paper (Table 3)" if rule == "expert" else "Beside the paper (Table 1)"
    section.table(tables.scores(results, rule), title, _BESIDE_THE_PAPER)
    section.table(
        tables.records(leading),
        f"{leading[0].experiment.title} beside the records",
        "A record is the best figure we know of for a method trained on the set alone. Several "
        "are second-hand, and their splits are unchecked. The deep split paper's own figures "
        "are not counted, for the reasons under Protocol.",
    )
    for metric, table in (("rmse", 10), ("nll", 11)):
        section.table(
            tables.quoted(leading, metric),
            f"{metric.upper()} of other methods, as published (Table {table})",
            "Quoted from the deep split paper, not measured here. Some of its ± are standard "
            "deviations, and others standard errors.",
            folded=True,
        )


def _protocol(
    report: Report, arguments: Arguments, results: Sequence[Result], leading: Sequence[Result]
) -> None:
    schedule = (
        "Rates, epochs and batches are those of the paper's Table 8, and Pearce et al.'s for the "
        "anchored ensembles. The deep ensembles, whole and per cluster, always learn at 0.01."
        if arguments.preset == "paper"
        else "One rule sizes the network and its schedule from the training rows, for all sets."
    )
    if arguments.epochs:
        schedule += f" Here --epochs set the number of epochs to {arguments.epochs:,}."
    if arguments.config:
        schedule += " Any settings of --config override these; metrics.json lists those used."
    section = report.section("Protocol").items(
        [
            "The splits are the 90/10 ones of Hernández-Lobato and Adams (2015).",
            "Scaling, the best epoch and calibration are learnt from a split's training rows. "
            "Its test rows are only scored. The clusters are fixed for each set, as in the paper.",
            schedule,
            "The paper's figures are not pass marks. Its authors' public code uses 95/5 folds, "
            "scales with all rows, and picks the best epoch on the rows that it then scores.",
        ]
    )
    section.table(
        tables.sizes(leading),
        "The sets (Table 7)",
        "The test rows of different splits overlap, so standard errors are on the small side.",
        folded=True,
    )
    if arguments.preset == "paper":
        section.table(
            tables.schedules(results), "Schedules (Table 8)", "As used in this run.", folded=True
        )


def _stress(report: Report, results: Sequence[Result]) -> None:
    if not results:
        return
    stress = pd.concat([result.stress() for result in results], ignore_index=True)
    by_fault = stress.groupby("fault", sort=False)[list(SIGNALS)].mean()
    worst, alarms = by_fault.loc["shift_6sd"], stress["false_alarms"].mean()
    percentages = {name.capitalize(): ".1%" for name in (*SIGNALS, "false alarms")}
    section = report.section(
        "Stress test: which source is broken?",
        "One random column of each test row is broken, and each signal is asked which source it "
        f"was. Under the paper's shift, novelty is right in {worst['novelty']:.0%} of rows and "
        f"sigma in {worst['sigma']:.0%}, where a blind guess gets {worst['chance']:.0%}. An alarm "
        f"is raised on {alarms:.1%} of clean rows.",
    )
    section.figure(
        figures.plot_stress(stress),
        "Sigma against novelty",
        "Longer is better. A stuck value or mild noise often leaves a row plausible, and then no "
        "look at a single source can tell.",
    )
    section.table(
        _titled(by_fault.reset_index()),
        "Share of rows with the culprit named, averaged over the sets",
        "Chance guesses blindly, and Largest always names the source with most columns. Sigma "
        "names the source whose sigma rose most over the same row's clean forecast, a help that "
        "no user has. Novelty names the most unusual source, and Suspect does so only when it is "
        "sure enough to raise an alarm. Conflict has to name the very column.",
        formats=percentages,
    )
    section.table(
        _titled(stress),
        "The same for each set",
        "False alarms are the share of clean rows for which Suspect names a source.",
        formats=percentages,
        folded=True,
    )


def _titled(stress: pd.DataFrame) -> pd.DataFrame:
    described = stress.assign(fault=stress["fault"].map(FAULTS)).rename(columns={"dataset": "set"})
    return described.rename(columns=lambda name: name.replace("_", " ").capitalize())


def _by_cluster(report: Report, results: Sequence[Result], rule: str) -> None:
    section = report.section("Uncertainty by cluster")
    if split := [result for result in results if result.experiment.has_source_sigmas]:
        title = f"NLL by cluster ({'Table 3' if rule == 'expert' else 'Tables 2 and 14'})"
        section.table(tables.cluster_scores(split, rule), title, _BY_CLUSTER, folded=len(split) > 3)
    several_methods = len({result.experiment.method for result in results}) > 1
    for _, group in groupby(results, lambda result: several_methods and result.name):
        section.figure(
            figures.plot_calibration(list(group)),
            "Calibration (Figures 4 and 10)",
            "The share of test rows inside each cluster's Gaussian interval, over all splits. "
            "A curve below the diagonal is overconfident.",
        )


def _entropy(report: Report, results: Sequence[Result]) -> None:
    if not results:
        return
    section = report.section(
        "Entropy under a shift",
        "The paper's Figures 3, 8 and 9. N(6, 2²) standard deviations are added to a column of one "
        "cluster, then to a column of another. The paper expects only the shifted cluster's "
        "entropy to rise. Disagreement among members is part of every cluster's sigma, though, so "
        "the others tend to rise with it.",
    )
    for name, group in groupby(results, lambda result: result.name):
        of_set = list(group)
        section.figure(
            figures.plot_entropy(of_set),
            f"{name}, with {joined(of_set[0].experiment.shifted_columns.values())} shifted in turn",
            "Further right is less sure. Each panel shows the entropy of the cluster in its title.",
        )


def _clusters(report: Report, leading: Sequence[Result], rule: str) -> None:
    if rule == "each":
        return
    section = report.section("Clusters").table(
        tables.clusters(leading),
        "The experts' clusters (Table 6)" if rule == "expert" else "The clusters (Table 5)",
        "Each is one source. Constant columns are in none.",
    )
    if rule == "expert":
        return
    for result in leading:
        data = result.experiment.data
        tree = FeatureTree.of(data.X)
        found = tree.clusters(data.entry.threshold).values()
        agrees = set(map(frozenset, found)) == set(map(frozenset, data.entry.clusters))
        section.figure(
            plot_dendrogram(tree, tree.cut(data.entry.threshold)),
            f"{result.name} (Figure 6)",
            "Columns that join before the cut form a cluster."
            + ("" if agrees else " This tree differs from Table 5, whose clusters the run used."),
        )


def _rest_of_the_paper(report: Report, arguments: Arguments, results: Sequence[Result]) -> None:
    lacks_methods = bool(find_methods().keys() - {result.experiment.method for result in results})
    absent = {
        "--method all adds the baselines of Tables 1, 2 and 14 and their figures.": lacks_methods,
        "--compare-members adds Tables 12 and 13.": not arguments.compare_members,
        "--sources expert gives Tables 3 and 6, and Figure 9.": arguments.sources != "expert",
        "--preset paper uses the published network and Table 8.": arguments.preset != "paper",
    }
    if hints := [hint for hint, applies in absent.items() if applies]:
        report.section("The rest of the paper").items(hints)
