"""What only a real browser shows: the Back button, and a finger on a chart."""

import re

import pytest
from playwright.sync_api import expect

import browsing
import synthetic
from depthcal.ingest.importers import importing
from depthcal.store import Store

pytestmark = pytest.mark.skipif(not browsing.CHROMIUM, reason="needs Chromium on the PATH")
PATIENCE = 60_000
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A tab on a touch screen, and the dashboard's address."""
    store = Store(tmp_path_factory.mktemp("site") / "store.duckdb")
    importing.save(store, synthetic.predictions(*synthetic.layered()))
    with browsing.serving(store.path) as (address, _), browsing.chromium() as browser:
        page = browser.new_page(has_touch=True, is_mobile=True, viewport={"width": 1100, "height": 700})
        page.set_default_timeout(PATIENCE)
        yield page, address


def test_back_returns_to_the_layer_and_the_question(site):
    page, address = site
    page.goto(f"{address}/flips")
    page.get_by_role("slider").first.press("ArrowLeft")
    page.wait_for_url(re.compile("layer=2"))
    browsing.settle(page)
    menu = page.get_by_role("combobox", name="Question")
    menu.click()
    page.get_by_role("option").nth(2).click()
    page.wait_for_url(re.compile("question="))
    browsing.settle(page)
    left = page.url
    page.get_by_text("Explore").first.click()
    page.get_by_role("menuitem", name="Short answers").click()
    expect(page.get_by_text("No run has short answers")).to_be_visible()
    page.go_back()
    expect(menu).to_have_value(re.compile(r"^3\. "))
    browsing.settle(page)
    assert page.url == left


def test_a_swipe_on_a_chart_scrolls_the_page_and_a_tap_opens_a_point(site):
    page, address = site
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(f"{address}/reliability")
    page.wait_for_function("document.querySelector('.js-plotly-plot')?.layout?.xaxis.fixedrange")
    browsing.settle(page)
    point = page.locator(".js-plotly-plot").first.locator(".scatterlayer .point").nth(3)
    point.evaluate("point => point.scrollIntoView({block: 'center'})")
    before, screen = point.bounding_box(), page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 5]):
        finger = {"x": before["x"], "y": before["y"] - 20 * step}
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
    page.wait_for_timeout(200)  # a finger that rests before it lifts does not fling the page
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert point.bounding_box()["y"] < before["y"] - 50 and "bin=" not in page.url
    point.tap(force=True)
    expect(page.get_by_role("dialog").locator(".dc-card .option.gold").first).to_be_visible()
