"""The cards, in a real browser."""

import shutil

import pytest

from pipeline._report import Card, Report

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
        for row, name in enumerate([*map(str, range(2000)), *MARKUP])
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

    for row, name in enumerate(MARKUP, 2000):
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
    assert page.locator(".cards details").count() == 2005
