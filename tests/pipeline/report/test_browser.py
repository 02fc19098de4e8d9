"""The page, in a real browser."""

import re
import shutil

import numpy as np
import pytest

from pipeline._report import Card, Report

pytestmark = pytest.mark.slow
MARKUP = [
    "<img src=x onerror=\"document.title='run'\">",
    "</script><!--",
    "a&amp;b",
    "(.*",
    "Zoë 7",
]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    cards = [
        Card(
            name, f"owner of {row // 2}", f"estimate {row}", parts=[(name, "+1", -50)], notes=[name]
        )
        for row, name in enumerate([*map(str, range(300)), *MARKUP])
    ]
    report, path = Report("Cards"), tmp_path_factory.mktemp("cards") / "report.html"
    report.section("Each row").cards(cards)
    path.write_text(report.render("tabular"), encoding="utf-8")
    return path.as_uri()


def test_search_finds_any_id_as_plain_text(browser, address):
    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.goto(address)

    def find(text):
        page.fill(".search input", text)
        return page.locator(".cards summary strong").all_text_contents()

    for row, name in enumerate(MARKUP, 300):
        assert find(f" {name.upper()} ") == [name]
        assert f"estimate {row}" in page.inner_text(".cards details[open]")
    assert find("19")[:2] == ["19", "38"]  # the very ID, then those that hold it
    assert find("owner of 7")[:2] == ["14", "15"]
    assert find("nobody") == [] and page.inner_text("output") == "No ID matches."
    assert len(find("")) == 6
    assert page.title() == "Cards" and not page.locator("img").count()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_without_script_every_card_can_be_read(browser, address):
    page = browser.new_context(java_script_enabled=False).new_page()
    page.goto(address)
    assert page.locator(".search").is_hidden()
    assert page.locator(".cards summary").last.is_visible()
    assert page.locator(".cards details").count() == 305


@pytest.fixture(scope="module")
def study(outcome_of, report_on):
    marker, noise = np.random.default_rng(0).normal(size=(2, 90))
    run = report_on(outcome_of(marker, 26 + 3 * marker + noise), drawn=True, cutoff=24)
    return run, (run.folder / "report.html").as_uri()


def test_the_verdict_and_one_picture_open_the_page_and_the_rest_is_folded(browser, study):
    page = browser.new_page(viewport={"width": 1366, "height": 700})
    page.goto(study[1])
    box = page.locator(".first").bounding_box()
    assert box["y"] + box["height"] < 700
    assert page.locator("img:visible").count() == 1 and not page.locator("table:visible").count()
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    edges = page.evaluate("[...document.images].map(each => each.getBoundingClientRect().right)")
    assert len(edges) > 5 and max(edges) <= 360


def test_a_card_prints_alone_on_one_page(browser, study):
    page = browser.new_page()
    page.goto(study[1])

    def pages():
        return len(re.findall(rb"/Type /Page\b", page.pdf()))

    assert pages() > 3
    page.fill(".search input", "flagged")
    found = page.locator(".cards summary strong").all_text_contents()
    assert list(map(int, found)) == list(study[0].lines.query("flagged")["id"])
    page.evaluate("window.print = () => {}; null")
    page.locator(".cards summary").nth(2).click()
    page.click("button:visible")
    page.emulate_media(media="print")
    assert page.locator("summary:visible strong").all_text_contents() == [found[2]]
    assert pages() == 1
