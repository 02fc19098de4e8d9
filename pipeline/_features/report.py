"""A short page for a researcher who is still collecting: what to listen to, and who spoke when."""

import numpy as np
import pandas as pd

from evaluation.plots.speakers import Timeline, plot_quality, plot_timelines
from features.speech.extraction import Extraction
from features.speech.recording import Recording
from features.speech.transcripts.turns import PARTICIPANT
from pipeline._features.files import NOISY_DB, write_quality
from pipeline._report import Report, counted, joined
from pipeline._run import Run
from pipeline._study.sections.reliability import add_reliability

_IN_A_PICTURE = 25
_MOST_DRAWN = 500
_CHOSEN_BY = {
    "name": "you named the participant",
    "transcript": "the transcript names the participant",
    "segmentation": "the segmentation names the participant",
    "interviewer": "the other voice is an interviewer's, which recurs with different people",
    "amount": "the participant is the one who says most",
    "only voice": "no second speaker was found",
    "all": "every voice was measured",
}
_HEADINGS = {
    "id": "Recording",
    "seconds": "Seconds",
    "speaker": "Participant",
    "chosen_by": "Chosen by",
    "participant_seconds": "Their seconds",
    "other_seconds": "Others' seconds",
    "snr_db": "Signal to noise (dB)",
    "clipped": "Clipped",
    "language": "Language",
}


def report_measures(run: Run, extraction: Extraction, reliability: pd.DataFrame) -> None:
    """The run's features/ must have been written."""
    quality = write_quality(run, extraction)
    troubled = quality[quality["problem"] != ""]
    sources = sorted(path.stem for path in run.folder.glob("features/*.csv"))
    report = Report("Recordings and their measures")
    headline, details = _summary(quality, troubled, sources)
    report.verdict(headline, *details, tone="bad" if len(troubled) else "good")
    if len(troubled):
        _add_problems(report, troubled)
    _add_speakers(report, extraction.recordings, quality)
    _add_quality(report, quality)
    if len(reliability):
        add_reliability(report, reliability)
    files = ["quality.csv", *(f"features/{name}.csv" for name in sources)]
    report.section("Files").links({name: name for name in files})

    notes = [{"note": note, "about": about} for note, about in extraction.problems.notes.items()]
    run.metrics |= {"recordings": len(quality), "with_a_problem": len(troubled)}
    run.metrics |= {"sources": sources, "notes": notes}
    run.write_report(report)
    for line in (headline, *details):
        run.say(line)


def _summary(
    quality: pd.DataFrame, troubled: pd.DataFrame, sources: list[str]
) -> tuple[str, list[str]]:
    total = counted(len(quality), "recording")
    headline = f"No problem was found in {total}."
    if len(troubled):
        verb = "needs" if len(troubled) == 1 else "need"
        headline = f"{len(troubled):,} of {total} {verb} a look: {joined(troubled['id'])}."
    ways = quality["chosen_by"].map(_CHOSEN_BY).astype(object)
    ways[quality["speaker"] == ""] = "no participant was found, so no voice was measured"
    details = [f"In {counted(n, 'recording')}, {way}." for way, n in ways.value_counts().items()]
    measured = f"The measures are in features/: {joined(sources, len(sources))}."
    return headline, [*details, measured if sources else "Nothing was measured."]


def _add_problems(report: Report, troubled: pd.DataFrame) -> None:
    which = troubled.groupby("problem", sort=False)["id"].agg(lambda ids: joined(ids, 30))
    table = pd.DataFrame({"Recordings": which.to_numpy(), "Problem": which.index})
    report.section("What needs a look").table(
        table, "Problems", "quality.csv has the same for each recording, in its last column."
    )


def _add_speakers(report: Report, recordings: list[Recording], quality: pd.DataFrame) -> None:
    timelines = []
    for each, problem in zip(recordings, quality["problem"], strict=True):
        # Where the participant is known, the segments say which speaker they are.
        turns = [turn for turn in each.segments or each.voices if turn.span]
        spans: dict[str, list[tuple[float, float]]] = {}
        for turn in turns:
            assert turn.span is not None
            spans.setdefault(turn.speaker, []).append((turn.span[0] / 1000, turn.span[1] / 1000))
        own = spans.pop(PARTICIPANT, [] if spans or not each.speaker else [(0, each.seconds)])
        if np.isfinite(each.seconds):
            timelines.append(
                (not problem, Timeline(each.id, each.seconds, own, spans, each.speaker))
            )
    if not timelines:
        return
    drawn = [line for _, line in sorted(timelines, key=lambda each: each[0])][:_MOST_DRAWN]
    intro = "Listen to a few recordings beside their lines, to check that the right person is blue."
    if len(drawn) < len(timelines):
        intro += f" The first {_MOST_DRAWN} are drawn, and speakers/ has the rest."
    report.section("Who spoke when", intro).figure(
        [
            plot_timelines(drawn[at : at + _IN_A_PICTURE])
            for at in range(0, len(drawn), _IN_A_PICTURE)
        ],
        "Each recording's speakers",
        "The participant is blue, and the others grey. Where the participant is unclear, the "
        "voices are coloured in their order of speaking. Recordings with a problem come first.",
    )


def _add_quality(report: Report, quality: pd.DataFrame) -> None:
    section = report.section("Quality")
    if quality["snr_db"].count() > 1:
        section.figure(
            plot_quality(quality["id"].tolist(), quality["snr_db"].to_numpy(float), NOISY_DB),
            "Signal to noise",
            "A recording far below the others, or a drop from one point on, suggests a bad "
            f"microphone or a noisy room. Under {NOISY_DB} dB, noise distorts the voice measures.",
        )
    known = quality[list(_HEADINGS)].replace("", np.nan).dropna(axis="columns", how="all")
    section.table(
        known.rename(columns=_HEADINGS),
        "Each recording",
        "The participant's seconds leave out speech that is known to overlap another's.",
        formats=dict.fromkeys(_HEADINGS.values(), ",.0f") | {"Clipped": ".1%"},
        folded=len(quality) > _IN_A_PICTURE,
    )
