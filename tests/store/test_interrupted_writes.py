"""A write that is cut short, by a kill or by a full disk, leaves the store as it was before or after."""

import gzip
import os
import shutil
import stat
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from pathlib import Path

import duckdb
import numpy as np
import pytest

import saving_answers
import synthetic
from depthcal.ingest.importers import importing
from depthcal.records.errors import DepthcalError
from depthcal.store import Store, bundles, database, grades
from depthcal.store.results import StoredResults
from depthcal.store.snapshot import Snapshot
from saving_answers import RUN

pytestmark = pytest.mark.skipif(os.name == "nt", reason="these tests read a file that DuckDB holds")

FORMAT_1 = Path(__file__).parents[1] / "released" / "store-1.duckdb.gz"
FIRST_BLOCK, BLOCK = 3 * 4096, 256 * 1024
WRITES = {
    "create": lambda path, _: Store(path).put_metadata({"key": "value"}),
    "migrate": lambda path, _: Store(path),
    "batch": lambda path, _: saving_answers.save(Store(path), RUN, ["Why?", "How?"]),
    "import": lambda path, _: importing.save(Store(path), synthetic.predictions(*synthetic.layered(n=50))),
    "merge": lambda path, bundle: bundles.read(Store(path), bundle),
    "grade": lambda path, _: grades.save(Store(path), RUN, {("en", "Who?"): True}),
    "rename": lambda path, _: Store(path).rename(RUN, "renamed"),
    "cache": lambda path, _: StoredResults(Store(path), RUN).put({"key": {"x": np.ones(3)}}),
    "delete": lambda path, _: Store(path).delete(RUN),
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A store with two runs, and a bundle that has more of one."""
    folder = tmp_path_factory.mktemp("original")
    store = Store(folder / "store.duckdb")
    saving_answers.save(store, "b" * 12, ["When?"])
    saving_answers.save(store, RUN, ["Who?", "Where?"])
    longer = Store(shutil.copy(store.path, folder / "longer.duckdb"))
    saving_answers.save(longer, RUN, ["Which?"])
    bundles.write(Snapshot(longer, RUN), folder / "longer.depthcal")
    return store.path, folder / "longer.depthcal"


@pytest.fixture
def start(original, store_path):
    """Lay out the store that a kind of write starts from, and return that write."""

    def lay_out(kind):
        shutil.rmtree(store_path.parent, ignore_errors=True)
        store_path.parent.mkdir()
        if kind == "migrate":
            store_path.write_bytes(gzip.decompress(FORMAT_1.read_bytes()))
        elif kind != "create":
            shutil.copy(original[0], store_path)
        return lambda: WRITES[kind](store_path, original[1])

    return lay_out


def contents(path):
    """Every row but its times and stamps, as plain DuckDB reads the file without any file beside it."""
    alone = shutil.copyfile(path, path.parent.parent / "alone.duckdb")
    columns = "COLUMNS(lambda name: name NOT IN ('used', 'stamp', 'given'))"
    with duckdb.connect(alone, read_only=True) as connection:
        tables = connection.sql("SELECT table_name FROM duckdb_tables()").fetchall()
        rows = {table: connection.sql(f"SELECT {columns} FROM {table}").fetchall() for (table,) in tables}
    return {table: sorted(map(repr, found)) for table, found in rows.items()}


def killed_in_the_checkpoint(write, path):
    """Do a write, and return a copy of the store as a kill during its last checkpoint could leave it.

    The copy has the files as they were just after the commit. In it, every block that the checkpoint
    went on to change is half written, whatever kind of block it is.
    """
    crash, attached, after = path.parent.with_name("crash"), database._attached, []

    class Watched:
        def __init__(self, connection):
            self.connection = connection

        def __getattr__(self, name):
            return getattr(self.connection, name)

        def commit(self):
            self.connection.commit()
            shutil.rmtree(crash, ignore_errors=True)
            shutil.copytree(path.parent, crash)

    @contextmanager
    def watched(target, *, write):
        with attached(target, write=write) as connection:
            yield Watched(connection) if write and target == path else connection
        if write and target == path:
            after[:] = [path.read_bytes()]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "_attached", watched)
        write()
    torn = bytearray((crash / path.name).read_bytes().ljust(len(after[0]), b"\0"))
    for at in range(FIRST_BLOCK, len(after[0]), BLOCK):
        if after[0][at : at + BLOCK] != torn[at : at + BLOCK]:
            torn[at : at + BLOCK // 2] = after[0][at : at + 8] + b"\xff" * (BLOCK // 2 - 8)
    (crash / path.name).write_bytes(torn)
    return crash / path.name


@pytest.fixture(scope="module")
def torn_once(original, tmp_path_factory):
    (folder := tmp_path_factory.mktemp("torn") / "store").mkdir()
    path = shutil.copyfile(original[0], folder / "test.duckdb")
    return killed_in_the_checkpoint(lambda: Store(path).rename(RUN, "renamed"), path), path


@pytest.fixture
def torn(torn_once, store_path):
    """A store whose renaming was killed. At `store_path` is the same store after the renaming has ended."""
    crashed, finished = torn_once
    shutil.copytree(finished.parent, store_path.parent)
    return shutil.copytree(crashed.parent, store_path.parent.with_name("crash")) / crashed.name


@pytest.mark.parametrize("kind", WRITES)
def test_a_torn_checkpoint_loses_nothing(kind, start, store_path):
    crashed = killed_in_the_checkpoint(start(kind), store_path)
    with pytest.raises(duckdb.Error, match="checksum"):
        contents(crashed)
    Store(crashed)
    assert contents(crashed) == contents(store_path)
    assert not [*crashed.parent.glob("*.journal"), *crashed.parent.glob("*.wal")]


@contextmanager
def disk_full_at(size):
    """Make every write beyond this offset of any file fail."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("kind", WRITES)
def test_a_full_disk_is_reported_and_loses_nothing(kind, start, store_path):
    start(kind)()
    after = contents(store_path)
    # The first size ends halfway through the first block. The second leaves room for the journal.
    for size in (FIRST_BLOCK + BLOCK // 2, FIRST_BLOCK + 3 * BLOCK // 2):
        write = start(kind)
        # A cached result is written without complaint, since it can be computed again.
        told = nullcontext() if kind == "cache" else pytest.raises(DepthcalError, match="is safe")
        with told, disk_full_at(size):
            write()
        if not (kind == "delete" and len(Store().runs()) == 1):
            write()
        assert contents(store_path) == after


def test_changes_that_are_only_in_the_log_are_reported_until_they_are_in_the_store(start, store_path, capsys):
    rename = start("rename")
    with disk_full_at(FIRST_BLOCK + 3 * BLOCK // 2):
        with pytest.raises(DepthcalError, match=r"only in test\.duckdb\.wal"):
            rename()
        assert Store().find(RUN).name == "renamed"
    assert "only in test.duckdb.wal" in capsys.readouterr().err
    assert "renamed" not in str(contents(store_path))
    Store()
    assert "renamed" in str(contents(store_path)) and capsys.readouterr().err == ""


def test_a_reader_that_was_open_already_recovers(torn, store_path):
    store = Store()
    shutil.copytree(torn.parent, store_path.parent, dirs_exist_ok=True)
    assert store.find(RUN).name == "renamed"


def test_a_torn_header_is_put_back(torn):
    with torn.open("rb+") as file:
        file.seek(4096 + 100)
        file.write(b"power cut")
    assert Store(torn).find(RUN).name == "renamed"


@pytest.mark.parametrize("checkpoints", [0, 1, 2])
def test_a_stale_journal_does_not_undo_a_user_s_later_work(torn, store_path, checkpoints):
    journal = torn.with_name(f"{torn.name}.journal")
    stale = journal.read_bytes()
    with database.reading(torn):  # repairs the file, and leaves its header and log as they are
        pass
    with duckdb.connect(torn) as shell:
        shell.execute("PRAGMA disable_checkpoint_on_shutdown; CREATE TABLE mine AS SELECT 0 AS x")
        for _ in range(checkpoints):
            shell.execute("UPDATE mine SET x = x + 1; CHECKPOINT")
    journal.write_bytes(stale)
    assert Store(torn).query("FROM mine").to_pylist() == [{"x": checkpoints}]
    assert not journal.exists()


def test_a_journal_of_another_state_of_the_store_is_not_applied_to_a_damaged_one(torn, store_path):
    shutil.copy(f"{torn}.journal", store_path.parent)
    damaged = bytearray(store_path.read_bytes())
    damaged[FIRST_BLOCK + 100] ^= 1
    store_path.write_bytes(damaged)
    with pytest.raises(DepthcalError, match="is damaged"):
        Store()
    assert store_path.read_bytes() == damaged


def test_a_store_that_another_program_holds_is_not_repaired_under_it(torn, monkeypatch):
    hold = "import fcntl, sys; f = open(sys.argv[1], 'rb+'); fcntl.lockf(f, fcntl.LOCK_EX); print(); input()"
    before, pipes = torn.read_bytes(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    monkeypatch.setattr(database, "PATIENCE", 0)
    with subprocess.Popen([sys.executable, "-uc", hold, torn], **pipes) as other:
        other.stdout.readline()
        with pytest.raises(DepthcalError, match="Another program holds"):
            Store(torn)
        other.communicate(b"\n")
    assert torn.read_bytes() == before
    assert Store(torn).find(RUN).name == "renamed"


def test_a_torn_store_on_a_read_only_disk_says_what_to_do(torn, cli, monkeypatch):
    opened = Path.open

    def read_only(path, mode="r", *rest, **named):
        if "+" in mode:
            raise OSError(30, "Read-only file system")
        return opened(path, mode, *rest, **named)

    with monkeypatch.context() as patch:  # root may write anywhere
        patch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
        patch.setattr(Path, "open", read_only)
        result = cli.attempt("runs", "--store", torn)
    assert result.status == 1 and "Nothing is lost" in result.err and "Read-only file system" in result.err
    assert len(Store(torn).runs()) == 2


def test_a_new_store_does_not_replay_the_log_of_one_that_was_removed(torn):
    torn.unlink()
    Store(torn).put_metadata({"key": "value"})
    assert Store(torn).runs() == []


def test_the_files_beside_a_private_store_are_private(start, store_path):
    migrate = start("migrate")
    store_path.chmod(0o600)
    crashed = killed_in_the_checkpoint(migrate, store_path)
    Store().delete(Store().find().run)
    backup = Path(f"{store_path}.format-1.backup")
    for path in (store_path, backup, Path(f"{crashed}.wal"), Path(f"{crashed}.journal")):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600, path
