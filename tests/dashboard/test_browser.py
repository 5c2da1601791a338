"""The dashboard, driven in Chromium as a user would."""

import json
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

import browsing
from depthcal.ingest.measuring import runner
from depthcal.ingest.measuring.request import Request
from depthcal.records import shipped
from depthcal.store import Store, demo

pytestmark = pytest.mark.skipif(not browsing.CHROMIUM, reason="needs Chromium on the PATH")
PATIENCE = 60_000
expect.set_options(timeout=PATIENCE)
MARKUP = "<img src=x> **bold** $x$ [a](b) :red[c]"
PATHS = sorted(path.stem for path in (shipped.ROOT / "pages").glob("*.py") if path.stem != "home")
# The pairs of labels in any chart that cover each other, and whatever sticks out of the screen.
CLUTTER = """() => {
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
    const labels = [...document.querySelectorAll('.infolayer text, [class$=tick] text')]
        .filter(e => e.textContent && !/rotate\\([1-9]/.test(e.outerHTML))
        .map(e => [e.textContent, e.getBoundingClientRect()]);
    const covered = labels.flatMap(([text, box], at) =>
        labels.slice(0, at).filter(([, other]) => overlap(box, other)).map(([other]) => [text, other]));
    const outside = [...document.querySelectorAll('table.dc td, .infolayer text')]
        .filter(e => e.getBoundingClientRect().right > innerWidth).map(e => e.textContent);
    return [...covered, ...outside];
}"""


@pytest.fixture(scope="module")
def store(tmp_path_factory, model):
    opened = Store(tmp_path_factory.mktemp("site") / "store.duckdb")
    runner.run(
        Request(
            model=str(model),
            benchmark="atlas-open",
            languages="en,ar",
            limit=8,
            max_new_tokens=3,
            think="3,0",
        ),
        opened,
    )
    demo.load(opened)
    return opened


@pytest.fixture(scope="module")
def real(store):
    return max((info for info in store.runs() if info.benchmark == "atlas"), key=lambda info: info.layers).run


@pytest.fixture(scope="module")
def address(store):
    with browsing.serving(store.path) as (found, _):
        yield found


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    with browsing.chromium_with_profile(tmp_path_factory.mktemp("profile")) as opened:
        opened.set_default_timeout(PATIENCE)
        yield opened


@pytest.fixture
def visit(context, address):
    """Open a link in a new tab, which is a new session. No request may leave the machine."""
    requests = []

    def open_page(path, base=address, width=1280, on_frame=lambda frame: None):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("request", lambda request: requests.append(request.url))
        page.on("websocket", lambda socket: socket.on("framesent", lambda frame: on_frame(frame)))
        page.goto(f"{base}/{path}")
        browsing.settle(page)
        return page

    yield open_page
    for page in context.pages[1:]:  # the blank first tab keeps the browser open
        page.close()
    assert not [url for url in requests if not re.match(r"(blob:)?http://127\.0\.0\.1:|data:", url)]


def pick(page, label, text):
    box = page.get_by_role("combobox", name=re.compile(re.escape(label)))
    box.evaluate("box => box.scrollIntoView({block: 'center'})")  # scrolling later would close the menu
    box.click()
    box.fill(text)
    page.get_by_role("option").filter(has_text=text).first.click()


def press(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("radio", name=name)).first.click()


@pytest.mark.parametrize("path", ["", *PATHS])
def test_each_page_opens_by_a_cold_deep_link_and_fits_a_phone(visit, real, path):
    page = visit(f"{path}?run={real}", width=390)
    assert page.url.split("/")[3].startswith(path) and page.locator("h1").inner_text().endswith("?")
    if path not in ("", "runs", "learn"):
        page.wait_for_function(
            "[...document.querySelectorAll('.js-plotly-plot')].at(-1)?.layout.xaxis.fixedrange"
        )
        browsing.settle(page)
    expect(page.locator(".dc-note.error")).to_have_count(0)
    assert page.evaluate(CLUTTER) == []


