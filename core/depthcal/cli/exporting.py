"""The command that writes runs to files."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from depthcal.cli import options as o
from depthcal.cli.results import viewed
from depthcal.records.commands import as_flag
from depthcal.records.errors import worded


@dataclass(frozen=True)
class OutputFlags:
    """What is written, and where."""

    kind: Annotated[
        Literal["bundle", "csv", "parquet", "xlsx", "html", "latex", "calibrator"],
        Option("--format", help="What to write."),
    ]
    out: Annotated[Path, Option(help="A file; a folder for latex and for several bundles.")]
    force: Annotated[bool, Option("--force", help="Replace a file that is not an unedited export.")] = False
    table: Annotated[
        Literal["predictions", "metrics", "methods", "flips", "answers"] | None,
        Option(help="For csv, parquet and xlsx. Default: predictions; answers for a short-answer run."),
    ] = None
    text: Annotated[
        bool | None,
        Option(
            help="Whether it holds the text of questions, answers and prompts. Default: yes, except in a "
            "report of your own questions."
        ),
    ] = None
    states: Annotated[bool, Option("--states", help="Put the hidden states and attention into a bundle.")] = (
        False
    )
    method: Annotated[str | None, Option(help="For a calibrator. Default: the recommended one.")] = None
    target: o.Target = 0.2


def export(
    to: OutputFlags,
    view: o.ViewFlags,
    fitting: o.FittingFlags,
    runs: Annotated[
        list[str] | None, Argument(metavar="[RUN...]", help="Default: the last measured or imported.")
    ] = None,
    store: o.Store = None,
    json: o.Json = False,
) -> None:
    """Write runs as a bundle, a table, a report or a calibrator.

    Example: depthcal export --format calibrator --out calibrator.json
    """
    from depthcal.api.exports import writing
    from depthcal.api.exports.settings import Export
    from depthcal.cli import output
    from depthcal.store.demo import open_store

    opened = open_store(store)
    named = [opened.find(run) for run in runs] if runs else [opened.find()]
    infos = list({info.run: info for info in named}.values())
    settings = Export(
        format=to.kind,
        fitting=fitting.fitting,
        table=to.table,
        method=to.method,
        target=to.target,
        text=to.text,
        states=to.states,
        force=to.force,
    )
    if to.kind == "bundle" and not (view.languages or view.subjects):
        # A whole run needs no reading, so even one without a single result can be written.
        written = writing.write_bundles(opened, infos, settings, to.out)
    else:
        written = writing.write(
            [viewed(opened, info, view, fitting.preset) for info in infos], settings, to.out
        )
    for line in written.lines:
        print(worded(line, as_flag), file=sys.stderr if json else sys.stdout)
    if json:
        output.print_json([str(path) for path in written.paths])
