"""Holds a finished `deepsplit mnist` run against its targets; exits non-zero on a miss.

    deepsplit mnist --data DIR && python benchmarks/mnist_targets.py runs/mnist

The run takes minutes, so it is made separately. A target whose methods it lacks is left out.
"""

import json
import sys
from pathlib import Path

import pandas as pd
import yaml


def targets(folder: Path) -> list[tuple[str, float, float]]:
    """(name, measured, least) for each."""
    results = pd.read_csv(folder / "results.csv", index_col="method")
    is_conv = yaml.safe_load((folder / "config.yaml").read_text())["trunk"] == "conv"
    seconds = json.loads((folder / "metrics.json").read_text())["seconds"]["total"]
    den = results.loc["den"]
    found = [
        ("accuracy, %", 100 * den.accuracy, 99.3 if is_conv else 98.8),
        ("points over its own branches", 100 * (den.accuracy - den.single_accuracy), 1e-4),
        ("AUROC on notMNIST", den.auroc_notmnist, 0.97),
        ("AUROC on Fashion-MNIST", den.auroc_fashion, 0.92),
    ]
    if "deep_ensemble" in results.index:
        rival = results.loc["deep_ensemble"]
        found += [
            ("points over separate networks", 100 * (den.accuracy - rival.accuracy), -0.1),
            ("times fewer multiply-adds", rival.multiply_adds / den.multiply_adds, 2),
        ]
        if "latency_int8_us" in results:
            found += [
                ("times faster in float32", rival.latency_us / den.latency_us, 2),
                ("times faster in int8", rival.latency_int8_us / den.latency_int8_us, 2),
            ]
    if len(results) == 4:
        found.append(("minutes to spare out of 20", 20 - seconds / 60, 0))
    return found


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    missed = False
    for name, measured, least in targets(Path(sys.argv[1])):
        met = round(measured, 6) >= least
        missed |= not met
        print(f"{'ok  ' if met else 'MISS'} {name}: {measured:.4f} (at least {least:g})")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
