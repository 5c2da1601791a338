"""Every view of every page, on every shape of run, without a browser."""

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

import synthetic
from depthcal import shipped
from depthcal.datasets.predictions import Predictions
from depthcal.measure import importing, runner
from depthcal.measure.plan import Request
from depthcal.store import Store

VIEWS = [
    "home",
    "overview cell=en,1",
    "reliability bin=all,Final layer,9",
    "layers x=entropy",
    "flips",
    "flips list=any",
    "answers",
    "compare",
    "abstention",
    "ask",
    "paper table=7",
    *(
        f"methods view={view}"
        for view in ("results", "reliability", "layers", "hand", "question", "transfer", "labels")
    ),
]


def harness(path):
    import runpy
    from types import SimpleNamespace
    from unittest.mock import patch

    from depthcal.ui import show

    with patch("streamlit.page_link"):  # it needs the navigation
        show.page(SimpleNamespace(run=lambda: runpy.run_path(path)))


def render(view, **parameters):
    name, _, setting = view.partition(" ")
    app = AppTest.from_function(
        harness, args=(str(shipped.ROOT / "pages" / f"{name}.py"),), default_timeout=240
    )
    app.query_params.update(parameters | dict([setting.split("=")] if setting else []))
    app.run()
    assert not app.exception, (view, app.exception[0].message, app.exception[0].stack_trace[-2:])
    return " ".join(
        element.proto.body for element in app.get("html") if not element.proto.body.startswith("<style")
    )


@pytest.fixture(scope="module")
def runs(tmp_path_factory, model):
    store = Store(tmp_path_factory.mktemp("pages") / "store.duckdb")
    measured = {"model": str(model), "languages": ["en", "sw"], "limit": 14}
    choice = runner.run(Request(**measured), store).run
    short = runner.run(Request(**measured, benchmark="atlas-open", max_new_tokens=2, samples=1), store).run
    found = synthetic.predictions(*synthetic.layered(n=12, codes=("en",)))

    def lone(layers):
        confidence, correct = np.random.default_rng(0).random((2, 12, layers))
        items = found.items.drop(columns="gold")
        numbers = list(range(1, layers + 1))
        table = Predictions(
            model="m",
            benchmark="b",
            items=items,
            layer_numbers=numbers,
            confidence=confidence,
            correct=correct < 0.5,
        )
        return importing.save(store, table).run

    return store, {
        "vocabulary": {
            "run": choice,
            "readout": "vocabulary",
            "rule": "paper",
            "folds": "1",
            "scope": "language",
        },
        "filtered": {"run": choice, "languages": "sw", "layer": "1", "answer": "keep"},
        "short": {"run": short, "confidence": "p-true"},
        "one layer": {"run": lone(1)},
        "lone layers": {"run": lone(3)},
    }


@pytest.mark.parametrize("shape", ["vocabulary", "filtered", "short", "one layer", "lone layers"])
def test_every_view_draws_or_says_what_is_missing(runs, monkeypatch, shape):
    store, parameters = runs
    monkeypatch.setenv("DEPTHCAL_STORE", str(store.path))
    for view in VIEWS:
        assert 'class="dc-note error"' not in render(view, **parameters[shape]), view
    assert ("needs several layers" in render("layers", **parameters[shape])) == (shape == "one layer")


def test_every_lesson_ends_with_a_question(runs, monkeypatch):
    monkeypatch.setenv("DEPTHCAL_STORE", str(runs[0].path))
    for number in range(1, 7):
        assert "?" in render(f"learn lesson={number}").rsplit('class="dc-text"', 2)[1]


def test_an_empty_store_says_what_to_do():
    assert "depthcal demo" in render("overview") and "depthcal demo" in render("learn lesson=5")


def test_read_only_is_enforced_in_the_page_itself(monkeypatch):
    monkeypatch.setenv("DEPTHCAL_READ_ONLY", "1")
    assert "read-only" in render("runs do=import")
