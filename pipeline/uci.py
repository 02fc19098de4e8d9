"""The nine UCI regression benchmarks, on their standard splits."""

from pipeline._cli import launch
from pipeline._papers.uci.arguments import Arguments
from pipeline._run import Run

__all__ = ["Arguments", "execute"]


def execute(arguments: Arguments, run: Run) -> None:
    from pipeline._papers.uci.benchmark import benchmark

    benchmark(arguments, run)


if __name__ == "__main__":
    launch("uci")
