"""The lessons' file, opened from a disk in one Chromium."""

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

import browsing
import depthcal
from depthcal.api.exports.lessons import scored
from depthcal.display.lessons import SCRIPT
from depthcal.records.settings import Bins
from teaching import QUESTION, content_of, own_run

pytestmark = pytest.mark.skipif(not browsing.CHROMIUM, reason="needs Chromium on the PATH")
BLOCK_STORAGE = "Object.defineProperty(window, 'localStorage', {get() { throw new DOMException('Blocked') }})"
# Presses Next to the end, with sliders at their top. Returns each step's text and HTML, and whether it fits.
WALK = """() => {
    const next = document.querySelector('.pager .primary'), steps = [];
    while (next.textContent !== 'Start over') {
        next.click();
        for (const slider of document.querySelectorAll('.slider input')) {
            slider.value = slider.max;
            slider.dispatchEvent(new Event('input'));
        }
        const course = document.querySelector('.course');
        steps.push([course.innerText, course.innerHTML, document.documentElement.scrollWidth <= innerWidth]);
    }
    return steps;
}"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lessons")
    return depthcal.export_lessons(folder / "class.html", own_run(folder / "store.duckdb"), text=True)


@pytest.fixture(scope="module")
def browser():
    with browsing.chromium() as opened:
        yield opened


@pytest.fixture
def page(browser, file):
    """A phone that is offline. The file must request nothing, and raise no error."""
    phone = {"viewport": {"width": 390, "height": 700}, "has_touch": True, "reduced_motion": "reduce"}
    with browser.new_context(offline=True, **phone) as context:
        page, requests, errors = context.new_page(), set(), []
        page.on("request", lambda request: requests.add(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))  # such as a request that was blocked
        page.goto(file.as_uri())
        yield page
    assert (requests, errors) == ({file.as_uri()}, [])


@pytest.fixture(scope="module")
def javascript(browser):
    """Evaluates an expression among the lessons' functions, with `given` for its data."""
    blank = browser.new_page()
    return lambda code, given=None: blank.evaluate(f"given => {{ {SCRIPT}\n return {code} }}", given)


def answers_to_score():
    rng = np.random.default_rng(0)
    confidence, edges = rng.random(1000), rng.integers(0, 51, 200) / 50  # with ties, 0 and 1
    yield confidence, rng.random(1000) < confidence**2
    yield edges, rng.random(200) < edges
    yield np.array([1.0, 1.0, 0.25]), np.array([True, True, True])
    yield np.array([0.0]), np.array([False])


@pytest.mark.parametrize("n_bins", [1, 5, 10, 50])
def test_its_metrics_are_python_s(javascript, n_bins):
    for confidence, correct in answers_to_score():
        answers = [
            {"confidence": float(c), "correct": bool(r)} for c, r in zip(confidence, correct, strict=True)
        ]
        found, expected = (
            javascript(f"score(given, {n_bins})", answers),
            scored((confidence, correct), Bins(n_bins)),
        )
        assert found.pop("bins") == [pytest.approx(each, abs=1e-6) for each in expected.pop("bins")]
        assert found == pytest.approx(expected, abs=1e-6)
        if correct.any() != correct.all():
            assert found["auroc"] == pytest.approx(roc_auc_score(correct, confidence))


def test_the_simulations_do_what_the_lessons_say(javascript):
    assert javascript("softmax([2, 7, 4, 1], 2.5)") == pytest.approx(softmax(np.array([2, 7, 4, 1]) / 2.5))
    temperatures = [step / 4 for step in range(2, 21)]
    cooled = javascript("given.map((each) => score(overconfidentAnswers(each)))", temperatures)
    assert temperatures[np.argmin([each["ece"] for each in cooled])] == 2.5
    assert len({each["accuracy"] for each in cooled}) == 1
    few, many = javascript(
        "[100, 10000].map((n) => range(20).map((seed) => score(honestAnswers(n, seed)).ece))"
    )
    assert (np.mean(few), np.mean(many)) == pytest.approx((0.1, 0.01), rel=0.15)
    sharp, blurred = javascript("[0, 1].map((share) => score(blurredAnswers(share)))")
    assert (blurred["ece"], blurred["auroc"]) == pytest.approx((0, 0.5), abs=1e-9)
    assert sharp["auroc"] > 0.75 and sharp["brier"] < blurred["brier"]


def test_the_game_is_played_by_keyboard_and_by_touch_and_survives_reloads(page, file):
    golds = content_of(file.read_text(encoding="utf-8"))["game"]["golds"]
    page.locator(".options button").first.focus()
    for key in ("Enter", "Tab", "Tab", "Enter", "Tab", "Enter", "Tab", "Enter"):  # the first option, at 40%
        page.keyboard.press(key)
    expect(page.locator(".options button").first).to_have_attribute("aria-pressed", "true")
    clicks = [".options button", ".levels button:nth-child(2)", ".turn .primary"] * 8
    page.evaluate("(clicks) => clicks.forEach((each) => document.querySelector(each).click())", clicks)
    page.get_by_label("Play in").select_option("ar")
    page.reload()
    expect(page.get_by_text("Question 10 of 10")).to_be_visible()
    expect(page.locator(".question")).to_have_css("direction", "rtl")
    page.locator(".options button").nth(golds[9]).tap()
    page.get_by_role("button", name="80%").tap()
    page.get_by_role("button", name="Next", exact=True).tap()
    page.reload()
    right = golds[:9].count(0) + 1
    expect(page.get_by_text(f"You said 44% on average, and were right {right}0% of the time")).to_be_visible()

    steps = page.evaluate(WALK)
    assert sum("Check yourself" in text for text, _, _ in steps) == 6 and all(fits for _, _, fits in steps)
    assert not [text for text, html, _ in steps if "NaN" in html or "undefined" in html]
    assert "Right\t75.0%\t50.0%\nECE\t5.0%\t20.0%" in steps[-2][0]
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Start over").tap()
    page.reload()
    expect(page.get_by_text("Question 1 of 10")).to_be_visible()


def test_the_lessons_work_where_storage_is_blocked(page):
    page.add_init_script(BLOCK_STORAGE)
    page.reload()
    page.locator(".options button").first.tap()
    page.get_by_role("button", name="80%").tap()
    page.get_by_role("button", name="Next question").tap()
    expect(page.get_by_text("Question 2 of 10")).to_be_visible()
    expect(page.get_by_text("a reload starts over")).to_be_visible()


def test_a_user_s_text_stays_text_and_a_finger_on_the_picture_scrolls(page):
    page.get_by_role("button", name="Lesson 5").tap()
    expect(page.locator(".question")).to_contain_text(QUESTION)
    expect(page.locator(".say")).to_contain_text("<b>Mine</b>")
    assert page.title() != "run" and page.locator("img").count() == 0

    picture, touch = page.locator("svg").bounding_box(), page.context.new_cdp_session(page)
    for kind, rise in (("touchStart", 0), ("touchMove", 40), ("touchMove", 80)):
        finger = {"x": 200, "y": picture["y"] + 100 - rise}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function("() => scrollY > 0")


def test_the_layers_play_and_their_slider_takes_keys(page):
    page.get_by_role("button", name="Lesson 5").tap()
    page.get_by_role("button", name="Next", exact=True).tap()
    expect(page.locator(".shares li").last).to_contain_text("90%")
    page.get_by_role("button", name="Play").tap()
    expect(page.locator(".shares li.green")).to_contain_text("70%")
    page.get_by_role("slider").press("ArrowLeft")
    expect(page.locator(".shares li").last).to_contain_text("90%")
