"""The nine UCI regression benchmarks, on their standard splits."""

from pipeline._cli import launch
from pipeline._run import Run
from pipeline._uci.arguments import Arguments

__all__ = ["Arguments", "execute"]


def execute(arguments: Arguments, run: Run) -> None:
    from pipeline._uci.benchmark import benchmark

    benchmark(arguments, run)


if __name__ == "__main__":
    launch("uci")
