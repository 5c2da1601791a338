"""The demo of format 1 gives the figures that its release gave, in every command and export."""

import gzip
import json
import re
from pathlib import Path

import pandas as pd
import pytest

from depthcal.records.runs import Kind
from depthcal.store import Store, bundles
from released.matching import assert_same_rows, undo_corrections
from released.record import record

HERE = Path(__file__).parent
THEN = json.loads(gzip.decompress((HERE / "demo-1.json.gz").read_bytes()))


def by_language(tables):
    """A report's figures. The methods have a new layout, and other exports check them."""
    named = tables if isinstance(tables, dict) else dict(enumerate(tables[:-1]))
    kept = {}
    for name, table in named.items():
        figures = re.sub(r"-0\.0\b", "0.0", table).split()  # a zero has lost its sign
        if str(name).endswith("confidences.tex"):  # it leaves out some zeros
            kept[name] = [figure for figure in figures if float(figure)]
        elif not str(name).endswith(("methods.tex", "accuracy.tex")):
            kept[name] = figures
    return kept


@pytest.mark.parametrize("bundle", sorted((HERE / "demo-1").iterdir()), ids=lambda path: path.stem)
def test_the_figures_are_the_released_ones(bundle, store_path, monkeypatch, plain_reports):
    undo_corrections(monkeypatch)
    run = bundles.read(Store(), bundle).run
    then = dict(THEN[run])
    method = then["exports"]["calibrator"]["method"]
    now = record(run, store_path, Store().find().kind is Kind.SHORT_ANSWER, method)
    for name, old in then.pop("exports").items():
        new = now["exports"][name]
        if name in ("html", "latex"):
            assert by_language(new) == by_language(old), name
        elif name == "calibrator":
            assert pd.json_normalize(new).iloc[0].to_dict() == pytest.approx(
                pd.json_normalize(old).iloc[0].to_dict()
            )
        else:
            figures = {key: value for key, value in old.items() if key != "recommended"}
            assert {key: new[key] for key in figures} == pytest.approx(figures, abs=1e-6), name
    for command, rows in then.items():
        assert (rows is None) == (now[command] is None), command
        assert_same_rows(now[command] or [], rows or [])
