"""“Get these numbers” gives the numbers that the page shows, from the command line and from Python."""

import io
import shlex

import numpy as np
import pandas as pd
import pytest

import depthcal
from rendering import render, table_with

FILTERED = {"languages": "sw", "subjects": "-giveaway"}
FITTED = {"rule": "paper", "folds": 1, "scope": "language"}
BINNED = {"bins": 4, "binning": "mass"}
# The page, its run and link, and for each piece of code that it offers, the download that it must equal.
PAGES = {
    "overview": ("overview", "choice", BINNED | {"layer": 2}, ["overview"]),
    "reliability": ("reliability", "choice", BINNED | {"layer": 1, "language": "sw"}, ["reliability"]),
    "layers": ("layers", "choice", BINNED | FILTERED | {"layer": 2}, ["layer"]),
    "flips": ("flips", "imported options", {}, ["flip-counts"]),
    "compare": ("compare", "imported options", {"ids": "same", "against": "stated"}, ["runs"]),
    "study": ("compare", "imported options", {"compared": "study", "study": "stated"}, ["study"]),
    "results": ("methods", "choice", FITTED | {"fit_on": "en"}, ["methods"]),
    "before and after": (
        "methods",
        "choice",
        FITTED | {"view": "reliability", "method": "isotonic"},
        ["before-after"],
    ),
    "chosen layers": ("methods", "choice", FITTED | FILTERED | {"view": "layers"}, ["stability"]),
    "by hand": (
        "methods",
        "choice",
        FITTED | {"view": "hand", "best": 1, "good": "1", "beta": 0.8},
        ["by-hand"],
    ),
    "transfer": ("methods", "choice", FITTED | {"view": "transfer", "method": "isotonic"}, ["transfer"]),
    "labels": (
        "methods",
        "choice",
        FITTED | {"view": "labels", "curves": "isotonic,temperature"},
        ["labels"],
    ),
    "stop early": ("methods", "imported options", FITTED | {"view": "stop"}, ["stop-early"]),
    "paper": ("paper", "imported options", FITTED, ["claims"]),
}


@pytest.fixture(autouse=True)
def writable(monkeypatch, tmp_path):
    monkeypatch.setenv("DEPTHCAL_READ_ONLY", "0")
    monkeypatch.chdir(tmp_path)


def offered(page):
    """Each command with its Python lines."""
    code = page.code
    return [(code[at - 1], lines) for at, lines in enumerate(code) if lines.startswith("import depthcal")]


def from_the_shell(cli, command):
    words = shlex.split(command)[1:]
    printed = cli.json(*words)
    return pd.read_csv(printed[0]) if words[0] == "export" else pd.DataFrame(printed)


def from_python(lines):
    *opening, last = lines.splitlines()
    exec("\n".join(opening), names := {})
    return eval(last, names)


def assert_same_numbers(table, shown):
    if "method" in table and "language" in table and len(table) > len(shown):
        table = table[table["language"] == "all"]
    compared = [name for name in shown.select_dtypes("number") if name in table] or ["result", "evidence"]
    kinds = (
        shown[compared]
        .dtypes.map(lambda kind: float if pd.api.types.is_numeric_dtype(kind) else str)
        .to_dict()
    )
    assert len(shown)
    pd.testing.assert_frame_equal(
        table[compared].astype(kinds).reset_index(drop=True), shown[compared].astype(kinds)
    )


@pytest.mark.parametrize("case", PAGES)
def test_the_code_gives_the_page_s_table(ids, cli, case):
    name, kind, link, downloads = PAGES[case]
    if case == "study":
        cli("compare", ids["stated"])  # the study shows the runs whose methods have been compared
    page = render(name, run=ids[kind], **{key: ids.get(value, value) for key, value in link.items()})
    for (command, python), download in zip(offered(page), downloads, strict=True):
        shown = pd.read_csv(io.BytesIO(page.downloads[f"{download}.csv"]()))
        assert_same_numbers(from_the_shell(cli, command), shown)
        assert_same_numbers(from_python(python), shown)


def test_the_code_gives_each_confidence_of_the_short_answers(ids, cli):
    page = render(
        "answers", run=ids["short"], match="prem", languages="sw", metric="brier", answers="languages"
    )
    [shown, *_] = table_with(page.html, "p-true", "n")
    command, python = offered(page)[0]
    for table in (from_the_shell(cli, command), from_python(python)):
        swahili = table[table["language"] == "sw"].set_index("confidence")["brier"]
        assert len(swahili) == 7 and all(
            shown[kind] == f"{100 * brier:.1f}" for kind, brier in swahili.items()
        )


def test_the_code_gives_the_page_s_calibrator(cli):
    sure = np.linspace(0.3, 1, 600)
    depthcal.from_predictions(
        pd.DataFrame({"confidence": sure, "correct": np.random.default_rng(0).random(600) < sure})
    )
    page = render("abstention", target=30, calibrator="temperature", **FITTED)
    [(command, python)] = offered(page)
    cli(*shlex.split(command)[1:])
    shown = pd.read_csv(io.BytesIO(page.downloads["thresholds.csv"]())).set_index("language")
    thresholds = shown["threshold"].dropna().to_dict()
    assert thresholds and from_python(python) == pytest.approx(thresholds)
    assert depthcal.load_calibrator("calibrator.json").thresholds == pytest.approx(thresholds)


def test_downloads_and_sentences_follow_the_bins():
    rng = np.random.default_rng(0)
    sure = rng.random(600)
    last = pd.DataFrame({"id": range(600), "layer": 2, "confidence": sure, "correct": rng.random(600) < sure})
    run = depthcal.from_predictions(pd.concat([last.assign(layer=1, confidence=sure**2), last]))
    ece = run.metrics(bins=2)["ece"]
    assert not ece.round(3).equals(run.metrics()["ece"].round(3))
    report = render("overview", run=run.id, bins=2).downloads["report.html"]().decode()
    assert [row["ECE"] for row in table_with(report, "Smooth ECE")] == [f"{100 * each:.1f}" for each in ece]
    assert "--bins 2" in report
    page = render("layers", run=run.id, bins=2)
    assert f"off by {100 * ece.mean():.1f} points" in page.html
