"""Write runs in any export format. Nothing is replaced until the new file is whole."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from depthcal.errors import InputError, setting
from depthcal.files.writing import replacing
from depthcal.records.runs import RunInfo
from depthcal.records.views import DEFAULT_FITTING, Fitting
from depthcal.reports import tables
from depthcal.reports.tables import TableName
from depthcal.run import Run, calibrating
from depthcal.store import Store, bundles, database

Format = Literal["bundle", "csv", "parquet", "xlsx", "html", "latex", "calibrator"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Export:
    """What to write. Each format looks at its own settings alone."""

    format: Format
    fitting: Fitting = DEFAULT_FITTING
    table: TableName | None = None
    method: str | None = None  # of a calibrator
    target: float = 0.2
    text: bool = True  # of a bundle
    states: bool = False


def check_destination(store: Store, infos: Sequence[RunInfo], out: Path, *, force: bool) -> None:
    """Refuse to overwrite a store, or a file that a run came from. With `force`, only this store is kept."""
    if not out.is_file():
        return
    if store.path.exists() and out.samefile(store.path):
        raise InputError(f"{out} is the store itself. Name another {setting('out')}.")
    is_source = store.is_source(out)
    if is_source is None:  # a run from a bundle knows only its file's name
        is_source = any(info.spec and info.spec.benchmark == out.name for info in infos)
    if not force and (is_source or database.is_database(out)):
        what = "the file that a run came from" if is_source else "a store"
        raise InputError(
            f"{out} is {what}. Name another {setting('out')}, or overwrite it with {setting('force', True)}."
        )
    if is_source:
        store.mark_source(out, is_source=False)


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    try:
        with replacing(path) as draft:
            yield draft
    except OSError as error:
        raise InputError(
            f"Could not write {path}: {error.strerror}. Name another {setting('out')}."
        ) from error


def write_bundles(
    store: Store, contents: Sequence[tuple[RunInfo, bundles.Contents]], out: Path
) -> list[Path]:
    """One run to the file `out`, or several into that folder."""
    several = len(contents) > 1 or out.is_dir()
    paths = [out / f"{info.run}{bundles.SUFFIX}" for info, _ in contents] if several else [out]
    for (info, chosen), path in zip(contents, paths, strict=True):
        if info.items and not (chosen.states or chosen.languages or chosen.subjects):
            Run.of(store, info).scores.compute_lenses()  # so that they travel without the side files
        with _replacing(path) as draft:
            bundles.write(store, info, draft, chosen)
    return paths


def _write_latex(runs: Sequence[Run], fitting: Fitting, out: Path) -> None:
    from depthcal.reports import latex

    files = latex.report(runs, fitting)
    if out.suffix == ".zip":
        with _replacing(out) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return
    for name, content in files.items():
        path = out / name
        # These two are the user's to edit, so an earlier version is never replaced.
        if name in ("main.tex", "refs.bib") and path.is_file() and path.read_bytes() != content:
            path = path.with_suffix(f".new{path.suffix}")
        with _replacing(path) as draft:
            draft.write_bytes(content)


def _content(runs: Sequence[Run], export: Export) -> bytes:
    if export.format == "html":
        from depthcal.reports import html

        return html.report(runs, export.fitting)
    return tables.export(runs, export.fitting, export.table, export.format)


def write(runs: Sequence[Run], export: Export, out: Path) -> list[Path]:
    """Write runs under their views, and return what was written."""
    if export.format == "bundle":
        base = bundles.Contents(text=export.text, states=export.states)
        contents = [
            (run.info, replace(base, languages=run.read_as.languages, subjects=run.viewed.subjects))
            for run in runs
        ]
        return write_bundles(runs[0].viewed.stored.store, contents, out)
    if export.format == "latex":
        _write_latex(runs, export.fitting, out)
    elif export.format == "calibrator":
        if len(runs) > 1:
            raise InputError("A calibrator belongs to one run. Name one.")
        calibrating.calibrator(runs[0].methods(export.fitting), export.method, export.target).save(out)
    else:
        content = _content(runs, export)
        with _replacing(out) as draft:
            draft.write_bytes(content)
    return [out]
