"""Home and the HTML report tell one short story, of any run."""

import re
import subprocess
import sys
from html import unescape
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from streamlit.proto.BackMsg_pb2 import BackMsg
from websockets.sync.client import connect

import browsing
import depthcal
import synthetic
from depthcal.api import first_picture, story
from depthcal.calibration.lenses import LENSES
from depthcal.calibration.methods import METHODS
from depthcal.ingest.importers import importing
from depthcal.records import languages
from depthcal.store import Store
from depthcal.store.snapshot import Snapshot
from rendering import render

MARKUP = "</select><img src=x onerror=alert(1)> **東京**"
MANY = languages.in_order(
    [*languages.PAPER_LANGUAGES, *["da", "fi", "he", "hu", "km", "ms", "nl", "no", "pl", "ru", "sv"]]
)
# Starts depthcal, and prints which libraries are loaded when a picture is sent.
WATCHED = """
import sys
from streamlit.runtime.scriptrunner_utils.script_run_context import ScriptRunContext
from depthcal.cli import main

enqueue = ScriptRunContext.enqueue
def watched(context, message):
    if "<figure" in message.delta.new_element.html.body:
        print("loaded:", *sorted({"pandas", "scipy"} & set(sys.modules)), flush=True)
    enqueue(context, message)
ScriptRunContext.enqueue = watched
main()
"""


@pytest.fixture(autouse=True)
def writable(monkeypatch):
    monkeypatch.setenv("DEPTHCAL_READ_ONLY", "0")


def imported(logits, gold, codes, text=None):
    found = synthetic.predictions(logits, gold, codes)
    if text:
        found.texts = {"question": [f"{code} {n} {text}" for code in codes for n in range(gold.shape[1])]}
        found.texts["options"] = [[text] * 4] * gold.size
    return depthcal.open_run(importing.save(Store(), found).run)


def steps_in(html):
    return re.findall(r'(?s)<section class="dc-step">.*?</section>', html)


def sentences(html):
    return [unescape(found) for found in re.findall(r'class="dc-sentence">(.*?)</p>', html)]


def assert_within_limits(page):
    unfolded = re.sub(r"(?s)</summary>.*?</details>", "", page.html)
    labels = [page.app.title[0].value, *(link["label"] for link in page.links)]
    text = unescape(" ".join([re.sub("<[^>]+>", " ", unfolded), *labels]))
    assert 150 < len(text.split()) <= 450
    banned = "|".join([*LENSES, *METHODS, "ECE", "noise floor", "informed", "nan", "None", "Unnamed"])
    assert not re.findall(rf"(?i)\b(?:{banned})\b", text)
    assert len(steps_in(page.html)) == len(sentences(page.html)) == 5
    assert all(re.fullmatch(r"[^.]+\.", sentence) for sentence in sentences(page.html))
    for step in steps_in(page.html):
        assert step.count("<figure") <= 1 and step.count("dc-row") + unquote(step).count("<polyline") <= 10


@pytest.mark.parametrize(
    ("kind", "link", "pictures"),
    [
        ("choice", {}, 4),
        ("choice", {"lens": "raw", "readout": "vocabulary", "languages": "sw"}, 4),
        ("short", {"confidence": "p-true"}, 4),
        ("stated", {}, 3),
        ("stated layers", {}, 4),
    ],
)
def test_every_kind_of_run_has_a_story_before_any_method_is_fitted(own_ids, kind, link, pictures):
    page = render("home", run=own_ids[kind], **link)
    assert_within_limits(page)
    assert page.html.count("<figure") == pictures
    kept = {name: value for name, value in link.items() if name != "lens"} | {"run": own_ids[kind]}
    assert all(kept.items() <= found["query_params"].items() for found in page.links)


def test_26_languages_and_a_long_question_stay_within_the_limits(monkeypatch):
    logits, gold, codes = synthetic.layered(n=60, codes=MANY)
    logits[:8, :, -1] /= 3
    run = imported(logits, gold, codes, "very long " * 300)
    with monkeypatch.context() as patch:
        patch.setattr(
            "depthcal.analysis.crossfit.applicable",
            lambda data: ["final", "base-rate", "temperature-per-language", "stack"],
        )
        story.store(run)
    page = render("home")
    assert_within_limits(page)
    assert page.html.count("<figure") == 5 and steps_in(page.html)[1].count("dc-row") == 10


def test_one_question_without_a_language_has_a_story():
    depthcal.from_predictions(pd.DataFrame({"confidence": [0.9], "correct": [0]}))
    page = render("home")
    assert_within_limits(page)
    assert sentences(page.html)[0] == "The model is 90% sure of a wrong answer."


