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
from functools import partial
from typing import cast

import numpy as np

from depthcal.models import asking, backends, locating, sources
from depthcal.models.base import DeviceOptions
from depthcal.models.endpoint import Endpoint
from depthcal.models.local import LocalBackend
from depthcal.questions import prompts
from depthcal.records import serializing
from depthcal.records.errors import DepthcalError, InputError
from depthcal.records.hashing import JsonObject
from depthcal.records.questions import RENDERING_VERSION, Question, Task
from depthcal.records.results import Generated, Item, LayerReadings, MatchResults, Scored, Thought
from depthcal.records.runs import RunSpec
from depthcal.records.settings import RecordedLens
from depthcal.store import Store

NEW_TOKENS = 24
Report = Callable[[str, float | None], object]  # what is happening, and the share done if known


def _with_arrays(saved: JsonObject, *names: str) -> JsonObject:
    return saved | {name: np.array(saved[name]) for name in names}


def _readings(saved: JsonObject) -> dict[RecordedLens, LayerReadings]:
    arrays = ("logprobs", "entropy", "top_probs", "top_label")
    return {
        cast(RecordedLens, recorded_lens): LayerReadings(**_with_arrays(found, *arrays))
        for recorded_lens, found in saved.items()
    }


def _item(question: Question, saved: JsonObject) -> Item:
    """Rebuild an item from its JSON, in which arrays have become lists."""
    result = saved["result"]
    result["thought"] = result["thought"] and serializing.from_json(Thought, result["thought"])
    if question.options:
        read = {
            "readings": _readings(result["readings"]),
            "rotated": tuple(map(_readings, result["rotated"])),
        }
        return Item(question, Scored(**result | read))
    generated = Generated(**_with_arrays(result, "token_logprobs", "entropy", "p_true"))
    return Item(question, generated, MatchResults(**saved["matches"]))


class LiveModel:
    """The dashboard's handle on the model's process. It asks one question at a time, for all viewers."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._turn = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._asked = 0

    def ask(self, model: str, run: str | None, question: Question, report: Report, think: int = 0) -> Item:
        """Ask as a run asked, or under the default settings, with a budget of `think` tokens of thought."""
        with self._turn:
            if self._process is None or self._process.poll() is not None:
                report("Starting the engine", None)
                command = [sys.executable, "-m", __name__, str(self._store.path)]
                self._process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
                )
            assert self._process.stdin and self._process.stdout
            self._asked += 1
            request = {"number": self._asked, "model": model, "run": run, "question": question.to_json()}
            print(json.dumps(request | {"think": think}), file=self._process.stdin, flush=True)
            # Replies to a question whose asker left the page are passed over.
            for reply in (r for r in map(json.loads, self._process.stdout) if r["number"] == self._asked):
                if "error" in reply:
                    raise InputError(reply["error"])
                if "item" in reply:
                    return _item(question, reply["item"])
                report(reply["doing"], reply["share"])
        raise DepthcalError("The model's process ended, most likely for lack of memory. Try a smaller model.")


def _download(source: locating.ModelSource, report: Report) -> None:
    sizes = locating.sizes(source)
    if not sizes.missing:
        return
    with ThreadPoolExecutor(1) as pool:
        fetching = pool.submit(locating.fetch, source)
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
        self.backend: LocalBackend | Endpoint | None = None

    def _model(self, name: str, run: str | None) -> tuple[sources.Source, RunSpec]:
        info = self.store.find(run) if run else None
        if info and info.spec:
            return sources.find_again(info, lookup=self.store.get_metadata), info.spec
        source = locating.locate(name, self.store.get_metadata)
        return source, RunSpec(
            revision=source.revision,
            benchmark="",
            wording=prompts.WORDING_VERSION,
            rendering=RENDERING_VERSION,
            dtype=backends.native_dtype(source, DeviceOptions()),
        )

    def answer(self, request: JsonObject, report: Report) -> Item:
        question = Question.from_json(request["question"])
        source, spec = self._model(request["model"], request["run"])
        think = request["think"] or None
        spec = replace(spec, think=think, orders=None if think else spec.orders)
        wanted = (spec.revision, spec.base, spec.tokenizer, spec.dtype, spec.chat, spec.rendering)
        if self.backend is None or wanted != self.loaded:
            self.backend = None  # frees the old model first
            if isinstance(source, locating.ModelSource):
                _download(source, report)
            report("Loading the model", None)
            self.backend, self.loaded = backends.here(source, spec, DeviceOptions()), wanted
        if question.options:
            self.backend.spec = replace(spec, max_new_tokens=None)
        else:
            self.backend.spec = replace(
                spec, max_new_tokens=spec.max_new_tokens or NEW_TOKENS, scoring=None, orders=None
            )
        report("Thinking" if think else "Reading every layer", None)
        return asking.ask(
            backends.in_orders(self.backend, self.backend.spec), Task(question), keep_states=False
        )


def _serve(store: Store) -> None:
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever libraries print must stay out of the channel
    server = _Server(store)

    def send(number: int, **message: object) -> None:
        print(json.dumps({"number": number} | message, default=np.ndarray.tolist), file=channel, flush=True)

    def report(number: int, doing: str, share: float | None) -> None:
        send(number, doing=doing, share=share)

    for request in map(json.loads, sys.stdin):
        try:
            send(request["number"], item=asdict(server.answer(request, partial(report, request["number"]))))
        except DepthcalError as error:
            send(request["number"], error=error.message)


if __name__ == "__main__":
    _serve(Store(sys.argv[1]))
