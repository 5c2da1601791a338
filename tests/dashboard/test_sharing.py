"""What other people get from a shared dashboard. Every server here is reached on loopback."""

import re
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zxingcpp
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import browsing
import depthcal
from depthcal.records import shipped
from depthcal.records.errors import DepthcalError
from depthcal.store import Store, bundles
from depthcal.store.snapshot import Snapshot
from rendering import render

needs_chromium = pytest.mark.skipif(not browsing.CHROMIUM, reason="needs Chromium on the PATH")
# Runs a module with a demo of one small run, since the real one takes seconds to load.
WITH_SMALL_DEMO = (
    "import runpy, sys, pathlib; from depthcal.records import shipped; "
    "shipped.DEMO = pathlib.Path(sys.argv.pop(1)); "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__')"
)


def add_run(store, name, questions=4):
    rows = [
        {"id": at, "question": f"{name} question {at}", "answer": "AB"[at % 2], "p_A": 0.7, "p_B": 0.3}
        for at in range(questions)
    ]
    return depthcal.from_predictions(pd.DataFrame(rows), name=name, store=store).id


@dataclass
class Teacher:
    """A store with a run to share, a private one, and a demo run under a private name."""

    store: Path
    demo: str
    homework: str
    secret: str

    def python(self, module):
        return sys.executable, "-c", WITH_SMALL_DEMO, str(shipped.DEMO), module


@pytest.fixture
def teacher(store_path, tmp_path, monkeypatch):
    store, demo = Store(store_path), add_run(store_path, "shipped")
    (folder := tmp_path / "demo").mkdir()
    bundles.write(Snapshot(store, demo), folder / "1.depthcal")
    store.rename(demo, "secret name")
    monkeypatch.setattr(shipped, "DEMO", folder)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8")
    for name in ("DEPTHCAL_SHARE", "DEPTHCAL_READ_ONLY"):
        monkeypatch.setenv(name, "")
    return Teacher(store_path, demo, add_run(store_path, "homework", 3), add_run(store_path, "secret", 5))


@contextmanager
def serving(teacher, *flags):
    """The server's loopback address, and what it printed."""
    printed = teacher.store.with_name("printed.txt")
    with (
        printed.open("wb") as out,
        browsing.serving(teacher.store, *flags, command=teacher.python("depthcal"), stdout=out) as (
            address,
            _,
        ),
    ):
        yield address, printed.read_text(encoding="utf-8")


def fetch(url, method="GET", **headers):
    try:
        return urllib.request.urlopen(urllib.request.Request(url, headers=headers, method=method))
    except urllib.error.HTTPError as refusal:
        return refusal


def opens_websocket(address, **headers):
    try:
        with connect(f"ws{address[4:]}/_stcore/stream", additional_headers=headers, proxy=None):
            return True
    except InvalidStatus:
        return False


def scanned(printed):
    """What a phone reads from the QR code in a terminal with light text on a dark ground."""
    lines = [line for line in printed.splitlines() if line.startswith("█")]
    light = [[cell in half for cell in line] for line in lines for half in ("█▀", "█▄")]
    return zxingcpp.read_barcode(np.kron(light, np.full((4, 4), 255)).astype(np.uint8)).text


def offered(page):
    return sorted(label.split()[0] for label in page.widget("selectbox", "Run").options)


def runs_in_the_browser(address, link):
    with browsing.chromium() as browser:
        page = browser.new_page()
        page.goto(f"{address}/{link}")
        browsing.settle(page)
        page.get_by_role("combobox", name=re.compile("Run$")).click()
        expect(page.get_by_role("option").first).to_be_visible()
        return [label.split()[0] for label in page.get_by_role("option").all_inner_texts()], page.content()


@needs_chromium
def test_a_class_sees_the_shipped_demo_alone_and_needs_no_key(teacher):
    with serving(teacher, "--host", "0.0.0.0") as (address, printed):
        runs, html = runs_in_the_browser(address, f"overview?run={teacher.secret}")
    assert runs == ["shipped"] and "secret" not in html and str(teacher.store.parent) not in html
    assert "key=" not in printed and scanned(printed) == re.search(r"http://\S+", printed)[0]


@needs_chromium
def test_streamlit_run_on_every_interface_shows_the_demo_alone(teacher):
    port = browsing.free_port()
    flags = ["--server.address=", f"--server.port={port}", "--server.headless=true"]
    with browsing.started([*teacher.python("streamlit"), "run", shipped.APP, *flags], port) as (address, _):
        assert runs_in_the_browser(address, "overview")[0] == ["shipped"]


@pytest.mark.parametrize("flags", [("--host", "0.0.0.0", "--writable"), ("--share", "all")])
def test_nothing_is_served_without_the_key(teacher, flags):
    with serving(teacher, *flags) as (address, printed):
        key = re.search(r"/\?key=(\w{32}) ", printed)[1]
        for path in ("", "overview", "media/a.csv", "_stcore/host-config", "?key=", "?key=%C3%A9", "?key=0"):
            refusal = fetch(f"{address}/{path}")
            assert refusal.status == 403 and b"needs a key" in refusal.read()
        assert b"needs a key" in fetch(f"{address}/_stcore/upload_file/a/b", "PUT").read()
        cookie = fetch(f"{address}/?key={key}").headers["Set-Cookie"].partition(";")[0]
        assert fetch(f"{address}/overview", Cookie=cookie, Host="tunnel.example").status == 200
        assert opens_websocket(address, Cookie=cookie)
        assert not opens_websocket(address) and not opens_websocket(address, Cookie=cookie[:-1])


