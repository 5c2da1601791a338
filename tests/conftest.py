import gc
import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the models are tiny, and tests run side by side
_STATE = tempfile.TemporaryDirectory()  # no test touches the user's own notes
os.environ["XDG_STATE_HOME"] = _STATE.name
gc.set_threshold(200_000)  # with torch and Streamlit loaded, frequent collections take a seventh of the time
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
SLOWEST = {"test_browser", "test_same_numbers", "test_sharing", "test_faults", "test_cluster", "test_install"}


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.stem not in SLOWEST)


@pytest.fixture(scope="session", autouse=True)
def one_duckdb_thread():
    """The stores are tiny, and tests run side by side. A command in its own process takes every core."""
    with patch.dict("depthcal.store.database._CONFIG", threads=1):
        yield


@pytest.fixture
def plain_reports(monkeypatch):
    """Reports without what takes most of their time and holds no figures: PDFs, and more examples."""
    monkeypatch.setattr("depthcal.display.print_figures._pdf", lambda figure, **settings: b"")
    monkeypatch.setattr("depthcal.api.story.MOST_EXAMPLES", 1)


@pytest.fixture(autouse=True)
def store_path(tmp_path, monkeypatch):
    """No test touches the user's own store."""
    path = tmp_path / "store" / "test.duckdb"
    monkeypatch.setenv("DEPTHCAL_STORE", str(path))
    return path


@pytest.fixture(autouse=True)
def frozen_heap():
    """Loading a model collects garbage, which need not walk through all that earlier tests have imported."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def built_in_methods():
    """Whatever a test adds to the methods or takes away, the next finds them all, in their order."""
    from depthcal.calibration.methods import METHODS

    with patch.dict(METHODS):
        yield


@pytest.fixture
def real_data():
    if not SHARED.is_dir():
        pytest.skip("the real benchmark files are not in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    import tiny

    return tiny.save(tmp_path_factory.mktemp("models") / "tiny-llama")


@pytest.fixture(scope="session")
def every_kind(tmp_path_factory, model):
    """A store with a run of each kind, and their ids."""
    import kinds

    return kinds.make(tmp_path_factory.mktemp("kinds"), model)


@pytest.fixture
def ids(every_kind, store_path, monkeypatch):
    """Makes that store the default one."""
    store, found = every_kind
    monkeypatch.setenv("DEPTHCAL_STORE", str(store.path))
    return found


@pytest.fixture
def own_ids(every_kind, store_path):
    """The same runs in this test's own store, without their cached results."""
    import shutil

    import duckdb

    store, found = every_kind
    store_path.parent.mkdir()
    shutil.copy(store.path, store_path)
    shutil.copytree(store.beside("states"), f"{store_path}.states")
    with duckdb.connect(store_path) as connection:
        connection.execute("DELETE FROM results")
    return found


@dataclass
class Result:
    status: int
    out: str
    err: str


class Cli:
    """The command line, in this process."""

    def __init__(self, capsys):
        self.capsys = capsys

    def attempt(self, *arguments):
        from depthcal.cli import main

        self.capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        self.last = Result(ended.value.code or 0, *self.capsys.readouterr())
        return self.last

    def __call__(self, *arguments):
        result = self.attempt(*arguments)
        assert result.status == 0, result.err
        return result

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").out)

    def refusal(self, *arguments):
        """The one message of a command that fails on bad input."""
        result = self.attempt(*arguments)
        assert (result.status, result.out) == (2, ""), result.err
        assert result.err.count("Error: ") == 1 and "Traceback" not in result.err
        return result.err


@pytest.fixture
def cli(capsys):
    return Cli(capsys)


@pytest.fixture
def run(cli, model):
    """`depthcal run` on the tiny model. It gives the counts, and keeps the run's id in `run.id`."""

    def counts(*arguments):
        report = cli.json("run", "--model", model, *arguments)
        counts.id = report["run"]
        return report["computed"], report["cached"], report["skipped"]

    return counts


@pytest.fixture
def read(tmp_path):
    """The readers of a user's files, given a file's content."""
    from depthcal.ingest.importers import prediction_layout, predictions
    from depthcal.questions.own_file import QuestionFile
    from depthcal.records.file_options import FileOptions

    class Read:
        def file(self, content):
            (tmp_path / "file.csv").write_bytes(content.encode() if isinstance(content, str) else content)
            return tmp_path / "file.csv"

        def questions(self, content, **told):
            opened = QuestionFile(self.file(content), FileOptions(**told))
            return [question for code in opened.languages() for question in opened.questions(code)]

        def predictions(self, content, **told):
            options = FileOptions(**told)
            [parsed] = predictions.parse_all(
                [prediction_layout.read_rows(self.file(content), options)], options
            )
            return parsed

    return Read()


@pytest.fixture
def sql(store_path):
    """A user's own query of the store."""
    import duckdb

    def query(text, path=store_path):
        with duckdb.connect(path, read_only=True) as connection:
            return connection.sql(text).fetchall()

    return query
