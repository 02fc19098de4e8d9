import json
import re

import pandas as pd
import pytest

from pipeline._cli import main

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("toy") / "run"
    assert main(["toy", "--epochs", "25", "--out", str(out), "--quiet"]) == 0
    return out


def test_den_finds_the_sine_its_two_noise_levels_and_the_end_of_its_data(run):
    floor = json.loads((run / "metrics.json").read_text())["sine"]["true_function_mse"]
    results = pd.read_csv(run / "results.csv", index_col="method")
    den = results.loc["den"]
    assert floor == pytest.approx((3**2 + 1**2) / 2, rel=0.1)
    assert den["mse"] <= 1.05 * floor
    assert [den["noise_left"], den["noise_right"]] == pytest.approx([3, 1], rel=0.25)
    assert den["disagreement_outside"] > 5 * den["disagreement_inside"]
    assert list(results.index) == ["den", "deep_ensemble", "mc_dropout", "bootstrap"]
    assert (results["r2"] > 0.85).all()


def test_both_products_are_drawn_unified_and_split(run):
    scores = pd.DataFrame(json.loads((run / "metrics.json").read_text())["product"])
    unified, split = (scores[scores["method"] == name] for name in ("deep_ensemble", "deep_split"))
    assert unified["power"].to_list() == split["power"].to_list() == [3, 4]
    assert (unified["within_3_sigma_x1"] == unified["within_3_sigma_x2"]).all()
    assert (split["within_3_sigma_x1"] != split["within_3_sigma_x2"]).any()
    page = (run / "report.html").read_text()
    assert "x³: unified beside split" in page
    assert "x⁴: unified beside split" in page


def test_the_page_sets_each_measured_error_beside_the_published_one(run):
    results = pd.read_csv(run / "results.csv", index_col="method")
    lines = (
        re.findall(r">([^<>]+)</td>", line)
        for line in (run / "report.html").read_text().splitlines()
    )
    shown = [cells[1:3] for cells in lines if len(cells) == 8]
    published = ["5.348", "5.185", "5.489", "5.242"]  # the paper's Table 3
    assert shown == [[f"{mse:.3f}", p] for mse, p in zip(results["mse"], published, strict=True)]
