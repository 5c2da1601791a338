"""A deleted run leaves no text behind, and a killed command leaves no files for long."""

import gzip
import json
import shutil
from pathlib import Path

import duckdb
import pytest

import saving_answers
from depthcal.dashboard.job_queue import Queue
from depthcal.questions.own_file import QuestionFile
from depthcal.records.file_options import FileOptions
from depthcal.records.runs import RunSpec
from depthcal.store import Store, database
from saving_answers import RUN

OTHER = "b" * 12


def holding(text, store):
    """The names of the files in a store's folder whose bytes hold a text."""
    files = (path for path in store.path.parent.rglob("*") if path.is_file())
    return sorted(path.name for path in files if text.encode() in path.read_bytes())


def put(path, content="SECRET"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("original") / "test.duckdb")
    saving_answers.save(store, RUN, ["SECRET?"])
    saving_answers.save(store, OTHER, ["PUBLIC?"])
    return store.path


@pytest.fixture
def store(original, store_path):
    shutil.copytree(original.parent, store_path.parent)
    store = Store()
    put(store.side_folder(RUN).path / "1.safetensors")
    assert holding("SECRET", store) == ["1.safetensors", "test.duckdb"]
    return store


def test_delete_leaves_no_text_and_keeps_everything_else(store, sql):
    store.put_metadata({"request 1": json.dumps({"run": RUN, "notices": ["SECRET? is asked twice."]})})
    with duckdb.connect(store.path) as shell:
        shell.execute(
            "CREATE SCHEMA own; CREATE TABLE own.notes (x INT PRIMARY KEY, y AS (x + 1)); "
            "INSERT INTO own.notes VALUES (1); CREATE VIEW mine AS SELECT * FROM own.notes"
        )
    kept = sql(f"FROM predictions WHERE run = '{OTHER}'")
    notices = store.delete(RUN)
    assert holding("SECRET", store) == [] and notices == []
    assert sql("FROM predictions") == kept != [] and sql("FROM mine") == [(1, 2)]
    assert sql("SELECT tags['storage_version'] FROM duckdb_databases() WHERE NOT internal") == [("v1.4.0+",)]
    with duckdb.connect(store.path) as shell, pytest.raises(duckdb.ConstraintException):
        shell.execute("INSERT INTO items FROM items")


def test_delete_erases_the_run_from_the_backup_of_a_migration(store_path, sql):
    store_path.parent.mkdir()
    released = Path(__file__).parents[1] / "released" / "store-1.duckdb.gz"
    store_path.write_bytes(gzip.decompress(released.read_bytes()))
    with duckdb.connect(store_path) as shell:
        shell.execute("UPDATE runs SET model = 'SECRET' WHERE run = 'e3463a71ff9f'")
    store, backup = Store(), f"{store_path}.format-1.backup"
    assert holding("SECRET", store) == ["test.duckdb", "test.duckdb.format-1.backup"]
    store.delete("e3463a71ff9f")
    assert holding("SECRET", store) == []
    assert sql("SELECT value, (SELECT count(*) FROM items) FROM depthcal", backup) == [("1", 636)]


def test_delete_names_a_backup_that_it_cannot_open(store):
    backup = put(store.beside("format-1.backup"))
    [notice] = store.delete(RUN)
    assert str(backup) in notice and holding("SECRET", store) == [backup.name]


def measure_upload(store, run, text):
    upload = put(store.beside("uploads") / text / "mine.csv", f"question,answer\n{text},x\n")
    spec = RunSpec(revision="r", benchmark="mine.csv", wording=2, max_new_tokens=1)
    saving_answers.save(store, run, [text], spec=spec, place=QuestionFile(upload, FileOptions()).place)
    return upload


def add_job(store, job, status, arguments, run=""):
    saved = {"title": "", "arguments": arguments, "status": status, "cause": "", "queued": 0}
    put(store.beside("jobs") / f"{job}.job", json.dumps(saved))
    put(store.beside("jobs") / f"{job}.progress", json.dumps({"run": run}))
    put(store.beside("jobs") / f"{job}.log")


def test_delete_removes_the_run_s_jobs_and_uploads():
    store = Store()
    secret, public = measure_upload(store, RUN, "SECRET"), measure_upload(store, OTHER, "PUBLIC")
    put(store.beside("uploads") / "imported" / "predictions.csv")
    add_job(store, "1", "done", ["run", str(secret)], RUN)
    add_job(store, "2", "failed", ["run", str(public)])
    notices = store.delete(RUN)
    assert holding("SECRET", store) == [] and notices == []
    assert public.exists() and [job.id for job in Queue(store.path).jobs()] == ["2"]


def test_delete_names_an_upload_that_must_stay():
    store = Store()
    upload = measure_upload(store, RUN, "SECRET")
    add_job(store, "1", "running", ["run", str(upload)])
    [notice] = store.delete(RUN)
    assert str(upload) in notice and holding("SECRET", store) == ["1.job", "1.log", "mine.csv"]


def test_without_room_for_a_copy_delete_says_so_and_a_later_command_erases(store, monkeypatch, capsys):
    full = shutil.disk_usage(store.path.parent)._replace(free=0)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: full)
        [notice] = store.delete(RUN)
        assert [info.run for info in Store().runs()] == [OTHER]
    assert "do not pass the file on" in notice and "do not pass the file on" in capsys.readouterr().err
    assert not store.side_folder(RUN).path.exists()
    assert holding("SECRET", Store()) == [] and capsys.readouterr().err == ""


@pytest.mark.parametrize("added_again", [False, True])
def test_a_later_command_finishes_a_delete_that_was_stopped_after_its_commit(store, monkeypatch, added_again):
    def stop(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Store, "_finish_deleting", stop)
        store.delete(RUN)
    if added_again:
        saving_answers.save(store, RUN, ["Again?"])
    assert holding("SECRET", Store()) == (["1.safetensors"] if added_again else [])


def test_side_files_are_cleared_after_their_writer_has_stopped_and_not_before(store):
    with database.writing(store.path) as connection:
        connection.execute("UPDATE items SET side_file = '1.safetensors' WHERE run = ?", [RUN])
    for run in (RUN, "c" * 12):
        with pytest.raises(KeyboardInterrupt), store.adding_side_files(run):
            unused = put(store.side_folder(run).path / "2.safetensors")
            Store()
            assert unused.exists()
            raise KeyboardInterrupt
    Store()
    assert sorted(path.name for path in store.beside("states").rglob("*")) == ["1.safetensors", RUN]
    assert list(store.path.parent.glob("*.unfinished")) == []


def test_the_states_of_a_store_that_was_moved_away_are_kept(store):
    store.path.rename(store.path.with_name("moved.duckdb"))
    Store().put_metadata({"key": "value"})
    assert (Store().side_folder(RUN).path / "1.safetensors").exists()
