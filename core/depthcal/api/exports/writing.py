"""Write runs in any export format. Nothing is replaced until the new file is whole."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from depthcal.api import calibrating, tables
from depthcal.api.exports import disclosure, lessons, spreadsheets
from depthcal.api.exports.settings import Export
from depthcal.api.viewed import ViewedRun
from depthcal.display.lessons import page as lessons_page
from depthcal.files import destinations
from depthcal.records.errors import InputError, setting
from depthcal.records.privacy import ExportScope
from depthcal.records.runs import Kind
from depthcal.records.settings import Settings, as_names
from depthcal.store import Store, bundles
from depthcal.store.snapshot import Snapshot

_FOR_THE_AUTHOR = ("main.tex", "refs.bib")  # the files of a LaTeX folder that are meant to be edited


@dataclass(frozen=True, slots=True)
class Written:
    """What an export wrote."""

    paths: list[Path]
    lines: list[str]  # for the user: one for each run, with the text that left the store


def _write_bytes(content: bytes, path: Path, export: Export) -> None:
    with destinations.exporting(path, force=export.force) as draft:
        draft.write_bytes(content)


def _check_destination(store: Store, path: Path, export: Export) -> None:
    if store.path.exists() and path.exists() and path.samefile(store.path):
        raise InputError(f"{path} is the store itself. Name another {setting('out')}.")
    destinations.check(path, force=export.force)


def _check_states(snapshot: Snapshot) -> None:
    info = snapshot.info
    if info.state_form is None:
        raise InputError(f"The run {info.run} keeps no hidden states. Leave out {setting('states', True)}.")
    if lacking := bundles.items_without_states(snapshot):
        raise InputError(
            f"{lacking:,} item(s) of the run {info.run} have no hidden states in "
            f"{snapshot.store.beside('states')}. Put that folder back, measure the run with "
            f"{setting('states', 'all')}, or export it without {setting('states', True)}."
        )


def _scope(run: ViewedRun, export: Export) -> ExportScope:
    text = disclosure.holds_text(run.info, export)
    return ExportScope(text=text, languages=run.current_view.languages, subjects=tuple(run.kept_subjects))


def within_scope(run: ViewedRun, export: Export) -> ViewedRun:
    """Return a run in which only the text that an export may hold can be read."""
    return run.within(_scope(run, export))


def write_bundles(runs: Sequence[ViewedRun | Snapshot], export: Export, out: Path) -> Written:
    """Write one run to the file `out`, or several into that folder. A snapshot stands for the whole run."""
    several = len(runs) > 1 or out.is_dir()
    planned = []
    for run in runs:
        if isinstance(run, ViewedRun):
            snapshot = run.snapshot.within(_scope(run, export))
        else:
            snapshot = run.within(ExportScope(text=disclosure.holds_text(run.info, export)))
        path = out / f"{run.info.run}{bundles.SUFFIX}" if several else out
        _check_destination(snapshot.store, path, export)
        if export.states and (run.info.state_form or len(runs) == 1):
            _check_states(snapshot)
        planned.append((snapshot, path))
    for snapshot, path in planned:
        if snapshot.info.items and not (export.states or snapshot.scope.languages or snapshot.scope.subjects):
            # So that the lenses travel without the side files.
            tables.compute_lenses(ViewedRun.of(Snapshot(snapshot.store, snapshot.info.run)))
        with destinations.exporting(path, force=export.force) as draft:
            bundles.write(snapshot, draft, states=export.states)
    return Written(
        [path for _, path in planned], [disclosure.line(snapshot, export, path) for snapshot, path in planned]
    )


def _write_latex(runs: Sequence[ViewedRun], export: Export, out: Path) -> list[str]:
    """Write the paper's folder, or a zip of it. Returns a line for each edited file that is left alone."""
    from depthcal.api.exports import latex

    files = latex.report(runs, export)
    if out.suffix == ".zip":
        with (
            destinations.exporting(out, force=export.force) as draft,
            zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive,
        ):
            for name, content in files.items():
                archive.writestr(name, content)
        return []
    changed, lines = {}, []
    for name, content in files.items():
        path = out / name
        if path.is_file() and path.read_bytes() == content:
            continue
        if name in _FOR_THE_AUTHOR and not destinations.is_replaceable(path):
            path = path.with_suffix(f".new{path.suffix}")
            lines.append(f"Your edited {name} is left as it is. The new one is {path.name}.")
        destinations.check(path, force=export.force)
        changed[path] = content
    for path, content in changed.items():
        _write_bytes(content, path, export)
    return lines


def _content(runs: Sequence[ViewedRun], export: Export) -> bytes:
    if export.format == "html":
        from depthcal.api.exports import html

        return html.report(runs, export)
    return spreadsheets.export(runs, export)


def _write_calibrator(runs: Sequence[ViewedRun], export: Export, out: Path) -> list[str]:
    """Write a run's calibrator, and return lines that say what it will do."""
    if len(runs) > 1:
        raise InputError("A calibrator belongs to one run. Name one.")
    method = ",".join(as_names(export.options.method, "method")) or None
    _write_bytes(calibrating.calibrator(runs[0], method, export.options.target).to_bytes(), out, export)
    return calibrating.description(runs[0], method, export.options.target)


def _write_lessons(runs: Sequence[ViewedRun], export: Export, out: Path) -> list[str]:
    """Write the lessons, and return lines that say what they hold beside the run."""
    if len(runs) > 1:
        raise InputError("The lessons take their examples from one run. Name one, or none for the demo.")
    _write_bytes(lessons_page(lessons.content(runs[0], export)), out, export)
    return ["The game asks questions of the built-in atlas.", *lessons.stand_ins(runs[0])]


def write(runs: Sequence[ViewedRun], export: Export, out: Path) -> Written:
    """Write runs of one store, each under its view."""
    store = runs[0].snapshot.store
    if export.format == "bundle":
        return write_bundles(runs, export, out)
    if export.table is None and export.format in ("csv", "parquet", "xlsx"):
        has_short_answers = all(run.info.kind is Kind.SHORT_ANSWER for run in runs)
        export = replace(export, table="answers" if has_short_answers else "predictions")
    is_folder = export.format == "latex" and out.suffix != ".zip"
    if not is_folder:
        _check_destination(store, out, export)
    shared_runs = [within_scope(run, export) for run in runs]
    notes = []
    if export.format == "latex":
        notes = _write_latex(shared_runs, export, out)
    elif export.format == "calibrator":  # it holds digests of the questions, which are made from their text
        notes = _write_calibrator(runs, export, out)
    elif export.format == "lessons":
        notes = _write_lessons(shared_runs, export, out)
    else:
        _write_bytes(_content(shared_runs, export), out, export)
    lines = [disclosure.line(run.snapshot.within(_scope(run, export)), export, out) for run in runs]
    return Written([out], lines + notes)


def write_demo_lessons(store: Store, settings: Settings, export: Export, out: Path) -> Written:
    """Write the lessons on the demo as it was shipped. The user's store is only kept from being replaced."""
    _check_destination(store, out, export)
    with lessons.demo_snapshot() as snapshot:
        written = write([ViewedRun.of(snapshot, settings).loaded()], export, out)
    return replace(written, lines=[*written.lines, "That run is the demo's. Name a run to use your own."])
