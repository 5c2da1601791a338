"""No stored item is lost or doubled, whatever happens."""

import gzip
import io
import json
import os
import random
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import depthcal
import faults
import synthetic
from depthcal.ingest.importers import importing
from depthcal.records.errors import DepthcalError
from depthcal.store import Store, bundles, database, formats, reading
from depthcal.store.snapshot import Snapshot

pytestmark = pytest.mark.skipif(os.name == "nt", reason="these tests fork")


KILLS = 10


def keys(store):
    found = store.query("SELECT language, item FROM items").to_pylist()
    distinct = {(row["language"], row["item"]) for row in found}
    assert len(distinct) == len(found)
    return distinct


def kill_during_a_write(arguments, log, seconds):
    process, writing = faults.start(arguments, log)
    assert writing.wait(240), log.read_text()
    time.sleep(seconds)
    process.kill()
    process.join()


@pytest.fixture
def bundle(tmp_path):
    source = Store(tmp_path / "source.duckdb")
    importing.save(source, synthetic.predictions(*synthetic.layered(n=500)))
    bundles.write(Snapshot(source, source.find().run), tmp_path / "run.depthcal")
    return tmp_path / "run.depthcal"


def test_a_killed_run_resumes(cli, model, store_path, tmp_path):
    run = [
        "run",
        "--model",
        model,
        "--languages",
        "en,de",
        "--limit",
        120,
        "--states",
        "all",
        "--store",
        store_path,
    ]
    rng, held = random.Random(0), set()
    for _ in range(KILLS):
        kill_during_a_write(run, tmp_path / "log", rng.uniform(0, 0.4))
        assert held <= (held := keys(Store()))
    assert held
    report = cli.json(*run)
    assert (report["cached"], report["computed"]) == (len(held), 240 - len(held))
    data = depthcal.open_run().data
    assert len(keys(Store())) == 240 and data.has_states and data.has_attention
    pointed_at = set(Store().query("SELECT side_file FROM items")["side_file"].to_pylist())
    assert {path.name for path in Store().side_folder(report["run"]).path.iterdir()} == pointed_at


def test_a_killed_import_or_delete_is_all_or_nothing(cli, bundle, store_path, tmp_path):
    rng, run = random.Random(0), bundles.peek(bundle).run
    for _ in range(KILLS):
        kill_during_a_write(["import", bundle, "--store", store_path], tmp_path / "log", rng.uniform(0, 0.25))
        assert [info.items for info in Store().runs()] in ([], [1000])
        bundles.read(Store(), bundle)
        kill_during_a_write(
            ["delete", run, "--yes", "--store", store_path], tmp_path / "log", rng.uniform(0, 0.15)
        )
        assert (len(Store().runs()), len(keys(Store()))) in ((0, 0), (1, 1000))
        Store().delete(run)


def test_runs_side_by_side_with_a_reader(model, store_path, tmp_path):
    run = ["run", "--model", model, "--languages", "en", "--limit", 24, "--store", store_path]
    started = [
        faults.start(command, tmp_path / f"{n}.log")
        for n, command in enumerate([run, run, [*run, "--no-chat"]])
    ]
    store, seen = Store(), 0
    while any(process.is_alive() for process, _ in started):
        assert seen <= (
            seen := sum(len(reading.measurements(Snapshot(store, info.run), "raw")) for info in store.runs())
        )
        time.sleep(0.2)
    assert [process.exitcode for process, _ in started] == [0, 0, 0]
    assert [info.items for info in store.runs()] == [24, 24]


@pytest.mark.parametrize("states", ["all", "none"])
def test_a_full_disk(cli, model, store_path, tmp_path, states):
    run = ["run", "--model", model, "--languages", "en", "--states", states, "--store", store_path]
    cli(*run, "--limit", 3)
    before = keys(Store())
    process, _ = faults.start([*run, "--limit", 30], tmp_path / "log", file_size=600)
    process.join()
    message = (tmp_path / "log").read_text()
    assert process.exitcode == 1 and "is safe" in message and "Traceback" not in message
    assert keys(Store()) == before
    assert cli.json(*run, "--limit", 30)["computed"] == 27


