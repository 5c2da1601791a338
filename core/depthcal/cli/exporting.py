"""The command that writes runs to files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from depthcal.cli import options as o
from depthcal.cli.results import viewed


@dataclass(frozen=True)
class OutputFlags:
    """What is written, and where."""

    kind: Annotated[
        Literal["bundle", "csv", "parquet", "xlsx", "html", "latex", "calibrator"],
        Option("--format", help="What to write."),
    ]
    out: Annotated[Path, Option(help="A file; a folder for latex and for several bundles.")]
    force: Annotated[
        bool, Option("--force", help="Overwrite even a store, or a file that a run came from.")
    ] = False
    table: Annotated[
        Literal["predictions", "metrics", "methods", "flips", "answers"] | None,
        Option(help="For csv, parquet and xlsx. Default: predictions; answers for a short-answer run."),
    ] = None
    text: Annotated[bool, Option(help="Whether a bundle holds the questions' text.")] = True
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
    from depthcal.cli import output
    from depthcal.reports import exports
    from depthcal.store import bundles
    from depthcal.store.demo import open_store

    opened = open_store(store)
    named = [opened.find(run) for run in runs] if runs else [opened.find()]
    infos = list({info.run: info for info in named}.values())
    exports.check_destination(opened, infos, to.out, force=to.force)
    if to.kind == "bundle" and not (view.languages or view.subjects):
        # A whole run needs no reading, so even one without a single result can be written.
        whole = bundles.Contents(text=to.text, states=to.states)
        paths = exports.write_bundles(opened, [(info, whole) for info in infos], to.out)
    else:
        settings = exports.Export(
            format=to.kind,
            fitting=fitting.fitting,
            table=to.table,
            method=to.method,
            target=to.target,
            text=to.text,
            states=to.states,
        )
        paths = exports.write(
            [viewed(opened, info, view, fitting.preset) for info in infos], settings, to.out
        )
    if json:
        output.print_json([str(path) for path in paths])
    else:
        print("Wrote", ", ".join(map(str, paths)))
