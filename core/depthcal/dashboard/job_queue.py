"""A queue of depthcal commands that outlives the dashboard's tabs.

Each job is a few small files in a folder beside the store. One detached worker runs them in order.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from depthcal.files.writing import replacing
from depthcal.records.errors import DepthcalError
from depthcal.records.hashing import JsonObject

PROGRESS_VARIABLE = "DEPTHCAL_PROGRESS_FILE"
ACTIVE = ("queued", "running")
if sys.platform == "win32":
    _DETACHED = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
else:
    _DETACHED = {"start_new_session": True}


def write_json(path: Path, content: object) -> None:
    """Write JSON atomically, so that a reader sees the old content or the new."""
    with replacing(path, durable=False) as draft:
        draft.write_text(json.dumps(content), encoding="utf-8")


def _read_json(path: Path) -> JsonObject:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}


@dataclass(frozen=True, slots=True)
class Progress:
    """The progress that a job's command reports."""

    done: int = 0
    total: int = 0  # 0 while it loads
    speed: str = ""
    left: float | None = None  # seconds
    notices: Sequence[str] = ()  # with their settings yet to be named
    run: str = ""  # the one that it measures


@dataclass(frozen=True, slots=True)
class Job:
    """A queued command and its status."""

    id: str
    title: str
    arguments: list[str]
    status: Literal["queued", "running", "done", "failed", "cancelled", "interrupted"]
    cause: str
    progress: Progress


class Queue:
    """The jobs of one store."""

    def __init__(self, store: Path) -> None:
        self.store = store
        self.folder = store.with_name(f"{store.name}.jobs")

    def _file(self, job: str, suffix: str) -> Path:
        return self.folder / f"{job}.{suffix}"

    def _update(self, job: str, **changes: object) -> None:
        write_json(self._file(job, "job"), _read_json(self._file(job, "job")) | changes)

    def _has_worker(self) -> bool:
        try:
            with FileLock(self.folder / "worker.lock", blocking=False):
                return False
        except Timeout:
            return True

    def jobs(self) -> list[Job]:
        """Return the jobs, oldest first."""
        found = []
        for path in sorted(self.folder.glob("*.job")):
            if not (saved := _read_json(path)):
                continue
            # A new job's worker needs a moment to start.
            if saved["status"] in ACTIVE and time.time() - saved["queued"] > 30 and not self._has_worker():
                saved = _read_json(path) or saved
                saved["status"] = "interrupted" if saved["status"] in ACTIVE else saved["status"]
            progress = Progress(**_read_json(self._file(path.stem, "progress")))
            found.append(
                Job(path.stem, saved["title"], saved["arguments"], saved["status"], saved["cause"], progress)
            )
        return found

    def submit(self, title: str, arguments: list[str]) -> None:
        """Queue the command `depthcal` with these arguments, and make sure that a worker runs."""
        job = f"{time.time_ns()}"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._update(job, title=title, arguments=arguments, status="queued", cause="", queued=time.time())
        except OSError as error:
            raise DepthcalError(
                f"Could not queue the job beside {self.store} ({error.strerror}). "
                "Check that the folder is writable and the disk has room."
            ) from error
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.Popen([sys.executable, "-m", __name__, str(self.store)], **quiet, **_DETACHED)  # type: ignore[call-overload]

    def cancel(self, job: Job) -> None:
        """Stop a job. What it has measured stays."""
        self._file(job.id, "cancel").touch()
        if job.status == "queued":
            self._update(job.id, status="cancelled")

    def resume(self, job: Job) -> None:
        """Queue a job's command again. It computes only what the store lacks."""
        self.submit(job.title, job.arguments)
        self.dismiss(job)

    def dismiss(self, job: Job) -> None:
        """Forget a job that has ended."""
        for path in self.folder.glob(f"{job.id}.*"):
            path.unlink(missing_ok=True)

    def _execute(self, job: Job) -> None:
        self._update(job.id, status="running")
        log, cancel = self._file(job.id, "log"), self._file(job.id, "cancel")
        variables = {
            "DEPTHCAL_STORE": str(self.store),
            PROGRESS_VARIABLE: str(self._file(job.id, "progress")),
            "PYTHONIOENCODING": "utf-8",
        }
        with log.open("wb") as errors:
            command = [sys.executable, "-m", "depthcal", *job.arguments]
            child = subprocess.Popen(
                command, env=os.environ | variables, stdout=subprocess.DEVNULL, stderr=errors
            )
            while child.poll() is None:
                if cancel.exists():
                    child.terminate()
                time.sleep(0.1)
        if child.returncode == 0 or cancel.exists():
            self._update(job.id, status="done" if child.returncode == 0 else "cancelled")
            return
        last = log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
        killed = "The system ended the job, most likely for lack of memory. Try a smaller model."
        self._update(
            job.id, status="failed", cause=last.removeprefix("Error: ") if child.returncode > 0 else killed
        )

    def work(self) -> None:
        """Run the queued jobs one by one, until none is left."""
        with FileLock(self.folder / "worker.lock"):
            for job in self.jobs():
                if job.status == "running":  # left by a worker that died
                    self._update(job.id, status="interrupted")
            while waiting := [job for job in self.jobs() if job.status == "queued"]:
                self._execute(waiting[0])


if __name__ == "__main__":
    Queue(Path(sys.argv[1])).work()
