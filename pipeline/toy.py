"""Both papers' toy problems, as figures."""

from typing import Literal

from pipeline._cli import launch
from pipeline._options import Parallel, Training
from pipeline._report import Report
from pipeline._run import Run


class Arguments(Training, Parallel):
    """Draw both papers' toy problems, whose true function and noise are known."""

    problem: Literal["product", "sine", "all"] = "all"
    """The deep split paper's products of powers, the divergent paper's 10 sin(x), or both."""


def execute(arguments: Arguments, run: Run) -> None:
    from pipeline._papers.toy import product, sine

    report = Report(
        "Toy problems", f"{arguments.preset.capitalize()} preset, {arguments.members} members"
    )
    options = run.estimator_options("usual")
    findings = []
    for name, toy in (("product", product), ("sine", sine)):
        if arguments.problem in (name, "all"):
            with run.stage(name):
                findings.append(toy.study(run, report, options))
            run.say(findings[-1])
    report.verdict(*findings)
    report.notice("All data on this page is drawn from the formulas given.")
    run.write_report(report)


if __name__ == "__main__":
    launch("toy")
