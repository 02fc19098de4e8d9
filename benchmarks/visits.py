"""Follow-up with a person's earlier scores, on PAQUID and on Parkinson's telemonitoring.

Each is five folds by person, through `deepsplit tabular`. Errors are worked out here from
predictions.csv, and carrying the last score forward from the table itself.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from _standin import Verdicts, read_metrics

from pipeline._cli import main as deepsplit


def study(folder: Path, table: pd.DataFrame, roles: list[str], *flags: str) -> pd.DataFrame:
    """The scored rows with their forecasts, and `last`, the true score at the visit before."""
    person, visit, target = roles
    table.to_csv(folder / "visits.csv", index=False)
    line = ["--data", str(folder / "visits.csv"), "--out", str(folder / "run"), "--folds", "5"]
    line += ["--group", person, "--visit", visit, "--target", target, *flags]
    if deepsplit(["tabular", *line, "--quiet", "--no-latency", "--no-explain"]):
        sys.exit(2)
    rows = pd.read_csv(folder / "run" / "predictions.csv", index_col="id").dropna(subset="target")
    last = table.groupby([person, visit])[target].mean().dropna().groupby(person).shift()
    return rows.join(table.join(last.rename("last"), on=[person, visit])["last"])


def rmse(rows: pd.DataFrame, estimate: str = "mean") -> float:
    return float(np.sqrt(np.mean((rows[estimate] - rows["target"]) ** 2)))


def paquid(data: Path, folder: Path, verdicts: Verdicts) -> None:
    table, roles = pd.read_csv(data / "paquid" / "visits.csv"), ["ID", "years", "MMSE"]
    firsts = []
    for flags in ([], ["--history"]):
        rows = study(folder, table, roles, *flags)
        later, held = rows.dropna(subset="last"), read_metrics(folder / "run")["visits"]
        firsts.append(rmse(rows[rows["last"].isna()]))
        verdicts.judge(
            f"PAQUID {flags}: intervals for a change hold {held['coverage90']:.1%} (87 to 95%); "
            f"later visits' RMSE {rmse(later):.3f}",
            0.87 <= held["coverage90"] <= 0.95,
        )
    verdicts.judge(
        f"later visits: RMSE {rmse(later):.3f} (at most 2.45), carrying forward "
        f"{rmse(later, 'last'):.3f}",
        rmse(later) <= 2.45,
    )
    coverage = later["target"].between(later["lower"], later["upper"]).mean()
    verdicts.judge(f"later visits: coverage {coverage:.1%} (87 to 93%)", 0.87 <= coverage <= 0.93)
    verdicts.judge(
        f"first visits: RMSE {firsts[1]:.3f}, and {firsts[0]:.3f} without history (5% allowed)",
        firsts[1] <= 1.05 * firsts[0],
    )


def telemonitoring(data: Path, folder: Path, verdicts: Verdicts) -> None:
    table = pd.read_csv(data / "telemonitoring" / "visits.csv").drop(columns="motor_UPDRS")
    table["test_time"] = np.floor(table["test_time"])
    rows = study(folder, table, ["subject#", "test_time", "total_UPDRS"], "--history")
    later = rows.dropna(subset="last")
    coverage = later["target"].between(later["lower"], later["upper"]).mean()
    verdicts.judge(
        f"telemonitoring, later visits: RMSE {rmse(later):.3f} with coverage {coverage:.1%}, and "
        f"{rmse(later, 'last'):.3f} carrying forward (at most 10% more); first visits "
        f"{rmse(rows[rows['last'].isna()]):.1f}",
        rmse(later) <= 1.1 * rmse(later, "last"),
    )


def main() -> int:
    checks = {"paquid": paquid, "telemonitoring": telemonitoring}
    parser = argparse.ArgumentParser(description=__doc__)
    data = os.environ.get("DEEPSPLIT_DATA")
    parser.add_argument("--data", type=Path, default=data, required=not data)
    parser.add_argument("--only", choices=list(checks))
    arguments, verdicts = parser.parse_args(), Verdicts()
    for name in [arguments.only] if arguments.only else checks:
        with tempfile.TemporaryDirectory() as folder:
            checks[name](arguments.data, Path(folder), verdicts)
    return int(verdicts.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
