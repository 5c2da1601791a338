"""Bring bundles, prediction tables, harness logs and graded answers into the store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from depthcal.errors import InputError
from depthcal.files.tables import Table
from depthcal.importers import grades, harness, predictions
from depthcal.importers.imported import Imported, Predictions
from depthcal.records.files import FileOptions
from depthcal.records.runs import RunInfo
from depthcal.store import Store, bundles, writing


@dataclass(frozen=True, slots=True)
class Bundle:
    """A bundle that has been checked."""

    path: Path
    info: RunInfo


Source = Bundle | Predictions | Table  # a table is of graded answers


def save(store: Store, found: Predictions) -> Imported:
    """Store predictions as a run."""
    info = found.info
    writing.save_import(store, info, found.measurements, found.texts)
    for path in found.files:
        store.mark_source(path)
    return Imported(info.run, len(found.measurements), found.skipped, found.notices)


def _merge(store: Store, bundle: Bundle) -> Imported:
    merged = bundles.read(store, bundle.path)
    notice = (
        f"{bundle.path.name} has other questions under the same ids than the run {bundle.info.run} in "
        "this store. That run is left as it is, and the bundle is a run of its own."
    )
    return Imported(merged.run, merged.items, merged.skipped, [notice] if merged.set_apart else [])


def _expand(paths: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it was found in a folder."""
    for path in paths:
        if not path.is_dir():
            yield path, False
            continue
        inside = sorted([*path.rglob("samples_*.json*"), *path.rglob(f"*{bundles.SUFFIX}")])
        if not inside:
            raise InputError(
                f"The folder {path} holds no harness logs (samples_*.jsonl) and no bundles. "
                "Name prediction tables one by one."
            )
        yield from ((file, True) for file in inside)


def understand(paths: Sequence[Path], options: FileOptions) -> tuple[list[Source], list[str]]:
    """Read everything before anything is written. Returns the sources, and notices of files passed over."""
    found: list[Source] = []
    logs: dict[Path, bool] = {}
    for path, in_folder in _expand(paths):
        if bundles.is_bundle(path):
            found.append(Bundle(path, bundles.peek(path)))
        elif harness.is_log(path):
            logs[path] = in_folder
        else:
            table = predictions.read_rows(path, options)
            found.append(table if grades.is_grading(table) else predictions.parse(table, options))
    refused = []
    for group in harness.group(list(logs)):
        try:
            found.append(harness.parse(group, options))
        except harness.NoProbabilitiesError as error:
            if not all(logs[path] for path in group):
                raise
            refused.append(error.message)
    if not found:
        raise InputError(" ".join(refused))
    return found, refused


def import_files(store: Store, paths: Sequence[Path], options: FileOptions | None = None) -> list[Imported]:
    """Import files and folders. If one of them cannot be read, none is imported."""
    options = options or FileOptions()
    sources, notices = understand(paths, options)
    done: list[Imported] = []
    for source in sources:
        if isinstance(source, Bundle):
            done.append(_merge(store, source))
        elif isinstance(source, Predictions):
            done.append(save(store, source))
        else:
            done += grades.apply(store, source, options)
    done[-1].notices += notices
    return done
