"""A model that stays warm in a process of its own, for questions typed into the dashboard.

The two sides talk in lines of JSON. The worker ends when its input closes.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import asdict, replace
from typing import Any

from depthcal import prompts
from depthcal.errors import DepthcalError, InputError
from depthcal.measure import asking, models
from depthcal.measure.workers import LocalWorker, require_engine
from depthcal.records import Question, RunSpec
from depthcal.store import Store

NEW_TOKENS = 24
Report = Callable[[str, float | None], object]  # what is happening, and the share done if known


class LiveModel:
    """The dashboard's side. One question at a time, whoever asks."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._turn = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._asked = 0

    def ask(
        self, model: str, spec: dict[str, Any] | None, question: Question, report: Report
    ) -> dict[str, Any]:
        """The row that a run would store, under a run's `spec` or the default settings."""
        require_engine()
        with self._turn:
            if self._process is None or self._process.poll() is not None:
                report("Starting the engine", None)
                command = [sys.executable, "-m", __name__, str(self._store.path)]
                self._process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
                )
            assert self._process.stdin and self._process.stdout
            self._asked += 1
            request = {"number": self._asked, "model": model, "spec": spec, "question": asdict(question)}
            print(json.dumps(request), file=self._process.stdin, flush=True)
            # Replies to a question whose asker left the page are passed over.
            for reply in (r for r in map(json.loads, self._process.stdout) if r["number"] == self._asked):
                if "error" in reply:
                    raise InputError(reply["error"])
                if "row" in reply:
                    return reply["row"]
                report(reply["doing"], reply["share"])
        raise DepthcalError("The model's process ended, most likely for lack of memory. Try a smaller model.")


def _download(source: models.ModelSource, report: Report) -> None:
    sizes = models.sizes(source)
    if not sizes.missing:
        return
    with ThreadPoolExecutor(1) as pool:
        fetching = pool.submit(models.fetch, source)
        while wait([fetching], timeout=0.5).not_done:
            arrived = sum(
                file.stat().st_size for file in (sizes.folder.parents[1] / "blobs").glob("*") if file.exists()
            )
            report(f"Downloading {sizes.total / 1e9:.1f} GB", min(arrived / sizes.total, 1))
        fetching.result()


class _Server:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.loaded: object = None
        self.worker: LocalWorker | None = None

    def answer(self, request: dict[str, Any], report: Report) -> dict[str, Any]:
        question = Question.from_json(request["question"])
        if request["spec"]:
            spec = RunSpec(**request["spec"])
            source = models.relocate(request["model"], spec.revision, self.store)
        else:
            from depthcal.engine import loading

            source = models.locate(request["model"], self.store)
            dtype = loading.native_dtype(loading.pick_device())
            spec = RunSpec(
                revision=source.revision, benchmark="", wording=prompts.WORDING_VERSION, dtype=dtype
            )
        wanted = (spec.revision, spec.dtype, spec.lens, spec.chat)
        if self.worker is None or wanted != self.loaded:
            self.worker = None  # frees the old model first
            _download(source, report)
            report("Loading the model", None)
            self.worker, self.loaded = LocalWorker(source, spec), wanted
        tokens = None if question.options else spec.max_new_tokens or NEW_TOKENS
        self.worker.spec = replace(spec, max_new_tokens=tokens)
        report("Reading every layer", None)
        return asking.ask(self.worker, question)[0]


def _serve(store: Store) -> None:
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever libraries print must stay out of the channel
    server = _Server(store)
    for request in map(json.loads, sys.stdin):

        def send(number: int = request["number"], **message: Any) -> None:
            print(json.dumps({"number": number} | message), file=channel, flush=True)

        try:
            send(row=server.answer(request, lambda doing, share: send(doing=doing, share=share)))
        except DepthcalError as error:
            send(error=str(error))


if __name__ == "__main__":
    _serve(Store(sys.argv[1]))
