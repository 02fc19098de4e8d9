"""How the saved model was trained."""

from evaluation.plots.curves import plot_learning
from pipeline._report import Report, counted
from pipeline._study.data import Outcome


def add_training(report: Report, outcome: Outcome, rows: int) -> None:
    model = outcome.model
    intro = (
        f"The saved model is {counted(model.n_members, 'network')}, fitted to "
        f"{outcome.count(rows)} with the {model.preset} preset. config.yaml lists every setting."
    )
    if outcome.task.folds and outcome.task.track == "table" and outcome.task.sources == "auto":
        intro += (
            " The columns were clustered once, without targets, so that all folds share sources."
        )
    section = report.section("Training", intro)
    if len(model.history_):
        section.figure(
            plot_learning(model.history_),
            "Learning curves",
            "One line for each network. The loss on held-out rows should fall and level off, and "
            "the weights are kept from where it was lowest. If it is still falling steeply at the "
            "end, more --epochs may help.",
        )
