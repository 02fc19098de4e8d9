"""How repeatable each measure is, where people repeat a task."""

import pandas as pd

from pipeline._report import Report, counted, number, with_interval

_GOOD, _POOR = 0.75, 0.5  # after Koo and Li (2016)


def add_reliability(report: Report, table: pd.DataFrame) -> None:
    """`table` has the columns of reliability.csv."""
    table = table.dropna(subset="icc").sort_values("icc", ascending=False, kind="stable")
    if not len(table):
        return
    icc = table["icc"]
    finding = (
        f"Of {counted(len(table), 'measure')} that people repeated, repeatability is good for "
        f"{(icc >= _GOOD).sum():,} and poor for {(icc < _POOR).sum():,}. The median ICC "
        f"is {number(icc.median(), '.2f')}."
    )
    report.finding(finding)
    estimates = table[["icc", "low", "high"]].to_numpy().tolist()
    report.section("Repeatability", finding, after="Calibration").table(
        pd.DataFrame(
            {
                "Measure": table["measure"],
                "Source": table["source"],
                "ICC (95% interval)": [with_interval(each, ".2f") for each in estimates],
                "Least detectable change": table["mdc"],
            }
        ),
        "Each measure, the most repeatable first",
        "The intraclass correlation, ICC(1,1), is the share of a measure's variance that lies "
        f"between people. From {_GOOD} it is good, and under {_POOR} poor; a true change between "
        "the repeats lowers it too. One person's change must pass the least detectable change, in "
        "the measure's own units, to be beyond chance at 95%. reliability.csv has this table.",
        folded=len(table) > 30,
    )
