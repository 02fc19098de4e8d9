"""The table reader and the sources file on awkward input: is their time linear in its size?

Each input is read at one size and at ten times that. It may be refused, but only by our own error.
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from configs.errors import InputError
from features.tables.reader import read_table
from features.tables.sources_file import read_sources

SIZE = 10_000
MOST_GROWTH = 20  # quadratic time would give 100
SHORTEST_SECONDS = 0.02  # below this, a time is mostly noise

TABLES: dict[str, Callable[[int], str]] = {
    "plain numbers": lambda n: "a,b\n" + "1.5,2\n" * n,
    "decimal commas and units": lambda n: "a;b\n" + "1.234,5 kg;(2,5)\n" * n,
    "distinct words": lambda n: "a,b\n" + "".join(f"w{i}é,1\n" for i in range(n)),
    "distinct dates": lambda n: (
        "a,b\n" + "".join(f"13 May {1000 + i % 9000},1\n" for i in range(n))
    ),
    "many columns": lambda n: ",".join(f"c{i}" for i in range(n // 20)) + "\n" + "1," * (n // 20),
    "empty lines": lambda n: "a,b\n1,2\n" + "\n" * n,
    "notes and totals": lambda n: "a,b\n1,2\n" + "# note\nTotal,3\n" * n,
    "repeated headers": lambda n: "a,b\n1,2\n" * n,
    "an unclosed quote": lambda n: 'a,b\n1,"x\n' + "y\n" * n,
    "nothing but quotes": lambda n: "a,b\n" + '"' * n,
    "a long number": lambda n: "a;b\n1;" + "1." * (n // 2),
    "a long blank": lambda n: "a,b\n1,2\nx" + " " * n + "y\n",
    "a long name": lambda n: "1" * n + "x,b\n1,2\n",
    "stacked accents": lambda n: "a,b\n1,e" + "\u0301\u0316" * (n // 2),
}
SOURCES: dict[str, Callable[[int], str]] = {
    "many listed columns": lambda n: "a:\n" + "- b\n" * (n // 5),
    "brackets": lambda n: "a: " + "[" * n,
    "aliases": lambda n: (
        "a: &x [" + "b," * (n // 20) + "]\n" + "".join(f"s{i}: *x\n" for i in range(n // 20))
    ),
}


def read_every_column(path: Path) -> None:
    table = read_table(path)
    for name in table.names:
        with suppress(InputError):
            table[name].values()


def seconds(read: Callable[[Path], object], path: Path, text: str) -> float:
    path.write_text(text, encoding="utf-8")
    started = time.process_time()
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        read(path)
    return time.process_time() - started


def main() -> int:
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for read, inputs in ((read_every_column, TABLES), (read_sources, SOURCES)):
            for name, make in inputs.items():
                path = Path(folder, "input.csv")
                small, large = (seconds(read, path, make(size)) for size in (SIZE, 10 * SIZE))
                growth = large / max(small, SHORTEST_SECONDS)
                worst = max(worst, growth)
                print(f"{name:<26}{small:7.3f} s {large:7.3f} s {growth:5.1f}x", flush=True)
    met = worst <= MOST_GROWTH
    print(
        f"At worst {worst:.1f}x the CPU time (at most {MOST_GROWTH}): {'met' if met else 'MISSED'}"
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
