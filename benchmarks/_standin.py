"""What the speech benchmarks share: writing the stand-in corpus, and judging a figure."""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    data = os.environ.get("DEEPSPLIT_DATA")
    parser.add_argument(
        "--standin",
        type=Path,
        required=not data,
        default=data and Path(data).parent / "standin.py",
        help="the script that writes the stand-in corpus; by default beside DEEPSPLIT_DATA",
    )
    return parser


def write_standin(script: Path, out: Path, *flags: object) -> Path:
    command = [sys.executable, str(script), str(out), *map(str, flags)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return out


def read_metrics(run: Path) -> dict[str, Any]:
    return json.loads((run / "metrics.json").read_text(encoding="utf-8"))


@dataclass
class Verdicts:
    misses: int = 0

    def judge(self, finding: str, met: bool) -> None:
        print(f"{'ok  ' if met else 'MISS'} {finding}", flush=True)
        self.misses += not met
