"""Any table to forecasts, a model and a report."""

from pipeline._cli import launch
from pipeline._run import Run
from pipeline._table.options import TableOptions as Arguments

__all__ = ["Arguments", "execute"]


def execute(arguments: Arguments, run: Run) -> None:
    from pipeline._study.flow import run_study
    from pipeline._table.reader import TableReader

    with run.stage("read", f"Reading {arguments.data.name if arguments.data else 'the table'}"):
        reader = TableReader(run, arguments)
    run_study(run, arguments, reader)


if __name__ == "__main__":
    launch("tabular")
