"""One run of a command: its folder, configuration, progress and parallel tasks."""

from pipeline._run.run import Run, open_run

__all__ = ["Run", "open_run"]
