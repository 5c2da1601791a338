"""Every kind of run, under every view and fitting, gives the same numbers everywhere."""

import re
from dataclasses import asdict
from typing import get_args

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import brier_score_loss

import depthcal
from depthcal.records.settings import Confidence, Fitting, Lens, Match, Readout, View
from rendering import render, table_with

CASES = [
    ("choice", {}, {}),
    ("choice", {"lens": "raw", "readout": "vocabulary"}, {"rule": "paper", "folds": 1}),
    ("choice", {"lens": "centred", "languages": "sw"}, {"fit_on": "en"}),
    ("choice", {"lens": "tuned", "subjects": "-giveaway"}, {"answer": "keep", "folds": 1}),
    ("choice", {"lens": "attention"}, {"scope": "language", "rule": "paper", "folds": 1}),
    ("short", {"match": "prem"}, {}),
    ("short", {"confidence": "p-true", "subjects": "a"}, {"rule": "paper", "scope": "language"}),
    ("short", {"confidence": "sequence", "match": "exact", "languages": "en"}, {"folds": 1}),
    ("short", {"confidence": "scaled-mean"}, {"fit_on": "sw"}),
    ("short", {"confidence": "scaled-mean-default", "match": "unicode"}, {"folds": 1}),
    ("short", {"confidence": "verbalized"}, {}),
    ("short", {"confidence": "self-consistency"}, {"folds": 1}),
    ("imported options", {"lens": "centred", "subjects": "b"}, {"rule": "paper", "answer": "keep"}),
    ("stated", {"languages": "sw", "subjects": "a"}, {"fit_on": "en", "folds": 1}),
    ("stated layers", {}, {"rule": "paper"}),
]
FIGURES = {"Accuracy": "accuracy", "ECE": "ece", "Brier": "brier"}


def flags(settings):
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


def shown(rows):
    return [[format(row[key], ".1%")[:-1] for key in FIGURES.values()] for row in rows]


def cells(table):
    return [[row[title] for title in FIGURES] for row in table if "ECE" in row]


def latex_table(text):
    """The rows of a tabular as `tables_in` gives them."""
    rows = [line.split("&") for line in text.splitlines() if "&" in line and not line.startswith("\\caption")]
    heads = [re.sub(r"\\\w*|[{}]", "", cell).strip() for cell in rows[0]]
    figures = ([next(iter(re.findall(r"\d+\.\d", cell)), "") for cell in row] for row in rows[1:])
    return [dict(zip(heads, row, strict=True)) for row in figures]


def assert_equal(table, printed):
    keys = [key for key in printed[0] if key != "unavailable"]
    expected = pd.DataFrame(printed)[keys]
    numeric = {key: float for key in keys if key not in ("method", "language", "layers_help")}
    pd.testing.assert_frame_equal(table[keys].astype(numeric), expected.astype(numeric), check_dtype=False)


def test_the_cases_cover_every_setting():
    for kind, name in {Lens: "lens", Readout: "readout", Confidence: "confidence", Match: "match"}.items():
        default = getattr(View(lens="normed", match="lenient"), name)
        assert {view.get(name, default) for _, view, _ in CASES} == set(get_args(kind))
    assert {name for _, view, _ in CASES for name in view} == set(asdict(View())) - {
        "max_layer"
    }  # see test_stopping.py
    assert {name for _, _, fitting in CASES for name in fitting} == set(asdict(Fitting())) - {"seed"}


