"""An export replaces only an export that nobody has edited."""

import shutil

import pytest

import depthcal
import synthetic
from depthcal.ingest.importers import importing
from depthcal.store import Store


@pytest.fixture
def stored():
    return importing.save(Store(), synthetic.predictions(*synthetic.layered(n=40, codes=("en", "sw")))).run


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "bundle", "calibrator"])
def test_an_edited_or_foreign_file_stays_unless_forced(cli, stored, tmp_path, kind):
    out = tmp_path / "out"
    export = ("export", "--format", kind, "--out", out)
    cli(*export)
    whole = out.read_bytes()
    assert stored in cli(*export, "--languages", "en").out and out.read_bytes() != whole
    for content in (whole + b"my grades", b"an unrelated workbook"):
        out.write_bytes(content)
        assert "--force" in cli.refusal(*export) and out.read_bytes() == content
    cli(*export, "--force")
    cli(*export)


def test_a_failed_forced_export_leaves_a_source_protected(cli, tmp_path):
    source = tmp_path / "mine.csv"
    source.write_text(content := "confidence,correct\n0.9,1\n0.6,0\n")
    cli("import", source)
    export = ("export", "--format", "csv", "--out", source)
    assert "no short answers" in cli.refusal(*export, "--table", "answers", "--force")
    assert "--force" in cli.refusal(*export) and source.read_text() == content


def test_no_export_replaces_the_store(cli, stored, store_path, tmp_path):
    other = shutil.copy(store_path, tmp_path / "other.duckdb")
    assert "--force" in cli.refusal("export", "--format", "csv", "--out", other)
    assert "the store itself" in cli.refusal("export", "--format", "csv", "--out", store_path, "--force")


def test_a_private_export_stays_private(cli, stored, tmp_path):
    (out := tmp_path / "out.csv").touch(0o600)
    cli("export", "--format", "csv", "--out", out)
    assert out.stat().st_size and out.stat().st_mode & 0o777 == 0o600


def test_saving_a_calibrator_follows_the_same_rule(stored, tmp_path):
    calibrator, path = depthcal.open_run().calibrator("temperature"), tmp_path / "c.json"
    calibrator.save(path)
    calibrator.save(path)
    path.write_text("my notes")
    with pytest.raises(depthcal.DepthcalError, match="`force=True`"):
        calibrator.save(path)
    calibrator.save(path, force=True)
    assert depthcal.load_calibrator(path).method == "temperature"


def test_a_paper_is_updated_where_it_is_unedited(cli, stored, tmp_path):
    main, table = tmp_path / "main.tex", tmp_path / "tables" / f"{stored}-languages.tex"
    export = ("export", "--format", "latex", "--out", tmp_path)
    cli(*export)
    cli(*export, "--languages", "en")
    assert "Swahili" not in main.read_text() + table.read_text() and not (tmp_path / "main.new.tex").exists()

    table.write_text("my table")
    before = main.read_text()
    assert table.name in cli.refusal(*export)
    assert (table.read_text(), main.read_text()) == ("my table", before)

    main.write_text("my prose")
    assert "main.new.tex" in cli(*export, "--force").out
    assert main.read_text() == "my prose" and "Swahili" in (tmp_path / "main.new.tex").read_text()
    assert "Swahili" in table.read_text()


def test_states_that_are_missing_are_not_said_to_be_written(run, cli, store_path, tmp_path):
    run("--languages", "en", "--limit", 3)
    shutil.rmtree(f"{store_path}.states")
    message = cli.refusal("export", "--format", "bundle", "--states", "--out", tmp_path / "b")
    assert "3 item(s)" in message and not (tmp_path / "b").exists()
