"""The command that writes runs to files."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

from typer import Argument, Option

from depthcal.cli import options as o
from depthcal.cli.results import cut, viewed
from depthcal.records.commands import as_flag
from depthcal.records.errors import InputError, setting, worded
from depthcal.records.names import Format, TableName
from depthcal.records.settings import Settings, as_names, take_fields

if TYPE_CHECKING:
    from depthcal.api.exports.settings import Export
    from depthcal.api.exports.writing import Written
    from depthcal.store.snapshot import Snapshot

_TABLE = "Choosing a table's rows"


@dataclass(frozen=True)
class OutputFlags:
    """What is written, and where."""

    format: Annotated[Format, Option(help="What to write.")]
    out: Annotated[Path, Option(help="A file; a folder for latex and for several bundles.")]
    force: Annotated[bool, Option("--force", help="Replace a file that is not an unedited export.")] = False
    table: Annotated[
        TableName | None,
        Option(
            metavar="NAME",
            help=f"For csv, parquet and xlsx: {', '.join(get_args(TableName))}. Default: "
            "predictions; answers for a short-answer run.",
        ),
    ] = None
    text: Annotated[
        bool | None,
        Option(
            help="Whether it holds the text of questions, answers and prompts. Default: yes, except in a "
            "report or lessons on your own questions."
        ),
    ] = None
    states: Annotated[bool, Option("--states", help="Put the hidden states and attention into a bundle.")] = (
        False
    )


@dataclass(frozen=True)
class TableFlags:
    """What a table or a calibrator is about."""

    method: Annotated[
        str | None, Option(help="For a calibrator or a table of one method. Default: the recommended one.")
    ] = None
    target: o.Target = 0.2
    layer: Annotated[
        int | None, Option(help="One layer; for by-hand, the best layer.", rich_help_panel=_TABLE)
    ] = None
    good: Annotated[
        str | None, Option(metavar="N,N", help="For by-hand: the good layers.", rich_help_panel=_TABLE)
    ] = None
    alpha: Annotated[
        float | None, Option(help="For by-hand: the contrast's strength.", rich_help_panel=_TABLE)
    ] = None
    beta: Annotated[
        float | None, Option(help="For by-hand: the steering's strength.", rich_help_panel=_TABLE)
    ] = None
    same_ids: Annotated[
        bool,
        Option("--same-ids", help="For runs: an id means the same question in all.", rich_help_panel=_TABLE),
    ] = False


def _write_runs(
    snapshots: "list[Snapshot]", settings: Settings, max_layer: str | None, what: "Export", out: Path
) -> "Written":
    from depthcal.api.comparing import read_like
    from depthcal.api.exports import writing

    if max_layer is not None:
        method = ",".join(as_names(what.options.method, "method")) if what.format == "calibrator" else ""
        return writing.write(
            [cut(viewed(each, settings), max_layer, method or None) for each in snapshots], what, out
        )
    if what.format == "bundle" and not (settings.languages or settings.subjects):
        # A whole run needs no reading, so even one without a single result can be written.
        return writing.write_bundles(snapshots, what, out)
    if what.table == "runs":  # they may be of different kinds, so the flags need only fit the first
        first, *others = snapshots
        reference = viewed(first, settings)
        rivals = [read_like(viewed(other, Settings()), reference, filtered=False) for other in others]
        return writing.write([reference, *rivals], what, out)
    return writing.write([viewed(snapshot, settings) for snapshot in snapshots], what, out)


def export(
    to: OutputFlags,
    about: TableFlags,
    view: o.ViewFlags,
    bins: o.BinFlags,
    fitting: o.FittingFlags,
    runs: Annotated[
        list[str] | None,
        Argument(metavar="[RUN...]", help="Default: the last measured or imported; the demo for lessons."),
    ] = None,
    max_layer: o.MaxLayer = None,
    store: o.Store = None,
    json: o.Json = False,
) -> None:
    """Write runs as a bundle, a table, a report, a calibrator or the lessons.

    Example: depthcal export --format calibrator --out calibrator.json
    """
    from depthcal.api.exports import writing
    from depthcal.api.exports.settings import Export
    from depthcal.api.gallery import ChartOptions
    from depthcal.cli import output
    from depthcal.store import Store
    from depthcal.store.demo import open_store
    from depthcal.store.snapshot import Snapshot

    settings = o.settings(view, bins, fitting)
    what = take_fields(Export, o.given(to) | {"options": ChartOptions(**o.given(about))})
    is_methods_table = to.table == "methods" and to.format in ("csv", "parquet", "xlsx")
    if max_layer is not None and not (to.format == "calibrator" or is_methods_table):
        raise InputError(
            f"{setting('max_layer')} is for {setting('format', 'calibrator')} and for "
            f"{setting('table', 'methods')}. Leave it out."
        )
    if to.format == "lessons" and not runs:
        written = writing.write_demo_lessons(Store(store), settings, what, to.out)
    else:
        opened = open_store(store)
        ids = dict.fromkeys(opened.find(run).run for run in runs) if runs else [opened.find().run]
        written = _write_runs([Snapshot(opened, run) for run in ids], settings, max_layer, what, to.out)
    for line in written.lines:
        print(worded(line, as_flag), file=sys.stderr if json else sys.stdout)
    if json:
        output.print_json([str(path) for path in written.paths])
