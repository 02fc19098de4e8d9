"""The bias audit's section."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from evaluation.audit import Audit, Transfer, score_groups
from evaluation.calibration import entropy
from evaluation.outcome import Outcome
from evaluation.plots.curves import plot_entropies
from evaluation.plots.estimates import plot_estimates
from evaluation.two_sample import FEWEST_UNITS, Shift, shifted_sources
from models.forecast.numbers import Forecast
from pipeline._report import Report, Section, joined, with_interval
from pipeline._run import Run
from pipeline._study.sections.trust import add_shifts
from pipeline._study.sections.wording import TITLES, shown

_MOST_PANELS = 7
_SCORES = ("rmse", "error_rate", "signed_error", "coverage90")


def add_audit(
    run: Run,
    report: Report,
    audit: Audit,
    outcome: Outcome,
    shifts: Mapping[str, Shift],
    transferred: Mapping[str, Forecast],
) -> None:
    noun, run.metrics["audit"] = outcome.task.noun, shifts
    section = report.section(
        "Bias audit",
        f"Is each group of {audit.column} served alike, and which sources differ between them?",
        after="Calibration",
    )
    sides = audit.sides[len(audit.sides) - len(outcome.rows) :]
    if len(set(sides) - {None}) > 1:
        scores = score_groups(outcome.rows.y, outcome.forecast, sides, outcome.units)
        run.metrics["audit_groups"] = scores
        _add_groups(section, scores, outcome)
        for finding in _unequal_service(audit.column, scores):
            run.say(finding)
            report.finding(finding)
    if all(np.isnan(shift.shift_auroc) for shift in shifts.values()):
        section.text(
            f"No test was run: that takes two groups of at least {FEWEST_UNITS} independent "
            f"{noun}s each."
        )
        return
    shifted = shifted_sources(shifts)
    finding = f"No source clearly differs by {audit.column}."
    if shifted:
        subject = "source differs" if len(shifted) == 1 else "sources differ"
        finding = f"{len(shifted)} {subject} by {audit.column}: {joined(shifted)}."
    run.say(finding)
    report.finding(finding)
    section.heading("Which sources differ between the groups?").text(
        f"{finding} For each source, a classifier tried to name a {noun}'s group from that source "
        "alone. Where it can, a model trained mostly on one group meets unfamiliar input from "
        "another. That is a route for bias, and not proof of it."
    )
    add_shifts(section, shifts, "Two-sample tests")
    if audit.transfer:
        _add_transfer(run, section, audit.transfer, noun, transferred)
    elif not outcome.has_classes:
        section.text("There was too little data to train on one group and test on the others.")


def _unequal_service(column: str, scores: Mapping[str, Any]) -> Iterator[str]:
    """A sentence for each score on which two groups' intervals do not even overlap."""
    for title, key in _scored(scores).items():
        sure = {name: group[key] for name, group in scores.items() if np.isfinite(group[key].low)}
        if sure:
            least = min(sure, key=lambda name: sure[name].high)
            most = max(sure, key=lambda name: sure[name].low)
            if sure[least].high < sure[most].low:
                low, high = (shown(key, sure[n].value) for n in (least, most))
                yield f"{title} differs by {column}: {low} for {least}, and {high} for {most}."


def _scored(scores: Mapping[str, Any]) -> dict[str, str]:
    """The keys of the scores that these groups have, by title."""
    return {TITLES[key]: key for key in _SCORES if key in next(iter(scores.values()))}


def _add_groups(section: Section, scores: Mapping[str, Any], outcome: Outcome) -> None:
    noun = outcome.task.noun
    small = f"A group of under {FEWEST_UNITS} independent {noun}s gets no interval."
    if outcome.known.any():
        panels = {
            title: {f"{name} ({group['n']:,})": group[key] for name, group in scores.items()}
            for title, key in _scored(scores).items()
        }
        section.figure(
            plot_estimates(
                panels,
                references={"Signed error": 0, "Coverage": 0.9},
                shares=("Coverage", "Error rate"),
            ),
            "Error by group",
            f"Bars are 95% intervals, and the number of {noun}s is in brackets. "
            + "A signed error above zero means that the group is overestimated. "
            * (not outcome.has_classes)
            + f"Coverage should be near 90% in every group. {small}",
        )
    groups = scores.values()
    table = pd.DataFrame(
        [
            ["(all together)", *(with_interval(group["entropy"], ".2f") for group in groups)],
            *(
                [
                    source,
                    *(with_interval(group["entropy_by_source"][source], ".2f") for group in groups),
                ]
                for source in next(iter(groups))["entropy_by_source"]
            ),
        ],
        columns=["Source", *scores],
    )
    section.table(
        table,
        "Entropy by source and group",
        f"Mean entropy in nats, with its 95% interval. Higher is less sure of that group. {small}",
    )


def _add_transfer(
    run: Run, section: Section, transfer: Transfer, noun: str, forecasts: Mapping[str, Forecast]
) -> None:
    new, sides = transfer.new, transfer.new.audit
    scores = {method: score_groups(new.y, f, sides, new.units) for method, f in forecasts.items()}
    unified, split = forecasts.values()
    run.metrics["audit_transfer"] = {"trained_on": transfer.familiar, **scores}
    groups = list(scores["deep_split"])
    sigmas = {"Unified": unified.sigma}
    sigmas |= {f"Split: {name}": sigma for name, sigma in split.source_sigma.items()}
    panels = {
        title: {name: entropy(sigma)[sides == name] for name in groups}
        for title, sigma in list(sigmas.items())[: _MOST_PANELS + 1]
    }
    section.heading(f"Trained on {transfer.familiar} alone").text(
        f"The paper's experiment: two more models saw only the {len(transfer.split.train):,} "
        f"training {noun}s of the group {transfer.familiar}, and then forecast unseen {noun}s of "
        f"every group, all scaled alike. {_entropy_finding(transfer.familiar, scores)}"
    )
    section.figure(
        plot_entropies(panels),
        "Entropy on the familiar group and on the others",
        "If sigma noticed the unfamiliar group, that group's curve would lie to the right. The "
        "unified ensemble has one sigma; the split ensemble could also say in which source.",
    )
    if np.isfinite(new.y).any():
        section.table(
            pd.DataFrame(
                {"Model": model, "Group": name, f"{noun.capitalize()}s": group["n"]}
                | {title: shown(key, group[key]) for title, key in _scored(by_group).items()}
                for model, by_group in zip(("Unified", "Split"), scores.values(), strict=True)
                for name, group in by_group.items()
            ),
            "Error on the familiar group and on the others",
            "With 95% intervals. A larger error or lower coverage outside the familiar group is "
            "the cost of leaving a group out of training.",
        )


def _entropy_finding(familiar: str, scores: Mapping[str, Mapping[str, Any]]) -> str:
    """Names the sigmas whose interval on some other group lies wholly above the familiar one's."""
    entropies = {
        name: {"the unified ensemble": scores["deep_ensemble"][name]["entropy"]}
        | group["entropy_by_source"]
        for name, group in scores["deep_split"].items()
    }
    usual = entropies.pop(familiar, {})
    if not any(np.isfinite(estimate.high) for estimate in usual.values()):
        return "Too few were left to compare entropies."
    risen = [
        name
        for name, estimate in usual.items()
        if any(other[name].low > estimate.high for other in entropies.values())
    ]
    if risen:
        return f"Entropy was clearly higher outside that group for {joined(risen)}."
    return "Entropy was not clearly higher outside that group, in either model."
