import csv

import numpy as np
import pandas as pd

from pipeline._run.formats import write_csv


def test_no_cell_or_heading_is_a_formula(tmp_path):
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "  =1", "=a\nb"]
    plain = ["-5", "007", 'a "b", c', "é"]
    write_csv(tmp_path / "a.csv", pd.DataFrame({"=id": risky + plain, "mean": -1.5}))
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8") as file:
        heading, *rows = csv.reader(file)
    assert heading == ["'=id", "mean"]
    assert rows == [[text, "-1.5"] for text in [f"'{text}" for text in risky] + plain]


def test_values_survive_and_unknowns_are_empty(tmp_path):
    frame = pd.DataFrame(
        {"id": [1, 2], "mean": [1 / 3, np.nan], "suspect": ["lab", None], "defer": [True, False]}
    )
    write_csv(tmp_path / "a.csv", frame)
    assert (tmp_path / "a.csv").read_text().splitlines() == [
        "id,mean,suspect,defer",
        "1,0.3333333333333333,lab,True",
        "2,,,False",
    ]
