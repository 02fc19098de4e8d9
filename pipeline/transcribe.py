"""Recordings to CHAT transcripts."""

from pipeline._cli import launch
from pipeline._run import Run
from pipeline._speech.arguments import TranscribeOptions as Arguments

__all__ = ["Arguments", "execute"]


def execute(arguments: Arguments, run: Run) -> None:
    from pipeline._speech.transcribing import transcribe_corpus

    transcribe_corpus(run, arguments)


if __name__ == "__main__":
    launch("transcribe")