def test_home_shows_the_run_s_numbers_and_the_report_opens_with_the_same_steps(cli, tmp_path):
    logits, gold, codes = synthetic.layered(n=150)
    run = imported(logits, gold, codes, "Why?")
    page = render("home")
    assert "have not been compared" in sentences(page.html)[3]
    page.widget("button", "Compare them now").click()
    told = sentences(page.again().html)

    last = np.exp(logits[:, :, -1]) / np.exp(logits[:, :, -1]).sum(axis=-1, keepdims=True)
    sure, right = last.max(axis=-1) > 0.8, last.argmax(axis=-1) == gold
    said, was = ([values[at][sure[at]].mean() for at in (0, 1)] for values in (last.max(axis=-1), right))
    worst = np.argmax(np.subtract(said, was))
    assert told[1] == (
        "On its surest answers, the model is overconfident in English and German: in "
        f"{languages.name(codes[worst])} it says {said[worst]:.0%} and is right {was[worst]:.0%} of the time."
    )
    assert "layer 3 is better calibrated" in told[2]
    [layers] = {tuple(link["query_params"].items()) for link in page.links if "layers" in link["label"]}
    assert dict(layers) == {"run": run.id, "lens": "normed", "layer": "3"}
    rows = pd.DataFrame(cli.json("compare")).query("language == 'all'").set_index("method")
    assert f"by {1 - rows[rows['recommended']]['loss'].iloc[0] / rows['loss']['final']:.0%} (95%" in told[3]

    cli("export", "--format", "html", "--out", tmp_path / "r.html", "--text")
    reported = steps_in((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert [reported[0], *reported[-4:]] == steps_in(page.html)


def test_a_better_layer_in_the_low_resource_languages_alone_is_told_as_that():
    logits, gold, codes = synthetic.layered(n=300, codes=("en", "sw"))
    logits[0, :, -1] = logits[0, :, 2]  # in English the last layer is calibrated, and the others too unsure
    logits[0, :, :-1] /= 20
    imported(logits, gold, codes)
    page = render("home")
    assert "layer 3 is better calibrated than the last in low-resource languages" in sentences(page.html)[2]
    [link] = [link["query_params"] for link in page.links if "layers" in link["label"]]
    assert link["languages"] == "sw" and "in Swahili</figcaption>" in page.html


def test_the_demo_s_first_run_says_why_it_is_first_and_leads_to_those_without_the_effect(monkeypatch):
    logits, gold, codes = synthetic.layered(n=150)
    with_effect, without = imported(logits, gold, codes), imported(logits[:, :, :3], gold, codes)
    monkeypatch.setattr("depthcal.store.demo.run_ids", lambda: [with_effect.id, without.id])
    page = render("home", run=with_effect.id)
    assert "picked because it tells the story best" in page.html
    [other] = [button for button in page.app.button if button.key]
    other.click()
    assert page.again().address["run"] == without.id and "picked because" not in page.html
    assert [button.key for button in page.app.button if button.key] == [f"story-{with_effect.id}"]


def test_the_first_picture_travels_in_a_bundle_without_its_text_and_ends_with_a_change(run, cli, tmp_path):
    def kept(store):
        return first_picture.get(Snapshot(store, run.id))

    run("--languages", "en", "--limit", 3)
    assert kept(Store()) is None
    story.findings(depthcal.open_run())
    text = kept(Store()).item.question.text
    assert text not in str(Store().query("SELECT payload FROM results").to_pylist())
    cli("export", "--format", "bundle", "--out", tmp_path / "bundle")
    cli("import", tmp_path / "bundle", "--store", tmp_path / "other.duckdb")
    assert kept(Store(tmp_path / "other.duckdb")).item.question.text == text
    run("--languages", "en", "--limit", 5)
    assert kept(Store()) is None


def test_a_cold_start_sends_the_first_picture_before_pandas_and_scipy_are_loaded(store_path):
    story.findings(imported(*synthetic.layered(n=40)))
    request = BackMsg()
    request.rerun_script.page_name = ""
    command = (sys.executable, "-c", WATCHED)
    with (
        browsing.serving(store_path, command=command, stdout=subprocess.PIPE, text=True) as (address, server),
        connect(f"{address.replace('http', 'ws')}/_stcore/stream") as socket,
    ):
        socket.send(request.SerializeToString())
        printed = (line.split()[1:] for line in server.stdout if line.startswith("loaded:"))
        assert [next(printed), next(printed)] == [[], ["pandas", "scipy"]]


@pytest.mark.skipif(not browsing.CHROMIUM, reason="needs Chromium on the PATH")
def test_a_reader_of_the_report_picks_a_question_and_plays_it_offline(cli, tmp_path):
    run = imported(*synthetic.layered(n=40), MARKUP)
    cli("export", "--format", "html", "--out", tmp_path / "r.html", "--text", "--languages", "de")
    assert not re.search(r">en \d", (tmp_path / "r.html").read_text(encoding="utf-8"))
    with browsing.chromium() as browser:
        page = browser.new_page(offline=True, reduced_motion="reduce")
        page.goto((tmp_path / "r.html").as_uri())
        expect(page.locator("option")).to_have_count(story.MOST_EXAMPLES)
        page.get_by_label("Pick another question").select_option(index=5)
        player = page.locator(".dc-player:visible")
        number, text = player.locator(".dc-asked").inner_text().split(" ", 2)[1:]
        assert text == MARKUP
        rows = (
            run.view(lens="centred").predictions().query(f"language == 'de' and item == 'q{int(number):05}'")
        )
        shown = [[f"{share:.0%}" for share in layer] for layer in rows["option_probs"]]
        player.get_by_label("Layer", exact=True).fill("1")
        expect(player.locator("output")).to_have_text(shown[1])
        player.get_by_role("button").click()
        expect(player.locator(".dc-now")).to_have_text("Layer 4")
        expect(player.locator("output")).to_have_text(shown[3])
