"""Commands that list, fill and empty a store."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from depthcal.cli import options as o

if TYPE_CHECKING:
    from depthcal.ingest.importers.imported import Imported

_IMPORTED = ("run", "imported", "skipped")
_LISTED = ("run", "title", "languages", "layers", "items")


def runs(store: o.Store = None, json: o.Json = False) -> None:
    """List the stored runs, the last used first."""
    from depthcal.cli import output
    from depthcal.store.demo import open_store

    infos = open_store(store).runs()
    found = [info.listed() for info in infos]
    if json:
        output.print_json(found)
    elif not found:
        print("The store holds no runs. Measure one with `depthcal run`, or try `depthcal demo`.")
    else:
        from depthcal.display.columns import Column
        from depthcal.display.sentences.titles import titles

        shown = [Column(key, key.title(), kind="count" if key in _LISTED[3:] else "text") for key in _LISTED]
        named = titles(infos)
        rows = [row | {"title": named[row["run"]], "languages": " ".join(row["languages"])} for row in found]
        output.print_table(rows, shown)


def _report(done: Sequence["Imported"], *, json: bool) -> None:
    from depthcal.cli import output
    from depthcal.display.sentences.imports import outcome

    for entry in done:
        for notice in entry.notices:
            output.note(notice)
        print(outcome(entry), file=sys.stderr if json else sys.stdout)
    if json:
        output.print_json([{key: getattr(entry, key) for key in _IMPORTED} for entry in done])


def import_(
    files: Annotated[
        list[Path],
        Argument(help="Bundles, prediction tables, graded answers, evaluation logs, or folders of them."),
    ],
    file: o.ImportFlags,
    name: o.Name = None,
    store: o.Store = None,
    json: o.Json = False,
) -> None:
    """Import results that were computed elsewhere.

    Example: depthcal import predictions.xlsx results/ server.depthcal
    """
    from depthcal.cli import output
    from depthcal.ingest.importers.importing import import_files
    from depthcal.store.demo import open_store

    done = import_files(open_store(store), files, file.options, output.Bar("Importing"), name)
    _report(done, json=json)


def demo(store: o.Store = None, json: o.Json = False) -> None:
    """Load the shipped runs into a store. The default store gets them by itself."""
    from depthcal.ingest.importers.imported import Imported
    from depthcal.store import Store
    from depthcal.store import demo as shipped

    loaded = shipped.load(Store(store))
    _report([Imported(run.run, run.items, run.skipped, added=run.added) for run in loaded], json=json)


def attach(file: o.FileFlags, run: o.Run = None, data: o.Data = None, store: o.Store = None) -> None:
    """Add the questions' text to a run that was shared without it.

    Example: depthcal attach 3fa9 --data MMMLU/
    """
    from depthcal.ingest.measuring import attaching
    from depthcal.store.demo import open_store

    opened = open_store(store)
    info = opened.find(run)
    count = attaching.attach(opened, info, data, file.options)
    print(f"Run {info.run}: text attached to {count:,} of {info.items:,} items.")


def delete(
    run: Annotated[str, Argument(help="A run's id, or its start.")],
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    store: o.Store = None,
) -> None:
    """Delete a run and its hidden states. On a terminal, it asks first."""
    from typer import confirm

    from depthcal.cli import output
    from depthcal.store.demo import open_store

    opened = open_store(store)
    info = opened.find(run)
    if not yes and sys.stdin.isatty():
        confirm(f"Delete {info.title} ({info.items:,} items)?", abort=True)
    for notice in opened.delete(info.run):
        output.note(notice)
    print(f"Deleted run {info.run}.")
