"""The LaTeX tables of methods under the paper's rule, which picks a layer that knows nothing."""

import re

import numpy as np
import pandas as pd
import pytest

import depthcal
import synthetic
from depthcal.ingest.importers import importing
from depthcal.store import Store


@pytest.fixture
def exported(cli, tmp_path, plain_reports):
    """Export some runs, and return each table's text by the last word of its name."""

    def tables(*runs):
        cli("export", *runs, "--format", "latex", "--rule", "paper", "--out", tmp_path / "paper")
        return {path.stem.split("-")[-1]: path.read_text() for path in (tmp_path / "paper/tables").iterdir()}

    return tables


def never_right_at_layer_7(seed):
    right = np.random.default_rng(seed).random(80) < 0.7
    last = pd.DataFrame({"id": range(80), "layer": 9, "confidence": 0.97, "correct": right})
    return depthcal.from_predictions(
        pd.concat([last.assign(layer=7, confidence=1e-4, correct=False), last])
    ).id


def row(table, name):
    [line] = [line for line in table.splitlines() if re.match(rf"{name}\s*&", line)]
    return [cell.strip() for cell in line.removesuffix(r"\\").split("&")]


@pytest.mark.parametrize("count", [1, 2])
def test_a_method_that_is_never_right_is_not_bold_and_its_layer_is_named(exported, count):
    table = exported(*map(never_right_at_layer_7, range(count)))["methods"]
    assert r"\textbf{0.0}" not in table and r"\textbf" in table
    assert [cell.split()[0] for cell in row(table, "Best layer")[1:3]] == ["0.0", "0.0"]  # accuracy and ECE
    assert table.count("the paper rule picked layer 7.") == count


def test_no_figure_of_the_final_layer_has_two_intervals_and_a_guesser_is_not_bold(exported):
    run = importing.save(Store(), synthetic.predictions(*synthetic.layered(n=120))).run
    tables = exported(run)
    accuracy = f"{100 * depthcal.open_run(run).metrics()['accuracy'].mean():.1f}"
    [interval] = set(re.findall(rf"{accuracy}}}? {{\\scriptsize(.*?)}}", "".join(tables.values())))
    assert interval in row(tables["languages"], "All languages")[-1]
    assert "scriptsize" not in "".join(row(tables["methods"], "Final layer"))
    final, best, gain = row(tables["accuracy"], "All languages")[1:4]
    assert final == accuracy and "scriptsize" in gain
    assert float(gain.split()[0]) == pytest.approx(float(best) - float(final), abs=0.11)
    assert float(best) < float(final) - 5 and "textbf" not in "".join(row(tables["methods"], "Best layer"))
