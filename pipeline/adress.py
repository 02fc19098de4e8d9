"""A speech corpus to estimates of MMSE, another score or a diagnosis."""

import tempfile
from pathlib import Path

from pipeline._cli import launch
from pipeline._run import Run
from pipeline._speech.arguments import AdressOptions as Arguments

__all__ = ["Arguments", "execute"]


def execute(arguments: Arguments, run: Run) -> None:
    from features.speech.corpora.synthetic import write_synthetic_corpus
    from pipeline._speech.reader import CorpusReader
    from pipeline._study.flow import run_study

    with tempfile.TemporaryDirectory(prefix="deepsplit-synthetic-") as demo:
        if arguments.demo:
            with run.stage("synthesis", "Making a synthetic corpus"):
                write_synthetic_corpus(Path(demo), seed=arguments.seed)
        run_study(run, arguments, CorpusReader(run, arguments, arguments.data or Path(demo)))


if __name__ == "__main__":
    launch("adress")
