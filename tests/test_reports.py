import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import depthcal
import synthetic
from depthcal.analysis import paper, scores
from depthcal.analysis.comparison import Comparison
from depthcal.analysis.crossfit import cross_fit
from depthcal.measure import importing
from depthcal.records import Settings
from depthcal.reports import sentences
from depthcal.store import Store

NAME = r"=50% <b>&_{x}$ \input{y} 東京"


@pytest.fixture
def stored():
    found = synthetic.predictions(*synthetic.layered(n=150))
    found.items["question"] = "東京はどこ $x$ <script>alert(1)</script>"
    run = importing.save(Store(), found).run
    Store().rename(run, NAME)
    return run


def test_the_numbers_are_the_same_everywhere(cli, stored, tmp_path):
    printed = pd.DataFrame(cli.json("metrics", "--layer", "all"))
    readers = {"csv": pd.read_csv, "parquet": pd.read_parquet, "xlsx": pd.read_excel}
    for kind in readers:
        cli("export", "--format", kind, "--table", "metrics", "--out", tmp_path / f"m.{kind}")
    figures = ["layer", "n", "accuracy", "ece", "brier", "auroc"]
    for table in (
        depthcal.open_run().metrics("all"),
        *(reader(tmp_path / f"m.{kind}") for kind, reader in readers.items()),
    ):
        pd.testing.assert_frame_equal(table[figures], printed[figures])
    [about] = json.loads(pq.read_metadata(tmp_path / "m.parquet").metadata[b"depthcal"])
    assert about == json.loads(pd.read_csv(tmp_path / "m.csv")["provenance"][0]) and about["run"] == stored

    cli("export", "--format", "html", "--out", tmp_path / "r.html")
    cli("export", "--format", "latex", "--out", tmp_path / "tex")
    page = (tmp_path / "r.html").read_text(encoding="utf-8").partition("<body>")[2]
    tex = "".join(path.read_text(encoding="utf-8") for path in (tmp_path / "tex" / "tables").iterdir())
    stack = next(row for row in cli.json("compare") if (row["method"], row["language"]) == ("stack", "all"))
    for value in (*printed.query("layer == 4")["ece"], stack["brier"]):
        assert f">{100 * value:.1f}<" in page and f"{100 * value:.1f}" in tex
    assert "<script>alert" not in page and "<b>&" not in page and "&lt;b&gt;&amp;" in page
    assert depthcal.open_run().compare().query("method == 'stack'")["brier"].iloc[-1] == stack["brier"]


def test_exported_predictions_import_again(cli, stored, tmp_path):
    before = cli.json("metrics", "--layer", "all")
    cli("export", "--format", "csv", "--out", tmp_path / "p.csv")
    assert cli.json("import", tmp_path / "p.csv")[0]["imported"] == 300
    for old, new in zip(before, cli.json("metrics", "--layer", "all"), strict=True):
        assert new == pytest.approx(old, abs=1e-4)
    assert not any(row["unavailable"] for row in cli.json("compare") if row["method"] == "best-layer")


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs TeX and Poppler"
)
def test_the_paper_compiles(cli, stored, model, tmp_path):
    measured = [
        cli.json(
            "run",
            "--model",
            model,
            "--languages",
            "en,ar",
            "--limit",
            8,
            "--benchmark",
            name,
            "--max-new-tokens",
            2,
        )["run"]
        for name in ("atlas", "atlas-open")
    ]
    folder = tmp_path / "paper"
    cli("export", stored, *measured, "--format", "latex", "--out", folder)
    for program in ("pdflatex", "bibtex", "pdflatex", "pdflatex"):
        flags = ["-interaction=nonstopmode", "-halt-on-error"] * (program == "pdflatex")
        done = subprocess.run(
            [program, *flags, "main"], cwd=folder, capture_output=True, text=True, errors="replace"
        )
        assert done.returncode == 0, done.stdout[-2000:]
    assert "undefined" not in done.stdout
    text = subprocess.run(
        ["pdftotext", "main.pdf", "-"], cwd=folder, capture_output=True, text=True, check=True
    ).stdout
    assert r"\input{y}" in text and "=50% <b>&" in text and "Ethics Statement" in text and "p-true" in text
    (folder / "main.tex").write_text("my edits")
    cli("export", stored, "--format", "latex", "--out", folder)
    assert (folder / "main.tex").read_text() == "my edits" and (folder / "main.new.tex").exists()


def test_many_languages_are_summed_up():
    codes = ("en", "ar", "de", "es", "fr", "hi", "ja", "ko", "sw")
    logits, gold, _ = synthetic.layered(codes=codes)
    logits[0, :, -1] /= 10
    data = synthetic.trajectories(logits, gold, codes)
    said = sentences.language_gap(scores.summary(data))
    assert said.endswith("overconfident in every language but English, and underconfident in English.")
    table = scores.by_layer(data)
    low = table[table["language"].isin(["ar", "hi", "sw"]) & (table["layer"] == 2)]
    groups = scores.by_group(table).set_index(["group", "layer"])
    assert groups.loc[("Low-resource", 2), "ece"] == pytest.approx(low["ece"].sum() / 3)


def test_the_published_tables_agree_with_their_own_averages():
    table = paper.published()
    assert sorted(table["table"].unique()) == list(range(1, 12))
    first = table.query("table == 1 and metric == 'ece'").set_index("language")["percent"]
    assert first[first.index.str.len() == 2].mean() == pytest.approx(first["all"], abs=0.01)
    for _, rows in table.groupby("table"):
        assert (
            not paper.arranged(rows[rows["metric"] == rows["metric"].iloc[0]])
            .duplicated(["row", "series"])
            .any()
        )


def test_claims_hold_where_planted_and_fail_where_reversed():
    def verdicts(n, sharpness):
        logits, gold, codes = synthetic.layered(n=n, codes=("en", "hi"))
        logits[:, :, 3] = logits[:, :, 2] * sharpness
        data = synthetic.trajectories(logits, gold, codes)
        methods = ["base-rate", "final", "best-layer", "good-layers-hidden"]
        return [
            claim.verdict
            for claim in paper.claims(data, Comparison(cross_fit(data, Settings(), methods=methods)))
        ]

    planted, reverse = (verdicts(3000, np.array(pair)[:, None, None]) for pair in ([1, 4], [4, 1]))
    assert planted[:2] == [paper.HOLDS] * 2 and planted[3] == paper.HOLDS and planted[5] == paper.FAILS
    assert reverse[:3] == [paper.FAILS] * 3
    assert verdicts(8, 1)[:2] == [paper.UNKNOWN] * 2
