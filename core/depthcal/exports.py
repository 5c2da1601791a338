"""Write runs in any export format. Nothing is replaced until the new file is whole."""

import json
import uuid
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from depthcal import calibrator
from depthcal.errors import InputError
from depthcal.records import RunInfo
from depthcal.reports import tables
from depthcal.reports.study import Study
from depthcal.store import Store, bundles


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    draft = path.parent / f".{uuid.uuid4().hex}.draft"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Could not write {path}: {error.strerror}. Name another --out.") from error


def write_bundles(
    store: Store, runs: Sequence[RunInfo], out: Path, *, text: bool, states: bool
) -> list[Path]:
    """One run to the file `out`, or several into that folder."""
    several = len(runs) > 1 or out.is_dir()
    paths = [out / f"{info.run}{bundles.SUFFIX}" for info in runs] if several else [out]
    for info, path in zip(runs, paths, strict=True):
        with _replacing(path) as draft:
            bundles.write(store, info, draft, text=text, states=states)
    return paths


def _write_latex(studies: Sequence[Study], out: Path) -> None:
    from depthcal.reports import latex

    files = latex.report(studies)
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


def write(
    studies: Sequence[Study],
    kind: str,
    out: Path,
    *,
    table: str | None = None,
    method: str | None = None,
    target: float = 0.2,
) -> None:
    if kind == "latex":
        _write_latex(studies, out)
        return
    if kind == "calibrator":
        if len(studies) > 1:
            raise InputError("A calibrator belongs to one run. Name one.")
        [study] = studies
        described = calibrator.describe(study.store, study.data, study.freeze(method), target)
        content = json.dumps(described | {"provenance": study.provenance}, indent=1).encode()
    elif kind == "html":
        from depthcal.reports import html

        content = html.report(studies)
    else:
        content = tables.export(studies, table, kind)
    with _replacing(out) as draft:
        draft.write_bytes(content)
