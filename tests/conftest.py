import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the models are tiny, and tests run side by side
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(autouse=True)
def store_path(tmp_path, monkeypatch):
    """No test touches the user's own store."""
    path = tmp_path / "store" / "test.duckdb"
    monkeypatch.setenv("DEPTHCAL_STORE", str(path))
    return path


@pytest.fixture
def real_data():
    if not SHARED.is_dir():
        pytest.skip("the real benchmark files are not in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    import tiny

    return tiny.save(tmp_path_factory.mktemp("models") / "tiny-llama")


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
def sql(store_path):
    """A user's own query of the store."""
    import duckdb

    def query(text, path=store_path):
        with duckdb.connect(path, read_only=True) as connection:
            return connection.sql(text).fetchall()

    return query
