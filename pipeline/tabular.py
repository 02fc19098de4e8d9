"""Any table to forecasts, a model and a report."""

from pipeline._cli import launch
from pipeline._run import Run
from pipeline._table.arguments import Arguments

__all__ = ["Arguments", "execute"]


def execute(arguments: Arguments, run: Run) -> None:
    from pipeline._table.study import study_table

    study_table(arguments, run)


if __name__ == "__main__":
    launch("tabular")