@pytest.mark.parametrize("path", ["flips", "ask"])
def test_the_layers_play_without_the_server_and_by_keyboard(visit, real, path):
    sent = []
    page = visit(f"{path}?run={real}", on_frame=sent.append)
    chart = page.locator(".js-plotly-plot").first
    drawn = "chart => JSON.stringify(chart.data.map(trace => trace.y))"
    sent.clear()
    before = chart.evaluate(drawn)
    chart.locator(".slider-rail-touch-rect").click(position={"x": 3, "y": 3})
    expect(chart.locator(".slider-label").first).to_have_text("Layer 1")
    page.keyboard.press("Tab")
    chart.press("ArrowRight")
    expect(chart.locator(".slider-label").first).to_have_text("Layer 2")
    assert chart.evaluate(drawn) != before
    chart.locator(".updatemenu-button").click()
    expect(chart.locator(".slider-label").first).to_have_text(re.compile("Layer [3-9]"))
    assert sent == []


def test_a_view_shows_the_cli_s_numbers_and_lives_in_the_url(visit, store, real):
    command = [
        sys.executable,
        "-m",
        "depthcal",
        "metrics",
        real,
        "--layer",
        "20",
        "--readout",
        "vocabulary",
        "--json",
        "--store",
        store.path,
    ]
    swahili = next(row for row in json.loads(subprocess.check_output(command)) if row["language"] == "sw")
    page = visit(f"overview?run={real}&languages=en,sw&layer=20")
    page.get_by_text("Expert settings").click()
    press(page, "Vocabulary")
    page.wait_for_url(re.compile("readout=vocabulary"))
    page.get_by_text("Explore").first.click()
    page.get_by_role("menuitem", name="Layers").click()
    expect(page.locator("h2").last).to_have_text("Layer 20")
    page.wait_for_url(re.compile("layers.*readout=vocabulary"))
    restored = visit(page.url.split("/", 3)[3])
    page.go_back()
    expect(page.locator("h1")).to_contain_text("trusted in each language")
    page.wait_for_url(re.compile("overview.*readout=vocabulary"))
    table = restored.locator("table.dc").last
    expect(table.locator("tbody tr")).to_have_count(2)
    cells = table.locator("tr", has_text="Swahili").locator("td").all_inner_texts()
    assert cells[3:5] == [f"{100 * swahili[name]:.1f}" for name in ("accuracy", "ece")]


@pytest.mark.parametrize(("path", "name"), [("reliability", "bin"), ("overview", "cell")])
def test_a_click_opens_the_questions_in_sight_and_they_close(visit, real, path, name):
    page = visit(f"{path}?run={real}")
    for _ in range(2):  # the same point again, after the list was closed
        chart = page.locator(".js-plotly-plot").last
        if name == "cell":  # in the corner of the first language's first layer
            chart.locator(".nsewdrag").hover(position={"x": 3, "y": 3})
        else:
            chart.locator(".scatterlayer .point").nth(3).hover(force=True)
        page.mouse.down()
        page.mouse.up()
        expect(page.get_by_role("dialog").locator(".dc-card .option.gold").first).to_be_in_viewport()
        page.wait_for_url(re.compile(r"cell=en,1\b" if name == "cell" else "bin="))
        browsing.settle(page)
        page.keyboard.press("Escape")
        page.wait_for_url(lambda url: f"{name}=" not in url)
        expect(page.get_by_role("dialog")).to_have_count(0)
        browsing.settle(page)


def test_the_learn_page_opens_a_linked_lesson_and_keeps_the_game_over_a_reload(visit):
    page = visit("learn?lesson=3", width=390)
    expect(page.locator(".course h2")).to_contain_text("Can one number cure")
    press(page, "Lesson 1")
    page.locator(".options button").first.click()
    press(page, "80%")
    press(page, "Next question")
    page.reload()
    expect(page.get_by_text("Question 2 of 10")).to_be_visible()
    assert page.evaluate(
        "(main => main.scrollWidth <= main.clientWidth)(document.querySelector('[data-testid=stMain]'))"
    )


