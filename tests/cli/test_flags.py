import duckdb
import pytest

import tiny
from depthcal.ingest.requests import repeat_command
from depthcal.models.engine import devices, forward
from depthcal.store import Store, database
from depthcal.store.snapshot import Snapshot

FEW = ("--languages", "en", "--limit", 2)


def test_several_models_are_measured_in_turn_and_another_repeated_flag_warns(cli, model, tmp_path):
    other = tiny.save(tmp_path / "other", seed=1)
    reports = cli.json(
        "run", "--model", model, "--model", other, "--limit", 9, *FEW, "--name", "Try", "--dtype", "float32"
    )
    assert [(r["computed"], r["device"], r["dtype"]) for r in reports] == [(2, "cpu", "float32")] * 2
    assert "--limit is given 2 times" in cli.last.err and "--model is given" not in cli.last.err
    assert "on cpu in float32" in cli.last.err
    assert [row["name"] for row in cli.json("runs")] == ["Try: other", "Try: tiny-llama"]
    assert "Measuring" not in cli.refusal("run", "--model", model, "--model", tmp_path, "--limit", 3)


def test_a_run_keeps_its_dtype_and_a_new_one_takes_this_machine_s(cli, model, monkeypatch):
    monkeypatch.setattr(devices, "native_dtype", lambda _: "float32")
    cli("run", "--model", model, *FEW, "--dtype", "float16")
    assert cli.json("run", "--model", model, *FEW)["dtype"] == "float32"
    monkeypatch.setattr(devices, "native_dtype", lambda _: "bfloat16")
    grown = cli.json("run", "--model", model, "--languages", "en", "--limit", 3)
    assert (grown["dtype"], grown["cached"]) == ("float32", 2)
    assert cli.json("run", "--model", model, *FEW, "--seed", 1)["dtype"] == "bfloat16"


def test_the_repeat_command_has_the_samples_and_the_data(run, tmp_path):
    (tmp_path / "mkqa.jsonl").write_text(
        '{"example_id": 1, "queries": {"en": "Who?"}, "answers": {"en": [{"type": "entity", "text": "Ada"}]}}'
    )
    run("--benchmark", "mkqa", "--data", tmp_path / "mkqa.jsonl", "--samples", 2, "--max-new-tokens", 2)
    command = repeat_command(Snapshot(Store(), run.id), local=True)
    assert "--samples 2" in command and f"--data {tmp_path / 'mkqa.jsonl'}" in command


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_doctor_checks_every_fast_path(cli, dtype):
    found = cli.json("doctor", "--device", "cpu", "--dtype", dtype)
    assert (found["device"], found["dtype"]) == ("cpu", dtype) and found["versions"]["torch"]
    assert {"batches", "prefix tree", "shared prefix"} <= {check["name"] for check in found["checks"]}
    assert all(check["passed"] for check in found["checks"])


def test_doctor_shows_a_fast_path_that_is_wrong(cli, monkeypatch):
    right = forward.Forward.prefix_cache
    monkeypatch.setattr(forward.Forward, "prefix_cache", lambda self, ids: right(self, ids[::-1]))
    assert [line.split("  ")[0] for line in cli("doctor").out.splitlines() if "DIFFERS" in line] == [
        "shared prefix"
    ]


def test_a_store_that_is_held_on_windows_is_not_called_damaged(store_path, monkeypatch):
    class Locked:
        def execute(self, _):
            raise duckdb.IOException(
                'IO Error: Cannot open file "x": Zugriff verweigert.\r\n\n'
                "File is already open in\npython.exe (PID 1)"
            )

    monkeypatch.setattr(database, "PATIENCE", 0)
    with pytest.raises(database.DepthcalError, match="Another program holds"):
        database._attach(Locked(), store_path, write=False)
