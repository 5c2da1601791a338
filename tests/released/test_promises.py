"""What a release offers keeps working, and what it stored keeps opening.

The files beside this one were written by the first version of each format. Never write them again:
add new ones for a new format, and let the interface only grow.
"""

import gzip
import inspect
import json
from pathlib import Path

import pytest
import typer
from reference import choices, public_members

import depthcal
from depthcal.cli import app
from depthcal.store import bundles

RELEASED = Path(__file__).parent


def released(name):
    return json.loads((RELEASED / name).read_text(encoding="utf-8"))


def signatures():
    """Each public callable's parameters, as [name, kind, default]."""
    found = {}
    for name in depthcal.__all__:
        member = getattr(depthcal, name)
        functions = {name: member}
        if inspect.isclass(member):
            functions = {f"{name}.{part}": inner for part, inner in public_members(member).items()}
        for label, function in functions.items():
            parameters = inspect.signature(getattr(function, "fget", function)).parameters.values()
            found[label] = [
                [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in parameters
            ]
    return found


def flags():
    """Each command's flags and arguments, with their choices."""
    return {
        name: {flag: choices(p) for p in command.params for flag in (*p.opts, *p.secondary_opts)}
        for name, command in typer.main.get_command(app).commands.items()
        if not command.hidden
    }


def assert_contains(now, then):
    """Figures are unchanged, and keys may only have been added."""
    for new, old in zip(now, then, strict=True):
        assert {key: new[key] for key in old} == pytest.approx(old, abs=1e-6)


def test_the_python_interface_only_grows():
    now = signatures()
    for label, parameters in released("interface.json")["python"].items():
        assert now[label][: len(parameters)] == parameters, label
        assert all(default is not None for _, _, default in now[label][len(parameters) :]), label


def test_all_that_is_public_is_recorded():
    """So that the two tests around this one guard it from its first release on."""
    recorded = released("interface.json")
    assert (signatures(), flags()) == (recorded["python"], recorded["flags"])


def test_the_flags_only_grow():
    now = flags()
    for command, offered in released("interface.json")["flags"].items():
        for flag, words in offered.items():
            assert set(words) <= set(now[command][flag]), (command, flag)


def test_json_keys_and_the_sql_view_only_grow(cli, sql, model):
    then = released("interface.json")
    now = {"run": cli.json("run", "--model", model, "--languages", "en", "--limit", 3)}
    now |= {command: cli.json(command)[0] for command in ("runs", "metrics", "compare", "claims")}
    now["import"] = cli.json("import", RELEASED / "choice-1.depthcal")[0]
    for command, keys in then["json"].items():
        assert set(keys) <= set(now[command]), command
    assert [row[0] for row in sql("DESCRIBE predictions")][: len(then["sql"])] == then["sql"]


@pytest.mark.parametrize("kind", ["store", "bundle"])
def test_format_1_opens_whole(cli, store_path, kind):
    if kind == "store":
        store_path.parent.mkdir()
        store_path.write_bytes(gzip.decompress((RELEASED / "store-1.duckdb.gz").read_bytes()))
    else:
        cli("import", *RELEASED.glob("*-1.depthcal"))
    for run, rows in released("figures.json")["metrics"].items():
        assert_contains(cli.json("metrics", run, "--layer", "all"), rows)
    cli("import", RELEASED / "choice-1.depthcal")  # it can be written to, and the states come along
    assert {row["method"] for row in cli.json("compare") if row["unavailable"]} == {
        "attention-heads",
        "last-layer-attention",
    }


def test_calibrator_1_gives_the_same_confidence():
    calibrator = depthcal.load_calibrator(RELEASED / "calibrator-1.json")
    for confidence, language, expected, abstain in released("figures.json")["calibrated"]:
        answer = calibrator.calibrate(confidence, language)
        assert (answer.confidence, answer.abstain) == (pytest.approx(expected), abstain)


def test_calibrator_3_reads_the_layer_at_which_it_stops():
    calibrator = depthcal.load_calibrator(RELEASED / "calibrator-3.json")
    answer = calibrator.calibrate_options(
        [[0.25] * 4, [0.25] * 4, [0.1, 0.7, 0.1, 0.1], [0.7, 0.1, 0.1, 0.1]], "de"
    )
    odds = 7 ** (1 / 0.9818)  # under its German temperature
    assert (answer.answer, answer.confidence, answer.abstain) == (
        "B",
        pytest.approx(odds / (odds + 3), abs=1e-5),
        False,
    )


def test_a_newer_or_damaged_calibrator_is_refused(tmp_path):
    content = released("calibrator-1.json")
    for message, text in (
        ("newer depthcal", json.dumps(content | {"version": 99})),
        ("damaged", "{"),
        ("damaged", "[]"),
    ):
        (tmp_path / "c.json").write_text(text)
        with pytest.raises(depthcal.DepthcalError, match=message):
            depthcal.load_calibrator(tmp_path / "c.json")


def test_a_run_s_key_is_stable():
    """Otherwise an upgrade would measure everything again."""
    for name in ("choice", "short"):
        info = bundles.peek(RELEASED / f"{name}-1.depthcal")
        assert info.spec.key == info.run
