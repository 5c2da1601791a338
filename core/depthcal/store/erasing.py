"""Delete a run so that its text is left neither in the store's bytes nor in the files beside it.

The transaction that deletes a run's rows also leaves a note that the rest is still to be erased.
The note goes with the last step, so the next command finishes what a killed one began.
"""

import glob
import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from depthcal.records.errors import DepthcalError
from depthcal.records.hashing import fingerprint
from depthcal.records.runs import RunInfo
from depthcal.store import database, formats
from depthcal.store.database import Connection, sibling

NOTE = "erasing "  # followed by a run's id, it is a key of the table `remembered`


def _delete_rows(connection: Connection, run: str) -> None:
    """Delete a run from a store of any format."""
    present = {name for (name,) in connection.sql("SHOW TABLES").fetchall()}
    for table in present & {"runs", *formats.PARTS, *formats.PARTS_OF_FORMAT_1}:
        connection.execute(f"DELETE FROM {table} WHERE run = ?", [run])
    if "remembered" in present:
        connection.execute("DELETE FROM remembered WHERE contains(key, $1) OR contains(value, $1)", [run])


def begin(store: Path, run: str) -> None:
    """Delete a run's rows, and note that `finish` has the rest to do."""
    with database.writing(store) as connection:
        if connection.execute("FROM runs WHERE run = ?", [run]).fetchall():
            _delete_rows(connection, run)
            connection.execute("INSERT INTO remembered VALUES (?, '')", [NOTE + run])


def _remove_jobs(store: Path, runs: Sequence[str]) -> list[str]:
    """Remove the ended jobs that name these runs, and the logs of all ended jobs, which nothing reads.

    Returns the arguments of the jobs that stay.
    """
    arguments = []
    for job in sibling(store, "jobs").glob("*.job"):
        files, saved = list(job.parent.glob(f"{job.stem}.*")), json.loads(job.read_bytes())
        if saved["status"] not in ("queued", "running"):
            is_theirs = any(run.encode() in file.read_bytes() for file in files for run in runs)
            for file in files if is_theirs else [job.with_suffix(".log")]:
                file.unlink(missing_ok=True)
        if job.exists():
            arguments += saved["arguments"]
    return arguments


def uploads(store: Path) -> list[Path]:
    """Return the files that were uploaded through the dashboard."""
    return [path for path in sibling(store, "uploads").glob("*/**/*") if path.is_file()]


def was_measured_on(info: RunInfo, file: Path) -> bool:
    """Return whether a run takes its questions from this file."""
    if info.spec is None:
        return False
    if info.place is None:  # format 1 knew a file by its name
        return info.spec.benchmark.startswith(file.name)
    return info.place == fingerprint(str(file.resolve()), info.spec.sheet, info.spec.columns)


def _remove_uploads(store: Path, remaining: Sequence[RunInfo], job_arguments: Sequence[str]) -> None:
    """Remove the uploads that no run or job reads. An import does not record which upload it came from."""
    needed = [
        file
        for file in uploads(store)
        if any(str(file) in argument for argument in job_arguments)
        or any(was_measured_on(info, file) for info in remaining)
    ]
    for folder in sibling(store, "uploads").glob("*/"):
        is_being_written = any(folder.rglob(".*.draft"))
        if not is_being_written and not any(file.is_relative_to(folder) for file in needed):
            shutil.rmtree(folder)


def _erase_from_backup(backup: Path, runs: Sequence[str]) -> None:
    with database.writing(backup) as connection:
        for run in runs:
            _delete_rows(connection, run)
    database.compact(backup)


def finish(store: Path, noted: Sequence[str], remaining: Sequence[RunInfo]) -> list[str]:
    """Erase what is left of deleted runs, and return a notice for each file that may still hold some.

    Args:
        store: The DuckDB file.
        noted: The runs for which `begin` has left a note.
        remaining: The runs that the store holds now. A noted run may have been added again.
    """
    runs = [run for run in noted if run not in {info.run for info in remaining}]
    notices = []
    try:
        for folder in sibling(store, "states").glob("*/"):
            if folder.name in runs:  # a note in a stranger's store must not name a path
                shutil.rmtree(folder)
        _remove_uploads(store, remaining, _remove_jobs(store, runs))
    except (OSError, ValueError) as error:
        notices.append(
            f"The folders .states, .jobs and .uploads beside {store} may still hold files of the deleted "
            f"run ({error}). Remove them by hand."
        )
    for backup in store.parent.glob(f"{glob.escape(store.name)}.format-*.backup"):
        try:
            _erase_from_backup(backup, runs)
        except DepthcalError as error:
            notices.append(
                f"The backup {backup} may still hold the deleted run's text. Remove it, unless you need "
                f"it for an earlier depthcal. {error.message}"
            )
    try:
        database.compact(store, forget=[NOTE + run for run in noted])
    except DepthcalError as error:
        notices.append(
            f"A deleted run's text is still in the bytes of the store, so do not pass the file on yet. "
            f"The next command tries again to erase it. {error.message}"
        )
    return notices
