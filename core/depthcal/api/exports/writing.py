"""Write runs in any export format. Nothing is replaced until the new file is whole."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from depthcal.api import calibrating
from depthcal.api.exports import disclosure, spreadsheets
from depthcal.api.exports.settings import Export
from depthcal.api.run import Run
from depthcal.files import destinations
from depthcal.records.errors import InputError, setting
from depthcal.records.privacy import ExportScope
from depthcal.records.runs import Kind, RunInfo
from depthcal.store import Store, bundles
from depthcal.store.sharing import SharedStore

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


def _check_states(store: Store, info: RunInfo, scope: ExportScope) -> None:
    if info.state_form is None:
        raise InputError(f"The run {info.run} keeps no hidden states. Leave out {setting('states', True)}.")
    if lacking := bundles.items_without_states(SharedStore(store, scope), info):
        raise InputError(
            f"{lacking:,} item(s) of the run {info.run} have no hidden states in {store.beside('states')}. "
            f"Put that folder back, measure the run with {setting('states', 'all')}, or export it without "
            f"{setting('states', True)}."
        )


def _scope(info: RunInfo, run: Run | None, export: Export) -> ExportScope:
    text = disclosure.holds_text(info, export)
    if run is None:
        return ExportScope(text=text)
    return ExportScope(text=text, languages=run.read_as.languages, subjects=tuple(run.viewed.subjects))


def write_bundles(store: Store, runs: Sequence[Run | RunInfo], export: Export, out: Path) -> Written:
    """Write one run to the file `out`, or several into that folder. A `RunInfo` stands for the whole run."""
    several = len(runs) > 1 or out.is_dir()
    planned = []
    for run in runs:
        info = run.info if isinstance(run, Run) else run
        scope = _scope(info, run if isinstance(run, Run) else None, export)
        path = out / f"{info.run}{bundles.SUFFIX}" if several else out
        _check_destination(store, path, export)
        if export.states and (info.state_form or len(runs) == 1):
            _check_states(store, info, scope)
        planned.append((info, SharedStore(store, scope), path))
    for info, shared, path in planned:
        if info.items and not (export.states or shared.scope.languages or shared.scope.subjects):
            Run.of(store, info).scores.compute_lenses()  # so that they travel without the side files
        with destinations.exporting(path, force=export.force) as draft:
            bundles.write(shared, info, draft, states=export.states)
    lines = [disclosure.line(shared, info, export, path) for info, shared, path in planned]
    return Written([path for _, _, path in planned], lines)


def _write_latex(runs: Sequence[Run], export: Export, out: Path) -> list[str]:
    """Write the paper's folder, or a zip of it. Returns a line for each edited file that is left alone."""
    from depthcal.api.exports import latex

    files = latex.report(runs, export.fitting)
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


def _content(runs: Sequence[Run], export: Export) -> bytes:
    if export.format == "html":
        from depthcal.api.exports import html

        return html.report(runs, export.fitting)
    return spreadsheets.export(runs, export)


def _calibrator(runs: Sequence[Run], export: Export) -> bytes:
    if len(runs) > 1:
        raise InputError("A calibrator belongs to one run. Name one.")
    calibrator = calibrating.calibrator(runs[0].methods(export.fitting), export.method, export.target)
    return calibrator.to_bytes()


def write(runs: Sequence[Run], export: Export, out: Path) -> Written:
    """Write runs of one store, each under its view."""
    store = runs[0].viewed.stored.store
    if export.format == "bundle":
        return write_bundles(store, runs, export, out)
    if export.table is None and all(run.info.kind is Kind.SHORT_ANSWER for run in runs):
        export = replace(export, table="answers")
    is_folder = export.format == "latex" and out.suffix != ".zip"
    if not is_folder:
        _check_destination(store, out, export)
    stores = [SharedStore(store, _scope(run.info, run, export)) for run in runs]
    shared_runs = [run.shared_as(shared) for run, shared in zip(runs, stores, strict=True)]
    notes = []
    if export.format == "latex":
        notes = _write_latex(shared_runs, export, out)
    elif export.format == "calibrator":  # it holds digests of the questions, which are made from their text
        _write_bytes(_calibrator(runs, export), out, export)
    else:
        _write_bytes(_content(shared_runs, export), out, export)
    lines = [disclosure.line(shared, run.info, export, out) for run, shared in zip(runs, stores, strict=True)]
    return Written([out], lines + notes)
