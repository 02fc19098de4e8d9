"""The page and the summary of `deepsplit mnist`."""

import numpy as np
import pandas as pd

from evaluation.bootstrap import share_interval
from evaluation.classification import mcnemar_p_value, reliability
from evaluation.plots.classes import plot_gallery, plot_histograms, plot_reliability, plot_trends
from evaluation.plots.curves import plot_learning
from features.benchmarks.images.unfamiliar import MADE_SETS
from pipeline._papers.mnist import published
from pipeline._papers.mnist.results import COLUMNS, METHODS, SETS, DigitResults
from pipeline._report import Report, Section

_SIGNIFICANT = 0.05
_SHOWN = 12


def summary(found: DigitResults) -> list[str]:
    lines = []
    for method, scores in found.scores.items():
        aurocs = scores.uncertainty.loc[found.main_ood_sets, "auroc_ood_score"]
        detection = ", ".join(f"{SETS[name]} {auroc:.4f}" for name, auroc in aurocs.items())
        lines.append(
            f"{METHODS[method]}: accuracy {scores.row['accuracy']:.2%}, "
            f"{scores.row['multiply_adds']:,} multiply-adds; AUROC: {detection}"
        )
    return lines


def describe(found: DigitResults) -> Report:
    digits, model = found.digits, found.model
    report = Report(
        f"Divergent ensembles on {digits.name}",
        f"{len(digits.train.labels):,} training images, {len(model.held_out_rows_):,} of them held "
        f"out; {len(digits.test.labels):,} test images; {model.n_members} members, {model.trunk} "
        f"trunk, {model.preset} preset, {model.settings_.training.epochs} epochs",
    )
    if digits.name != "MNIST":
        report.notice("These are not MNIST's digits, so no figure here compares with the paper's.")
    for add in (
        _verdict,
        _accuracy,
        _calibration,
        _unfamiliar,
        _gallery,
        _rotation,
        _cost,
        _scaling,
    ):
        add(report, found)
    report.section("Training", folded=True).figure(
        plot_learning(model.history_),
        f"{METHODS[next(iter(found.scores))]}: cross-entropy by epoch",
        "A line for each member. Warped training images are harder than the held-out ones. The "
        "epoch that did best on those is kept.",
    )
    return report


def _verdict(report: Report, found: DigitResults) -> None:
    method, main = next(iter(found.scores.items()))
    row, sentences, worse = main.row, [], False
    if method == "den" and (rival := found.scores.get("deep_ensemble")):
        p = mcnemar_p_value(main.correct, rival.correct)
        worse = p < _SIGNIFICANT and row["accuracy"] < rival.row["accuracy"]
        sentences.append(
            f"Separate networks get {rival.row['accuracy']:.2%} with "
            f"{rival.row['multiply_adds'] / row['multiply_adds']:.1f} times the multiply-adds. "
            f"Chance {'does not explain' if p < _SIGNIFICANT else 'could explain'} any gap "
            f"(McNemar's test, p = {p:.2g})."
        )
    sentences.append(f"Its members alone average {row['single_accuracy']:.2%}.")
    headline = f"{METHODS[method]}: {row['accuracy']:.2%} of the test digits are read correctly."
    report.verdict(headline, *sentences, tone="bad" if worse else "neutral")
    interval = share_interval(main.correct)
    report.stat(
        "Accuracy", f"{interval.value:.2%}", f"95%: {interval.low:.2%} to {interval.high:.2%}"
    )
    for name in found.main_ood_sets:
        auroc = main.uncertainty.loc[name, "auroc_ood_score"]
        report.stat(SETS[name], f"{auroc:.4f}", "AUROC against test digits")
    if found.timing:
        report.stat("One image", f"{found.table['latency_us'][0]:.0f} µs", "TFLite, float32")


def _accuracy(report: Report, found: DigitResults) -> None:
    results = found.table
    if found.digits.name == "MNIST":
        results = results.join(published.ON_MNIST, on="method", rsuffix="_paper")
    _table(
        report.section("Accuracy", "All methods have the same layers, schedule and augmentation."),
        results,
        "method accuracy single_accuracy pair_disagreement accuracy_paper single_accuracy_paper",
        "On the test digits (the paper's Table 1)",
        "Accuracy pools the members; single is their mean on their own. Members that never differ "
        "have collapsed into one.",
    )


def _calibration(report: Report, found: DigitResults) -> None:
    section = report.section("Calibration", "One temperature is fitted on the held-out images.")
    _table(
        section,
        found.table,
        "method temperature nll_unscaled nll ece_unscaled ece mutual_information",
        "Before and after temperature scaling",
        "Lower is better for NLL and for ECE, the mean gap between confidence and accuracy in 15 "
        "bins. Mutual information is the part of the entropy due to disagreement, in nats.",
    )
    labels = np.searchsorted(found.model.classes_, found.digits.test.labels)
    panels = {
        METHODS[method]: {
            "Before scaling": reliability(labels, scores.predictions["test"].probabilities),
            "After": reliability(labels, scores.predictions["test"].calibrated),
        }
        for method, scores in found.scores.items()
    }
    section.figure(
        plot_reliability(panels),
        "Is the confidence earned?",
        "Under the diagonal is overconfident. Small dots hold few images, and so wander.",
    )