@needs_chromium
def test_the_key_opens_deep_links_reloads_uploads_and_downloads(teacher, tmp_path):
    (tmp_path / "visitor.csv").write_text("confidence,correct\n0.9,0\n0.6,1\n")
    flags = ("--host", "0.0.0.0", "--writable", "--share", teacher.homework[:6])
    with serving(teacher, *flags) as (address, printed), browsing.chromium() as browser:
        page = browser.new_page()
        page.goto(f"{address}/runs?do=import&{scanned(printed).partition('?')[2]}")
        page.locator("input[type=file]").set_input_files(tmp_path / "visitor.csv")
        page.get_by_role("button", name="Import", exact=True).click()
        run = re.search(r"Run (\w+)", page.locator(".dc-note.verdict").inner_text())[1]
        page.goto(f"{address}/overview?run={run}")
        browsing.settle(page)
        with page.expect_download() as download:
            page.get_by_role("button", name="CSV").first.click()
        assert "accuracy" in download.value.path().read_text(encoding="utf-8")
        assert page.url == f"{address}/overview?run={run}"
        assert fetch(download.value.url).status == 403
    visitors = Path(re.search(r"kept in (.+)\.\n", printed)[1])
    assert Store(visitors).find().run == run and len(Store(teacher.store).runs()) == 3


def test_loopback_needs_no_key_and_refuses_other_names(teacher):
    with serving(teacher) as (address, printed):
        assert printed == f"depthcal is at {address} (Ctrl-C stops it)\n" and opens_websocket(address)
        named = ("localhost:1", "[::1]:1", "127.0.0.1", "rebound.example", "127.0.0.1.example")
        assert [fetch(address, Host=host).status for host in named] == [200, 200, 200, 403, 403]
        assert b"--share all" in fetch(address, Host="rebound.example").read()


@pytest.mark.skipif(sys.platform != "linux", reason="stands in for xdg-open")
def test_the_browser_that_is_opened_gets_the_key(teacher, tmp_path, monkeypatch):
    opened, opener = tmp_path / "opened", tmp_path / "xdg-open"
    opener.write_text(f'#!/bin/sh\necho "$1" > {opened}.new; mv {opened}.new {opened}\n')
    opener.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with serving(teacher, "--browser", "--host", "0.0.0.0", "--share", "all") as (address, _):
        for _ in range(600):
            if opened.exists():
                break
            time.sleep(0.05)
        assert opened.read_text().startswith(f"{address}/?key=") and fetch(opened.read_text()).status == 200


def test_each_way_to_share_offers_its_runs_and_no_others(teacher, monkeypatch):
    expected = {
        "demo": ["shipped"],
        teacher.homework: ["homework", "shipped"],
        teacher.demo: ["secret"],  # the teacher's own copy of the demo run, since they asked for it
        "all": ["homework", "secret", "secret"],
    }
    for share, runs in expected.items():
        monkeypatch.setenv("DEPTHCAL_SHARE", share)
        assert offered(render("overview")) == runs
    monkeypatch.setenv("DEPTHCAL_SHARE", teacher.homework)
    page = render("compare", run=teacher.secret, against=teacher.secret)
    assert "secret" not in page.html and teacher.secret not in page.address.values()


def test_the_demo_is_shared_even_if_the_store_lacks_it(teacher, monkeypatch):
    Store(teacher.store).delete(teacher.demo)
    monkeypatch.setenv("DEPTHCAL_SHARE", "all")
    assert offered(render("overview")) == ["homework", "secret", "shipped"]
    assert len(Store(teacher.store).runs()) == 2


def test_a_visitor_who_may_write_gets_none_of_the_teacher_s_jobs_or_runs(teacher, monkeypatch):
    (jobs := Path(f"{teacher.store}.jobs")).mkdir()
    (jobs / "1.job").write_text('{"title": "secret job", "arguments": [], "status": "done", "cause": ""}')
    assert "secret job" in render("runs", do="stored").html
    monkeypatch.setenv("DEPTHCAL_SHARE", teacher.homework)
    monkeypatch.setenv("DEPTHCAL_READ_ONLY", "0")
    page = render("runs", do="stored", manage=teacher.homework)
    assert "secret" not in page.html and page.address["manage"] == teacher.demo
    assert str(teacher.store.parent) not in render("overview").html


def test_an_error_does_not_tell_a_visitor_where_the_store_is(teacher, monkeypatch):
    def held(store):
        raise DepthcalError(f"Another program holds {store.path}.")

    monkeypatch.setenv("DEPTHCAL_SHARE", "all")
    monkeypatch.setattr(Store, "runs", held)
    html = render("overview").html
    assert "Another program holds" in html and str(teacher.store.parent.parent) not in html


@pytest.mark.parametrize("share", ["nothing", "", "all,demo"])
def test_a_bad_name_to_share_is_refused(teacher, cli, share):
    said = cli.refusal("serve", "--no-browser", "--share", share)
    assert "There is no run" in said and "--share takes run ids" in said
