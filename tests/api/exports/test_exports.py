import csv
import io
import json
import re
import shutil
import subprocess

import pandas as pd
import pyarrow.parquet as pq
import pytest
from openpyxl import load_workbook

import synthetic
from depthcal.display import columns, table_layout
from depthcal.files import table_writing
from depthcal.ingest.importers import importing
from depthcal.store import Store

NAME = r"=50% <b>&_{x}$ \input{y} 東京"


@pytest.fixture
def stored():
    found = synthetic.predictions(*synthetic.layered(n=150))
    found.texts = {"question": ["東京はどこ $x$ <script>alert(1)</script>"] * 300}
    run = importing.save(Store(), found).run
    Store().rename(run, NAME)
    return run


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
    cli("export", stored, *measured, "--format", "latex", "--out", folder, "--text")
    for program in ("pdflatex", "bibtex", "pdflatex", "pdflatex"):
        flags = ["-interaction=nonstopmode", "-halt-on-error"] if program == "pdflatex" else []
        done = subprocess.run(
            [program, *flags, "main"], cwd=folder, capture_output=True, text=True, errors="replace"
        )
        assert done.returncode == 0, done.stdout[-2000:]
    assert "undefined" not in done.stdout
    text = subprocess.run(
        ["pdftotext", "main.pdf", "-"], cwd=folder, capture_output=True, text=True, check=True
    ).stdout
    assert r"\input{y}" in text and "=50% <b>&" in text and "Ethics Statement" in text and "p-true" in text
    assert text.rindex("Table ") < text.index("Ethics Statement") > text.rindex("Figure ")


def test_an_export_carries_its_provenance_and_text_stays_text(cli, stored, tmp_path):
    for kind in ("csv", "parquet", "html"):
        cli("export", "--format", kind, "--table", "metrics", "--out", tmp_path / kind, "--text")
    [about] = json.loads(pq.read_metadata(tmp_path / "parquet").metadata[b"depthcal"])
    in_csv = pd.read_csv(tmp_path / "csv")["provenance"][0]
    assert about == json.loads(in_csv.replace("csv --out metrics.csv", "parquet --out metrics.parquet"))
    assert about["run"] == stored
    page = (tmp_path / "html").read_text(encoding="utf-8").partition("<body>")[2]
    assert "<script>alert" not in page and "<b>&" not in page and "&lt;b&gt;&amp;" in page


def test_a_report_of_an_import_speaks_of_nothing_that_it_lacks(cli, tmp_path):
    (tmp_path / "mine.csv").write_text("confidence,correct\n" + "0.9,1\n0.6,0\n0.7,1\n" * 12)
    cli("import", tmp_path / "mine.csv")
    cli("export", "--format", "html", "--out", tmp_path / "r.html")
    cli("export", "--format", "latex", "--out", tmp_path / "paper")
    page = re.sub("(?s)<script.*?</script>", "", (tmp_path / "r.html").read_text(encoding="utf-8"))
    for text in (page, "".join(path.read_text() for path in (tmp_path / "paper").rglob("*.tex"))):
        assert "All questions" in text and "mine.csv" in text
        assert not re.findall("Unspecified|Unnamed|None|null|every layer|imported on", text)


def test_the_base_rate_is_never_marked_as_the_best():
    table = pd.DataFrame({"method": ["base-rate", "final", "stack"], "ece": [0.01, 0.2, 0.05]})
    rows = table_layout.rows_of(table, [columns.METHOD, columns.ECE], bold=True)
    assert [row.cells[1].is_best for row in rows] == [False, False, True]


def test_text_stays_text_in_spreadsheets():
    table = pd.DataFrame({"text": ["=1+1", "@x", "-y", 'a,"b"\nc', "bell\x07"], "number": [-1.5] * 5})
    rows = list(csv.reader(io.StringIO(table_writing.to_csv(table).decode())))
    assert rows[1:5] == [["'=1+1", "-1.5"], ["'@x", "-1.5"], ["'-y", "-1.5"], ['a,"b"\nc', "-1.5"]]
    sheet = load_workbook(io.BytesIO(table_writing.to_xlsx(table))).active
    assert (sheet["A2"].value, sheet["A2"].data_type, sheet["B2"].value) == ("=1+1", "s", -1.5)