def test_an_upload_is_previewed_and_its_text_stays_text(visit, tmp_path):
    (tmp_path / "bad.csv").write_text("confidence\n0.5\n")
    (tmp_path / "good.csv").write_text(f"id;question;confidence;ok\n1;{MARKUP};0,9;no\n2;x;0,6;yes\n")
    page = visit("runs?do=import")
    page.locator("input[type=file]").set_input_files(tmp_path / "bad.csv")
    expect(page.locator(".dc-note.error")).to_contain_text("lacks the column 'correct'")
    page = visit("runs?do=import")
    page.locator("input[type=file]").set_input_files(tmp_path / "good.csv")
    pick(page, "correct", "ok")
    page.keyboard.press("Escape")  # an open menu hides the rest of the page from a screen reader
    expect(page.get_by_text("correct=ok")).to_be_visible()
    expect(page.locator("table.dc")).to_contain_text("90.0%")
    page.get_by_role("button", name="Import", exact=True).click()
    run = re.search("Run (\\w+): 2 imported", page.locator(".dc-note.verdict").inner_text())[1]
    page = visit(f"ask?run={run}")
    expect(page.locator(".dc-card .question")).to_have_text(MARKUP)
    page = visit(f"runs?do=stored&manage={run}")
    with page.expect_download() as download:
        press(page, "Bundle")
    assert download.value.path().read_bytes().startswith(b"PK")
    press(page, "Delete")
    press(page, "Delete for good")
    expect(page.locator("table.dc")).not_to_contain_text(run)


def test_uploaded_questions_are_previewed(visit, tmp_path):
    (tmp_path / "q.csv").write_text(f"Question;A;B;Answer\n{MARKUP};None;007;007\n", encoding="utf-16")
    page = visit("runs")
    pick(page, "Benchmark", "My own file")
    page.locator("input[type=file]").set_input_files(tmp_path / "q.csv")
    expect(page.locator("table.dc td").nth(2)).to_have_text(MARKUP)
    assert page.locator("table.dc td").all_inner_texts()[3:] == ["A. None · B. 007", "B"]


def test_a_run_is_launched_cancelled_resumed_and_finished(visit, store, model):
    page = visit("runs")
    pick(page, "Model", str(model))
    browsing.settle(page)
    press(page, "Start the run")
    expect(page.get_by_text("tiny-llama on atlas: running")).to_be_visible()
    press(page, "Cancel")
    expect(page.get_by_text("tiny-llama on atlas: cancelled")).to_be_visible()
    press(page, "Resume")
    expect(page.get_by_text("tiny-llama on atlas: running")).to_be_visible()
    page.close()
    expect(visit("runs").get_by_text("tiny-llama on atlas: done")).to_be_visible()
    assert (store.find().title, store.find().counts) == ("tiny-llama on atlas", {"en": 100})


def test_a_live_question(visit, store, model):
    run = runner.run(Request(model=str(model), languages=["sw"], limit=10, chat=False), store).run
    page = visit(f"ask?run={run}&source=live")
    page.get_by_label("Question", exact=True).fill(MARKUP)
    page.get_by_text("Explore").first.click()  # what was typed, and not yet sent, outlasts another page
    page.get_by_role("menuitem", name="Thinking").click()
    expect(page.get_by_text("The model's thought")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Question", exact=True)).to_have_value(MARKUP)
    page.get_by_role("button", name="Ask", exact=True).click()
    expect(page.locator(".dc-card .question")).to_have_text(MARKUP)
    expect(page.locator(".dc-card .option")).to_have_count(4)
    expect(page.locator(".dc-card .option.gold")).to_have_count(0)  # nobody said which is right
    expect(page.get_by_text("Likeliest next tokens")).to_be_visible()
    expect(page.locator("table.dc").first).to_contain_text("Stack")
    browsing.settle(page)
    pick(page, "Think first", "64 tokens")
    page.get_by_role("button", name="Ask", exact=True).click()
    expect(page.locator(".dc-card").last).to_contain_text(re.compile(r"(Cut|Finished) after \d+ token"))


def test_read_only_has_no_way_to_change_anything(visit, store):
    with browsing.serving(store.path, "--read-only") as (address, _):
        assert "like to measure" not in visit("runs", address).locator("h1").inner_text()
        page = visit("ask?source=live", address)
        expect(page.get_by_text("This dashboard is read-only")).to_be_visible()
        expect(page.locator("textarea")).to_have_count(0)
