"""The page in real Chromium, opened as a file with the network off."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from support.results import AWKWARD_NAMES

CHROMIUM = shutil.which("chromium")
NO_NETWORK = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
MODULES = ["nesya", *AWKWARD_NAMES]

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=NO_NETWORK)
        yield browser.new_page(offline=True)
        browser.close()


@pytest.fixture
def page(tab, site, tmp_path):
    """index.html alone in a folder. No test may cause an error, an alert or a request."""
    url = shutil.copyfile(site / "index.html", tmp_path / "index.html").as_uri()
    events = []
    listeners = dict.fromkeys(
        ("console", "pageerror", "dialog"), lambda event: events.append(event)
    )
    listeners["request"] = lambda request: events.append(request.url)
    for name, listener in listeners.items():
        tab.on(name, listener)
    tab.set_viewport_size({"width": 1280, "height": 800})
    tab.goto(url)
    yield tab
    for name, listener in listeners.items():
        tab.remove_listener(name, listener)
    assert [event for event in events if not str(event).startswith(("data:", "blob:"))] == [url]


def listed(page, task="mnist-set1-c4"):
    return page.locator(f"tbody[data-task='{task}'] td button:visible").all_inner_texts()


def test_the_overall_ranking_comes_first_and_names_stay_text(page):
    assert page.locator("h2").first.inner_text() == "Overall ranking formula-complexity"
    assert page.locator("table").first.locator("td.name").all_inner_texts() == MODULES
    assert page.locator(".verdict:visible").inner_text().startswith("nesya is significantly better")
    assert listed(page) == MODULES


def test_a_heading_sorts_numbers_as_numbers(page):
    heading = page.get_by_role("button", name="Logic ms/epoch")
    heading.click()
    assert listed(page) == MODULES  # 4 ms to 4,096 ms
    heading.click()
    assert listed(page) == MODULES[::-1]


def test_rows_are_filtered_by_text_and_by_task(page):
    page.locator("input:visible").fill("<SCRIPT>, a_b c4")
    assert (listed(page), listed(page, "mnist-set1-c2")) == (["<script>", "a_b&c"], ["<script>"])
    page.locator("select:visible").select_option("mnist-set1-c2")
    assert (listed(page), page.locator("output:visible").inner_text()) == ([], "1 of 12 rows")


def test_a_row_opens_its_provenance_without_local_paths(page, published):
    page.locator(".results td button").first.click()
    text = page.locator("dialog[open]").inner_text()
    for fact in ("ann/results.csv", "bob/results.csv", "Laptop", "Server", "t1", "d5", "<script>"):
        assert fact in text
    assert str(published) not in text


def test_another_suite_shows_its_failed_run(page):
    page.get_by_role("link", name="a <b> & $c$").click()
    assert "1 failed, counted as 0" in page.locator(".overall:visible").inner_text()
    page.locator(".results td button:visible").last.click()
    assert "<b>out of memory</b>" in page.locator("dialog[open]").inner_text()


def test_shortcuts_the_papers_figures_and_conditions_are_marked(page):
    flagged = page.locator(".glance tr:has(abbr)")
    assert flagged.get_attribute("data-task") == "mnist-set1-c2"
    assert flagged.locator("td").first.inner_text().split() == ["95.0", "★", "(98.7)"]
    text = page.locator("section:visible").inner_text()
    for note in ("Paper: image", "never ranked", "Compare only times with the same letter"):
        assert note in text


def test_the_download_is_the_sheet(page, site):
    with page.expect_download() as download:
        page.get_by_role("button", name="leaderboard.csv").click()
    assert download.value.path().read_bytes() == (site / "leaderboard.csv").read_bytes()


def test_the_plots_load_and_a_phone_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("[...document.images].filter(i => i.naturalWidth > 0).length") == 5
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    accuracy = page.locator(".bar").first.bounding_box()
    assert accuracy["x"] + accuracy["width"] < 360
