"""The commands whose output is held to a release's, and the script that recorded it.

`demo-1.json.gz` is what this script printed under commit f1fba40, for the bundles in `demo-1/`.
"""

import contextlib
import hashlib
import io
import json
import re
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from depthcal.cli import main

CHOICE = {
    "metrics": ["", "--readout vocabulary", "--bins 7 --binning mass"],
    "compare": ["", "--preset paper", "--scope language --answer keep --folds 3 --seed 1"],
}
SHORT_ANSWER = {
    "metrics": [
        "",
        "--confidence sequence --match prem",
        "--confidence scaled-mean",
        "--confidence scaled-mean-default --match exact",
        "--confidence p-true",
        "--confidence verbalized",
    ],
    "compare": ["", "--confidence p-true --rule paper"],
}


def printed(*arguments):
    out = io.StringIO()
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(io.StringIO()),
        contextlib.suppress(SystemExit),
    ):
        main([str(argument) for argument in arguments])
    return json.loads(out.getvalue() or "null")


def sketch(table):
    """A large table in a few values: a hash of each text column, and weighted means of the others."""
    weights = np.random.default_rng(0).random(len(table))
    found = {"rows": len(table)}
    for name, column in table.items():
        if column.isna().all():
            found[name] = None
        elif isinstance(column.iloc[0], np.ndarray):
            found[name] = float(np.average([values[0] for values in column], weights=weights))
        elif pd.api.types.is_numeric_dtype(column):
            found[name] = float(np.average(column.astype(float).fillna(-1), weights=weights))
        else:
            found[name] = hashlib.sha256("\n".join(column.fillna("")).encode()).hexdigest()[:16]
    return found


def figures_in(text):
    """Every figure with one decimal, in order."""
    return " ".join(re.findall(r"-?\d+\.\d\b", text))


def exports(run, store, short_answer, method):
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out.zip")

        def export(*flags):
            assert printed("export", run, "--store", store, "--out", out, "--json", *flags)
            return out

        for table in ("predictions", "metrics", "answers" if short_answer else "methods"):
            written = pd.read_parquet(export("--format", "parquet", "--table", table))
            found[table] = sketch(written.drop(columns="unavailable", errors="ignore"))
        page = export("--format", "html").read_text(encoding="utf-8")
        found["html"] = [figures_in(table) for table in re.findall(r"(?s)<tbody>.*?</tbody>", page)]
        with zipfile.ZipFile(export("--format", "latex")) as paper:
            tables = sorted(name for name in paper.namelist() if name.startswith("tables/"))
            found["latex"] = {name: figures_in(paper.read(name).decode()) for name in tables}
        named = ("--method", method) if method else ()
        calibrator = json.loads(export("--format", "calibrator", "--target", 0.3, *named).read_bytes())
        kept = ("method", "status", "thresholds", "raw_thresholds", "data_fingerprint")
        found["calibrator"] = {key: calibrator[key] for key in kept}
    return found


def record(run, store, short_answer, method=None):
    """What each command gives for one run. `method` is the calibrator's, and by default the recommended."""
    found = {}
    for command, variants in (SHORT_ANSWER if short_answer else CHOICE).items():
        for flags in variants:
            layers = ["--layer", "all"] if command == "metrics" else []
            rows = printed(command, run, "--store", store, "--json", *layers, *flags.split())
            found[f"{command} {flags}".strip()] = rows
    return found | {"exports": exports(run, store, short_answer, method)}


if __name__ == "__main__":
    printed("demo", "--json", "--store", sys.argv[1])
    runs = printed("runs", "--json", "--store", sys.argv[1])
    short = ("atlas-open", "mkqa")
    json.dump({r["run"]: record(r["run"], sys.argv[1], r["benchmark"] in short) for r in runs}, sys.stdout)