def test_a_read_only_folder_can_be_read_and_refuses_writes(cli, model, bundle, store_path, monkeypatch):
    cli("import", bundle)
    for lock in (*store_path.parent.glob("*.lock"), *store_path.parent.glob("*.queue")):
        lock.unlink()
    before = store_path.read_bytes()
    store_path.parent.chmod(0o555)
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write anywhere
    try:
        assert len(cli.json("metrics")) == 2
        assert "cannot be written to" in cli.refusal("run", "--model", model, "--limit", 1)
        assert [path.name for path in store_path.parent.iterdir()] == [store_path.name]
        assert store_path.read_bytes() == before
    finally:
        store_path.parent.chmod(0o755)


def test_a_user_s_shell_is_waited_for_and_named(cli, bundle, store_path, monkeypatch, capsys):
    cli("import", bundle)
    hold = (
        "import duckdb, sys, time; c = duckdb.connect(sys.argv[1]); print(flush=True); input(); time.sleep(1)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", hold, store_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as shell:
        shell.stdout.readline()
        with (
            monkeypatch.context() as patch,
            pytest.raises(DepthcalError, match=rf"PID {shell.pid}.*Close it"),
        ):
            patch.setattr(database, "PATIENCE", 0.3)
            Store()
        shell.stdin.write(b"\n")
        shell.stdin.flush()
        assert Store().find().items == 1000
    assert "Waiting" in capsys.readouterr().err


def test_what_is_not_a_store_is_refused_and_left_alone(cli, bundle, store_path, tmp_path):
    cli("import", bundle)
    whole = store_path.read_bytes()
    contents = {
        "text": b"a,b\n1,2\n",
        "cut": whole[:20_000],
        "newer": whole,
        "flipped": whole[:12288] + bytes(b ^ 1 for b in whole[12288:]),
    }
    for name, content in contents.items():
        (tmp_path / f"{name}.duckdb").write_bytes(content)
    for name, statement in (
        ("newer", "UPDATE depthcal SET value = '99'"),
        ("foreign", "CREATE TABLE t (x INT)"),
    ):
        with duckdb.connect(tmp_path / f"{name}.duckdb") as connection:
            connection.execute(statement)
    for name in (*contents, "foreign"):
        path = tmp_path / f"{name}.duckdb"
        before = path.read_bytes()
        message = cli.refusal("import", bundle, "--store", path)
        assert ("newer depthcal" if name == "newer" else "not a depthcal store") in message
        assert path.read_bytes() == before


def test_a_bad_bundle_writes_nothing(cli, bundle, store_path, tmp_path):
    with zipfile.ZipFile(bundle) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest, items = (
        json.loads(members["manifest.json"]),
        pq.read_table(io.BytesIO(members["items.parquet"])),
    )

    def with_items(table):
        pq.write_table(table, file := io.BytesIO())
        return {"items.parquet": file.getvalue()}

    outside = items.append_column("side_file", pa.repeat("../../x", len(items)))
    changes = {
        "newer depthcal": {"manifest.json": json.dumps(manifest | {"format": 99})},
        "run id": {"manifest.json": json.dumps(manifest | {"run": "../../x"})},
        "cannot be read": {"manifest.json": json.dumps(manifest | {"layer_numbers": [1, 2, 3]})},
        "outside its folder": with_items(outside) | {"states/../../x": "x"},
        "Nothing was imported": with_items(pa.concat_tables([items, items])),
        "is not a table": {"items.parquet": bytes(20_000_000)},
    }
    bad = tmp_path / "bad.depthcal"
    for message, change in changes.items():
        with zipfile.ZipFile(bad, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in (members | change).items():
                archive.writestr(name, content)
        assert message in cli.refusal("import", bad)
    bad.write_bytes(bundle.read_bytes()[:-100])
    assert "cannot be read" in cli.refusal("import", bad)
    assert not store_path.parent.exists()


def test_a_migration_is_one_transaction_after_a_backup(cli, store_path, sql, monkeypatch):
    store_path.parent.mkdir()
    released = Path(__file__).parents[1] / "released" / "store-1.duckdb.gz"
    store_path.write_bytes(gzip.decompress(released.read_bytes()))
    state = "SELECT value, (SELECT count(*) FROM items) FROM depthcal"
    [(_, count)] = before = sql(state)
    migrate = formats.migrate

    def fail_halfway(connection, found):
        migrate(connection, found)
        connection.execute("SELECT error('halfway')")

    with monkeypatch.context() as patch:
        patch.setattr(formats, "migrate", fail_halfway)
        assert "It is as it was" in cli.attempt("runs").err
    assert sql(state) == sql(state, f"{store_path}.format-1.backup") == before
    cli("runs")
    assert sql(state) == [("4", count)] and sql(state, f"{store_path}.format-1.backup") == before
