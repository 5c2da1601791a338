"""Every view of every page, on every shape of run, without a browser."""

import io

import pandas as pd
import pytest

import depthcal
import serving
import synthetic
from depthcal.ingest.importers import importing
from depthcal.store import Store
from rendering import render, table_with

VIEWS = {
    "overview": ("overview", {"cell": "sw,1"}),
    "reliability": ("reliability", {"bin": "all,Final layer,9"}),
    "layers": ("layers", {"x": "entropy", "lenses": "all"}),
    "flips": ("flips", {"list": "any"}),
    "compare": ("compare", {}),
    "abstention": ("abstention", {}),
    "ask": ("ask", {}),
    "paper": ("paper", {"view": "published", "table": 7}),
} | {
    f"methods: {view}": ("methods", {"view": view})
    for view in ("results", "reliability", "layers", "hand", "transfer", "labels", "stop")
}
ONE_LAYER = dict.fromkeys(
    ["layers", "flips", "methods: layers", "methods: hand", "methods: stop"], "needs several layers"
)
NO_CHART = dict.fromkeys(["compare", "ask"], "<table")
# The run, the link's settings, and what each view that cannot draw a chart shows instead.
SHAPES = {
    "default": ("choice", {}, {}),
    "paper": (
        "choice",
        {"lens": "raw", "readout": "vocabulary", "rule": "paper", "folds": 1},
        {"methods: hand": "Compute these layers"},
    ),
    "filtered": (
        "choice",
        {"languages": "sw", "layer": 1, "answer": "keep"},
        {"methods: transfer": "two or more languages"},
    ),
    "short": (
        "short",
        {"confidence": "p-true"},
        {"flips": "nothing flips", "compare": "<table", "methods: stop": "written by the whole model"},
    ),
    "imported": ("imported options", {}, {}),
    "one layer": ("stated", {}, ONE_LAYER | NO_CHART),
    "lone layers": ("stated layers", {}, NO_CHART | {"flips": "dc-card"}),
}


def assert_every_view_draws(run, settings, instead):
    for view, (name, own) in VIEWS.items():
        page = render(name, run=run, **settings, **own)
        assert "dc-note error" not in page.html, (view, page.html[-300:])
        if view in instead:
            assert instead[view] in " ".join([page.html, *(button.label for button in page.app.button)]), view
        else:
            assert page.charts, view


@pytest.mark.parametrize("shape", SHAPES)
def test_every_view_draws_or_says_what_is_missing(own_ids, shape):
    kind, settings, instead = SHAPES[shape]
    assert_every_view_draws(own_ids[kind], settings, instead)


@pytest.mark.parametrize("way", ["text", "orders", "served", "thinking"])
def test_every_view_and_export_takes_the_other_ways_to_ask(way, model, cli, tmp_path, plain_reports):
    def reply(_, count):
        return serving.said("B", {"A": -1 - count % 3, "B": -0.5 - count % 2, "C": -3, "D": -4})

    asked, instead = {"languages": "en,sw", "limit": 14}, {"compare": "Pick a second run"}
    if way == "served":
        with serving.mock(reply) as (address, _):
            run = depthcal.measure("m", endpoint=address, **asked)
        instead |= ONE_LAYER | {"ask": "dc-card"}
    else:
        ways = {"text": {"scoring": "text"}, "orders": {"orders": 2}, "thinking": {"think": 4}}
        run = depthcal.measure(model, **asked, **ways[way])
        instead |= {"methods: stop": "written by the whole model"} if way == "thinking" else {}
    assert_every_view_draws(run.id, {}, instead)
    for kind in ("csv", "html", "latex", "calibrator", "bundle"):
        cli("export", "--format", kind, "--out", tmp_path / kind)
    assert pd.read_csv(tmp_path / "csv")["item"].nunique() == 14
    assert depthcal.load_calibrator(tmp_path / "calibrator").method == run.calibrator().method
    assert len(cli.json("claims", "--preset", "paper")) == 7


def test_pictures_open_on_the_centred_lens_and_verdicts_on_the_run_s_own(run, cli):
    def first_layer(**link):
        page = render("layers", layer=1, **link)
        return page.html, table_with(page.html, "Layer", "ECE")[0]["ECE"]

    def printed(lens):
        return format(cli.json("metrics", "--layer", 1, "--lens", lens)[0]["ece"], ".1%")[:-1]

    run("--languages", "en", "--limit", 14)
    for link, lens in (({}, "centred"), ({"lens": "normed"}, "normed")):
        html, ece = first_layer(**link)
        assert f"shown through the {lens} lens" in html and ece == printed(lens)
    assert "Held out, through the normed lens" in render("methods").html
    run("--languages", "en", "--limit", 14, "--lens", "raw")
    assert first_layer()[1] == printed("raw")


def test_a_lens_that_the_run_cannot_give_says_how_to_get_it(ids):
    assert "depthcal run" in render("overview", run=ids["imported options"], lens="tuned").html


def test_the_short_answers_tables_follow_the_filters(ids):
    page = render("answers", run=ids["short"], languages="sw", subjects="a", answers="languages")
    sizes = {row["Language"]: row["n"] for row in table_with(page.html, "p-true", "n")}
    assert sizes == {"Swahili": "7", "All languages": "7"}
    page = render("answers", run=ids["short"], languages="sw", subjects="a", answers="list")
    listed = pd.read_csv(io.BytesIO(page.downloads["answers.csv"]()))
    assert len(listed) == 7 and set(listed["language"]) == {"sw"} and set(listed["subject"]) == {"a"}


def test_a_list_of_questions_and_its_download_hold_every_one():
    importing.save(Store(), synthetic.predictions(*synthetic.layered(n=450)))
    page = render("overview", cell="de,4", **{"from": 401})
    assert len(table_with(page.html, "Question")) == 50
    assert pd.read_csv(io.BytesIO(page.downloads["questions.csv"]()))["item"].nunique() == 450


def test_a_downloaded_csv_starts_with_the_mark_that_excel_needs(ids):
    downloads = render("overview", run=ids["choice"]).downloads
    assert all(
        downloads[name]().startswith(b"\xef\xbb\xbf") for name in ("overview.csv", f"{ids['choice']}.csv")
    )


def test_two_uploads_of_one_name_are_two_files(monkeypatch):
    from depthcal.dashboard import uploads

    class Upload(io.BytesIO):
        name, size = "mine.csv", 1

    monkeypatch.setenv("DEPTHCAL_READ_ONLY", "0")
    kept = [uploads.keep([Upload(content)])[0] for content in (b"1", b"2")]
    assert [path.read_bytes() for path in kept] == [b"1", b"2"]


def test_an_empty_store_says_what_to_do():
    assert "depthcal demo" in render("overview").html


def test_read_only_is_enforced_in_the_page_itself(monkeypatch):
    monkeypatch.setenv("DEPTHCAL_READ_ONLY", "1")
    assert "read-only" in render("runs", do="import").html


@pytest.fixture(autouse=True)
def writable(monkeypatch):
    monkeypatch.setenv("DEPTHCAL_READ_ONLY", "0")
