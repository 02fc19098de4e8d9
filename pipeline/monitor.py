"""An earlier run's model, following a log: corrected by late labels, with alarms."""

from pipeline._cli import launch
from pipeline._monitor.arguments import Arguments
from pipeline._run import Run

__all__ = ["Arguments", "execute"]


def execute(arguments: Arguments, run: Run) -> None:
    from pipeline._monitor.follow import follow_log

    follow_log(arguments, run)


if __name__ == "__main__":
    launch("monitor")
