"""A speech corpus to estimates of MMSE, another score or a diagnosis."""

from pipeline._cli import launch
from pipeline._run import Run
from pipeline._speech.arguments import AdressOptions as Arguments

__all__ = ["Arguments", "execute"]


def execute(arguments: Arguments, run: Run) -> None:
    from pipeline._speech.study import study_corpus

    study_corpus(run, arguments)


if __name__ == "__main__":
    launch("adress")