def _unfamiliar(report: Report, found: DigitResults) -> None:
    section = report.section("Unfamiliar images", "None of these is a digit, or was trained on.")
    table, main = found.uncertainty, found.main_ood_sets
    first = table[table["set"] == main[0]]
    if main[0] == "notmnist":
        first = first.join(published.ON_NOTMNIST, on="method", rsuffix="_paper")
    _table(
        section,
        first,
        "method accuracy confidence variance entropy confidence_paper variance_paper entropy_paper",
        f"On {SETS[main[0]]} (the paper's Table 2)",
        "Low confidence and high entropy are good here. Variance is that of a class's probability "
        "over the members. Any accuracy is chance. No temperature is applied.",
    )
    columns = "set method auroc_ood_score fpr95_ood_score auroc_entropy auroc_mutual_information"
    by_set = table.sort_values("set", key=lambda names: names.map(list(SETS).index), kind="stable")
    _table(
        section,
        by_set[by_set["set"].isin(main)],
        columns,
        "Telling them from test digits by ood_score",
        "AUROC is the chance that such an image scores above a digit: 1 is perfect, 0.5 a guess. "
        "FPR is the share of them let through by the threshold that accepts 95% of digits.",
    )
    _table(
        section,
        by_set[by_set["set"].isin(MADE_SETS) & (by_set["method"] == table["method"][0])],
        columns.replace(" method", ""),
        f"{METHODS[table['method'][0]]} on other kinds of image",
        "The score was designed on noise and spoilt validation digits, so only the photographs "
        "and stripes are an independent check.",
    )
    for sign, quantity in (("entropy", "Entropy (nats)"), ("ood_score", "ood_score")):
        panels = {
            METHODS[method]: {
                SETS[n]: getattr(scores.predictions[n], sign) for n in ("test", *main)
            }
            for method, scores in found.scores.items()
        }
        section.figure(
            plot_histograms(panels, quantity),
            f"Images by {sign}",
            "Digits belong on the left and other images on the right. The scale is logarithmic.",
        )


def _gallery(report: Report, found: DigitResults) -> None:
    method, scores = next(iter(found.scores.items()))
    test = found.digits.test
    named = {name: prediction.labels for name, prediction in scores.predictions.items()}
    strips = {}
    for title, sign in (("Least certain digits", "entropy"), ("Strangest digits", "ood_score")):
        rows = np.argsort(-getattr(scores.predictions["test"], sign))[:_SHOWN]
        captions = [f"{named['test'][row]} (is {test.labels[row]})" for row in rows]
        strips[title] = (test.images[rows], captions)
    for name in found.main_ood_sets:
        rows = np.argsort(scores.predictions[name].ood_score)[:_SHOWN]
        captions = [str(label) for label in named[name][rows]]
        strips[f"{SETS[name]}: most like digits"] = (found.ood_images[name][rows], captions)
    report.section("The hardest images").figure(
        plot_gallery(strips),
        METHODS[method],
        "Under each image stands what it was read as. Least certain is by entropy; strangest and "
        "most like digits are by ood_score.",
    )


def _rotation(report: Report, found: DigitResults) -> None:
    by_method = found.rotation.groupby("method", sort=False)
    titles = {name: COLUMNS[name][0] for name in ("accuracy", "entropy", "mutual_information")}
    report.section("Rotation").figure(
        plot_trends(
            {METHODS[str(method)]: rows for method, rows in by_method},
            "angle",
            "Degrees",
            titles | {"ood_score": "ood_score"},
        ),
        "As the test digits are turned",
        "Uncertainty should rise as accuracy falls. Near 180° a 0, 1 or 8 is itself again, and a 6 "
        "is a convincing 9.",
    )


def _cost(report: Report, found: DigitResults) -> None:
    _table(
        report.section("Cost", found.timing),
        found.table,
        "method parameters multiply_adds latency_us latency_p99_us latency_int8_us accuracy_int8",
        "For one image",
        "The counts are the members' own. Times are of the whole TFLite file, ood_score included. "
        "MC dropout runs its first layer once.",
    )


def _scaling(report: Report, found: DigitResults) -> None:
    if found.scaling.empty:
        return
    section = report.section("Scaling", "One seed each: small differences may be chance.")
    detection = "auroc_fashion" if "fashion" in found.digits.unfamiliar else "auroc_made"
    titles = {"accuracy": "Accuracy", detection: COLUMNS[detection][0]}
    titles |= {"thousands": "Multiply-adds (k)"}
    titles |= {"latency_us": "Latency (µs)"} if found.timing else {}
    scaling = found.scaling.assign(thousands=found.scaling["multiply_adds"] / 1000)
    for varying, name in (("branches", "Branches"), ("trunk_depth", "Layers in the trunk")):
        section.figure(
            plot_trends({"": scaling[scaling["varying"] == varying]}, varying, name, titles),
            name,
            "Everything else stays as it is. Mind the narrow range of the first two axes.",
        )
    _table(
        section,
        scaling.drop_duplicates(["branches", "trunk"]),
        f"branches trunk accuracy single_accuracy auroc_notmnist {detection} parameters "
        "multiply_adds latency_us",
        "Every shape tried",
        "The trunk's units by layer; the other layers are in each branch. The last is narrower.",
    )


def _table(section: Section, frame: pd.DataFrame, columns: str, title: str, how: str) -> None:
    """Shows those of the space-separated `columns` that were measured."""
    shown = frame.reindex(columns=columns.split()).dropna(axis="columns", how="all")
    shown = shown.replace({"method": METHODS, "set": SETS})
    headings = {name: heading for name, (heading, _) in COLUMNS.items()}
    section.table(shown.rename(columns=headings), title, how, formats=dict(COLUMNS.values()))
