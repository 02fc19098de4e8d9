"""How the saved model was trained, and how fast it answers."""

import pandas as pd

from configs.errors import InputError
from evaluation.latency import describe_timing, latency_frame, measure_latency, processor_name
from evaluation.outcome import Outcome
from evaluation.plots.curves import plot_learning
from models.registry import find_methods
from pipeline._report import Report, counted
from pipeline._run import Run

_MOST_TIMED_SOURCES = 20  # beyond it, the conversion is slow
_TIMING_SECONDS = 0.2


def add_training(report: Report, outcome: Outcome) -> None:
    model = outcome.model
    intro = (
        f"The saved model has {counted(model.n_members, 'network')}, fitted to "
        f"{outcome.task.count(len(outcome.train))} with the {model.preset} preset. config.yaml has "
        "every setting."
    )
    section = report.section("Training", intro)
    if weights := model.stack_weights_:
        section.table(
            pd.DataFrame({"Learner": list(weights), "Weight": list(weights.values())}),
            "What the answer is made of",
            "Linear models stand beside the networks. Their errors on held-out training "
            f"{outcome.task.noun}s decide how much each counts.",
            formats={"Weight": ".0%"},
        )
    if len(model.history_):
        score = "NLL" if model.settings_.training.beta is None else "Mean squared error"
        score = "Cross-entropy" if outcome.has_classes else score
        section.figure(
            plot_learning(model.history_, find_methods()[outcome.task.method].score or score),
            "Learning curves",
            "Each network has a line of each colour, and a number is in standard units. "
            "The score on held-out "
            "rows should fall and level off, and it decides which epoch's weights are kept. A "
            "jump is a further round of training, begun while the score was still improving.",
        )


def add_latency(run: Run, report: Report, outcome: Outcome) -> None:
    from models.export import LiteModel, convert

    section = report.section("Speed")
    if len(outcome.model.sources_) > _MOST_TIMED_SOURCES:
        section.text("With this many sources it was not timed here. deepsplit export times it.")
        return
    try:
        lite = LiteModel(convert(outcome.model))
    except InputError as error:  # no reason to lose the run
        section.text(f"Not timed. {error}")
        return
    name = "The whole ensemble, in LiteRT"
    timed = measure_latency({name: lite.caller()}, _TIMING_SECONDS)
    run.metrics["latency"] = vars(timed[name]) | {"processor": processor_name()}
    section.table(
        latency_frame(timed),
        "Time for one forecast",
        f"From raw features to interval and novelty, in the {lite.size / 1000:,.0f} kB file that "
        f"deepsplit export would write. {describe_timing(timed)}",
    )
