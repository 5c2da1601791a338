"""Tables as CSV, xlsx or Parquet, in which text stays text."""

import io
import json
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from depthcal.api import gallery
from depthcal.api.exports.settings import Export
from depthcal.api.provenance import provenance
from depthcal.api.viewed import ViewedRun
from depthcal.files.table_writing import to_csv, to_xlsx
from depthcal.records.commands import as_flag
from depthcal.records.errors import InputError, setting


def _tables(runs: Sequence[ViewedRun], settings: Export) -> list[pd.DataFrame]:
    """Return each run's rows."""
    if settings.table != "runs":
        return [
            gallery.table(settings.table or "predictions", run, settings.options, as_flag) for run in runs
        ]
    if len(runs) < 2:
        raise InputError(f"{setting('table', 'runs')} sets runs side by side. Name two or more.")
    table = gallery.table("runs", runs[0], replace(settings.options, against=runs[1:]), as_flag)
    return [table.iloc[[row]].rename(columns={"run": "title"}) for row in range(len(runs))]


def export(runs: Sequence[ViewedRun], settings: Export) -> bytes:
    """Return several runs' table as one file, with each run's provenance.

    Parquet holds that in its metadata, and the others in a last column, on each run's first row.
    """
    name, kind = settings.table, settings.format
    provenances = [provenance(run, **settings.flags) for run in runs]
    frames = []
    for run, frame, about in zip(runs, _tables(runs, settings), provenances, strict=True):
        frame.insert(0, "run", run.id)
        if name in (None, "predictions") and (named := run.texts.option_texts) is not None:
            frame["options"] = [texts for texts in named for _ in range(run.layers)]  # they name the answers
        if name == "answers":  # by this column, an import tells which verdicts a person changed
            frame["correct_as_exported"] = frame["correct"]
        if kind != "parquet":
            if name == "answers":  # it comes back graded, and a spreadsheet would round bare ids
                frame["run"], frame["item"] = "run-" + frame["run"], "#" + frame["item"]
            frame["provenance"] = [None if row else json.dumps(about) for row in range(len(frame))]
        frames.append(frame)
    table = pd.concat(frames, ignore_index=True)
    if kind != "parquet":
        return to_csv(table) if kind == "csv" else to_xlsx(table)
    described = pa.Table.from_pandas(table).replace_schema_metadata({"depthcal": json.dumps(provenances)})
    pq.write_table(described, file := io.BytesIO(), compression="zstd")
    return file.getvalue()
