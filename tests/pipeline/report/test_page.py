import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from configs.plot_style import canvas, label
from evaluation.plots.curves import draw_densities
from pipeline._report import Report, joined, number, span

HOSTILE = '<script>alert("x")</script> $\\frac{a$ & \x1b 名'


def plot_texts(page):
    """Parsing also shows that each plot is well-formed, as a browser demands."""
    plots = [base64.b64decode(code) for code in re.findall(r'base64,([^"]+)"', page)]
    return [text for plot in plots for text in ElementTree.fromstring(plot).itertext()]


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_users_text_stays_text_everywhere():
    report = Report(HOSTILE, HOSTILE)
    report.verdict(HOSTILE, HOSTILE)
    report.stat(HOSTILE, HOSTILE, HOSTILE)
    report.notice(HOSTILE)
    with canvas(2) as (figure, (left, right)):
        draw_densities(left, {"_hidden": np.arange(9), "$1 or $2": np.ones(3)})
        left.set_title(HOSTILE)
        right.barh([r"$\bad$"], [5000], log=True)
    section = report.section(HOSTILE, HOSTILE).heading(HOSTILE).text(HOSTILE).items([HOSTILE])
    section.table(pd.DataFrame({HOSTILE: [HOSTILE]}), HOSTILE, HOSTILE)
    section.figure(figure, HOSTILE, HOSTILE).images([(b"", HOSTILE)], HOSTILE, HOSTILE)
    section.links({HOSTILE: 'javascript:"#/report.html'})
    report.finding(HOSTILE)
    page = report.render("toy", [HOSTILE])
    assert "<script" not in page and "\x1b" not in page
    assert page.count("&lt;script&gt;") == page.count("名") == 27
    assert 'href="./javascript%3A%22%23/report.html"' in page
    texts = [text.strip() for text in plot_texts(page)]
    assert {HOSTILE.replace("\x1b", " "), "_hidden", "$1 or $2", r"$\bad$"} <= set(texts)
    assert not any("mathdefault" in text for text in texts)


def test_the_page_opens_with_the_verdict_and_fetches_nothing():
    report = Report("Title")
    report.section("One")
    report.section("Three").table(pd.DataFrame({"n": range(1205), "x": np.nan}), "Long", "Read.")
    report.section("Two", after="One")
    report.verdict("It works.")
    page = report.render("toy")
    places = [page.index(text) for text in ("It works.", "<h2>One", "<h2>Two", "<h2>Three")]
    assert places == sorted(places)
    assert "1,005 more rows" in page and "nan" not in page
    assert not re.search(r"https?:|@import|url\(", page)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (2.5312, "2.53"),
        (9.996, "10.0"),
        (-0.000213, "−0.000213"),
        (123456.7, "123,457"),
        (0, "0"),
        (3e-9, "3.00e−09"),
        (np.nan, "–"),
    ],
)
def test_numbers(value, text):
    assert number(value) == text


def test_an_intervals_ends_share_their_decimals_and_stay_apart():
    assert span(-0.00512, 0.124) == "−0.005 to 0.124"
    assert span(0.897, 0.902, ".0%") == "89.7% to 90.2%"
    assert number(-0.0001, ".2f") == "0.00"


def test_long_lists_and_names_are_cut_but_stay_distinct():
    assert [joined("a"), joined("abc"), joined("abcde", 3)] == [
        "a",
        "a, b and c",
        "a, b and 3 more",
    ]
    assert len(label("x" * 99 + "1")) == 30
    assert label("x" * 99 + "1") != label("x" * 99 + "2")