@pytest.mark.parametrize(("kind", "view", "fitting"), CASES, ids=str)
def test_the_same_numbers_everywhere(cli, ids, tmp_path, plain_reports, kind, view, fitting):
    reading, both = [ids[kind], *flags(view)], [ids[kind], *flags(view), *flags(fitting)]
    metrics, methods = cli.json("metrics", *reading, "--layer", "all"), cli.json("compare", *both)
    run = depthcal.open_run(ids[kind], **view)
    assert_equal(run.metrics("all"), metrics)
    assert_equal(run.compare(**fitting), methods)

    def export(kind, *more):
        cli("export", *both, "--format", kind, "--out", tmp_path / kind, *more)
        return tmp_path / kind

    for kind_of_file, read in {"csv": pd.read_csv, "parquet": pd.read_parquet}.items():
        assert_equal(read(export(kind_of_file, "--table", "metrics")), metrics)
        assert_equal(read(export(kind_of_file, "--table", "methods")), methods)
        for items in (run.predictions(), read(export(kind_of_file, "--table", "predictions"))):
            groups = [rows for _, rows in items.groupby(["language", "layer"], sort=False)]
            assert [(len(rows), rows["correct"].mean()) for rows in groups] == [
                (r["n"], r["accuracy"]) for r in metrics
            ]
            briers = [brier_score_loss(rows["correct"], rows["confidence"], labels=[0, 1]) for rows in groups]
            assert briers == pytest.approx([row["brier"] for row in metrics])

    assert_equal(pd.read_excel(export("xlsx", "--table", "metrics")), metrics)

    final = shown(row for row in metrics if row["layer"] == metrics[-1]["layer"])
    means = shown(row for row in methods if row["language"] == "all" and not row["unavailable"])
    link = {"run": ids[kind], "lens": run.lens} | view | fitting
    overview = render("overview", **link)
    for html in (export("html").read_text(encoding="utf-8"), overview.downloads["report.html"]().decode()):
        assert cells(table_with(html, "Smooth ECE"))[: len(final)] == final
        assert cells(table_with(html, "Answer loss")) == means
    paper = export("latex") / "tables"
    assert cells(latex_table((paper / f"{ids[kind]}-languages.tex").read_text()))[: len(final)] == final
    assert cells(latex_table((paper / f"{ids[kind]}-methods.tex").read_text())) == means

    assert cells(table_with(overview.html, "Smooth ECE"))[: len(final)] == final
    on_the_page = cells(table_with(render("methods", methods="all", **link).html, "Answer loss"))
    assert set(map(tuple, on_the_page)) == set(map(tuple, means))  # those that equal `final` are folded
    assert overview.downloads[f"{ids[kind]}.csv"]() == b"\xef\xbb\xbf" + export("csv").read_bytes()
    if run.layers > 1:
        first = table_with(render("layers", layer=1, **link).html, "Layer", "ECE")
        assert cells(first) == shown(row for row in metrics if row["layer"] == 1)
    claims = table_with(render("paper", **link).html, "Result", "Evidence")
    assert [list(row.values()) for row in claims] == [list(row.values()) for row in cli.json("claims", *both)]


@pytest.mark.parametrize("kind", ["choice", "short", "imported options", "stated", "stated layers"])
def test_the_sql_view_equals_the_default_reading(ids, every_kind, kind):
    with duckdb.connect(every_kind[0].path, read_only=True) as connection:
        view = (
            connection.sql(
                f"SELECT * EXCLUDE (run) FROM predictions WHERE run = '{ids[kind]}' ORDER BY language, "
                "item, layer"
            )
            .to_arrow_table()
            .to_pylist()
        )
    read = pa.Table.from_pandas(depthcal.open_run(ids[kind]).predictions()).to_pylist()
    for in_sql, in_python in zip(view, read, strict=True):
        assert (in_sql.pop("option_probs") or []) == pytest.approx(
            in_python.pop("option_probs") or [], abs=1e-6
        )
        assert in_sql == pytest.approx(in_python, abs=1e-6)


def test_the_views_differ_so_that_agreeing_means_something(ids):
    short, choice = (depthcal.open_run(ids[kind]) for kind in ("short", "choice"))
    assert len({short.view(match=match).metrics()["accuracy"].sum() for match in get_args(Match)}) > 1
    assert len({short.view(confidence=kind).metrics()["brier"].sum() for kind in get_args(Confidence)}) == 7
    assert len({choice.view(lens=lens).metrics(1)["brier"].sum() for lens in get_args(Lens)}) == 5
