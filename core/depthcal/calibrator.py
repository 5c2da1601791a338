"""A fitted method and its abstention thresholds, as a file to take away."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from depthcal import languages
from depthcal.analysis.abstention import AS_IT_IS, Frozen
from depthcal.datasets.tables import formats
from depthcal.errors import InputError
from depthcal.measure import asking, models, saving
from depthcal.measure.head import mix_states
from depthcal.measure.workers import LocalWorker
from depthcal.methods import METHODS
from depthcal.methods.base import ANY
from depthcal.records import LETTERS, Question, RunInfo, Settings, View
from depthcal.store import Store, loading, rows
from depthcal.trajectories import Trajectories

FORMAT = 1
_KIND = "depthcal-calibrator"
_ON_CONFIDENCE = ("final", "base-rate", "platt-per-language", "isotonic")
_ON_LONE_CONFIDENCE = ("temperature", "temperature-per-language")


@dataclass(frozen=True, slots=True)
class Answer:
    """A model's answer, with its calibrated confidence."""

    answer: str  # the option's letter, or the short answer; "" if the model named no option
    text: str  # the option's text, or the short answer
    confidence: float
    abstain: bool  # true below the certified threshold, and always where none was certified


def _shots(store: Store, data: Trajectories) -> dict[str, dict[str, Any]]:
    """Per language and subject, the solved examples that the run used."""
    keys = {
        (code, subject): saving.shots_key(code, subject)
        for code, part in data.by_language()
        for subject in sorted(set(part.subject))
    }
    stored = store.results(data.info.run, list(keys.values()))
    if len(stored) < len(keys):
        raise InputError(
            "This k-shot run was shared without its text, and a calibrator needs its solved "
            f"examples. Add them with `depthcal attach {data.info.run} --data FOLDER`."
        )
    found: dict[str, dict[str, Any]] = {}
    for (code, subject), key in keys.items():
        shots = json.loads(stored[key])
        if shots not in found.setdefault(code, {}).values():
            found[code][subject] = shots
    return found


def describe(store: Store, data: Trajectories, frozen: Frozen, target: float) -> dict[str, Any]:
    """The content of a calibrator file."""
    if data.view.confidence == "scaled-mean":
        raise InputError("A calibrator does its own scaling. Export it with --confidence geometric-mean.")
    info, table = data.info, frozen.table(target)
    certified = table.dropna(subset="threshold")
    lone = not data.has_options or data.view.readout == "vocabulary"
    return {
        "format": _KIND,
        "version": FORMAT,
        "method": frozen.method.id,
        "needs_model": frozen.method.id not in _ON_CONFIDENCE + _ON_LONE_CONFIDENCE * lone,
        "run": {
            name: getattr(info, name) for name in ("run", "model", "benchmark", "layers", "spec", "details")
        },
        "data_fingerprint": data.fingerprint,
        "view": asdict(data.view),
        "settings": asdict(frozen.method.settings),
        "target_error": target,
        "status": dict(zip(table["language"], table["status"], strict=True)),
        "thresholds": dict(zip(certified["language"], certified["threshold"].tolist(), strict=True)),
        # Where only the model's own confidence could be certified, that one decides.
        "raw_thresholds": {
            row["language"]: row["raw_threshold"]
            for row in table.to_dict("records")
            if row["status"] == AS_IT_IS and np.isnan(row["threshold"])
        },
        "samples": max(row["samples"] for row in store.index(info.run))
        * (data.view.confidence == "self-consistency"),
        "shots": _shots(store, data) if info.spec.get("shots") else {},
        "params": frozen.method.params,
    }


class Calibrator:
    """Made by `depthcal export --format calibrator`, and opened by `load_calibrator`."""

    def __init__(self, content: dict[str, Any], model: str | None = None) -> None:
        self._content, self._model = content, model
        self._info = RunInfo(**content["run"])
        self._view = View(**content["view"])
        self._method = METHODS[content["method"]](Settings(**content["settings"]))
        self._method.params = {ANY: content["params"][ANY]} | content["params"]
        self._worker: LocalWorker | None = None
        self.method: str = content["method"]
        self.thresholds: dict[str, float] = dict(content["thresholds"])

    def _abstains(self, language: str, confidence: float, raw: float) -> bool:
        if language in self._content["raw_thresholds"]:
            return bool(raw < self._content["raw_thresholds"][language])
        return bool(confidence < self.thresholds.get(language, np.inf))

    def calibrate(self, confidence: float, language: str = languages.UNDETERMINED) -> Answer:
        """Calibrate a confidence that you already have. It needs no model, and the answer is ""."""
        if self._content["needs_model"]:
            raise InputError(
                f"The method {self.method} needs more than a confidence. Use answer(), or export "
                "a calibrator with --method platt-per-language."
            )
        if not 0 <= confidence <= 1:
            raise InputError(f"A confidence lies between 0 and 1, and {confidence!r} does not.")
        code = languages.normalise(language)
        row = {"language": code, "item": "", "subject": "", "confidence": [confidence], "correct": [False]}
        lone = RunInfo(run="", model="", benchmark="", layers=1, spec={"imported": True})
        calibrated = float(
            self._method.apply(loading.from_rows(rows.table([row]), lone, View())).confidence[0]
        )
        return Answer("", "", calibrated, self._abstains(code, calibrated, confidence))

    def _loaded(self) -> LocalWorker:
        if self._info.imported:
            raise InputError("This calibrator was fitted on imported predictions, with no model to ask.")
        if self._worker is None:
            spec = asking.spec_of(self._info)
            self._worker = LocalWorker(
                models.relocate(self._info.model, spec.revision, None, self._model), spec
            )
        return self._worker

    def _shots(self, question: Question) -> tuple[Question, ...]:
        if not self._info.spec.get("shots"):
            return ()
        by_subject = self._content["shots"].get(question.language)
        if by_subject is None:
            raise InputError(
                f"This calibrator's prompt has solved examples, and none in {question.language!r}. "
                f"Ask in one of: {', '.join(self._content['shots'])}."
            )
        shots = by_subject.get(question.subject) or next(iter(by_subject.values()))
        return tuple(Question.from_json(shot) for shot in shots)

    def answer(
        self,
        question: str,
        options: Sequence[str] = (),
        *,
        language: str = "en",
        context: str = "",
        subject: str = "",
    ) -> Answer:
        """Ask the model, which is loaded on first use, in the way that the run asked it."""
        asked = asking.question(question, options, language, context=context, subject=subject)
        if bool(options) == self._info.short_answer:
            raise InputError(
                "This calibrator was fitted on short answers. Give no options."
                if options
                else "This calibrator was fitted on multiple-choice questions. Give the options."
            )
        worker = self._loaded()
        samples = self._content["samples"]
        row, states = asking.ask(worker, asked, self._shots(asked), samples=samples)
        if self._view.confidence == "verbalized" and row["verbalized"] is None:
            return Answer(row["answer"], row["answer"], float("nan"), abstain=True)
        data = asking.as_trajectories(row, states, self._info, self._view)
        self._method.mixer = partial(mix_states, lambda: worker.engine)
        prediction = self._method.apply(data)
        confidence, chosen = float(prediction.confidence[0]), int(prediction.answer[0])
        abstain = self._abstains(asked.language, confidence, data.confidence[0, -1])
        if not options:
            return Answer(row["answer"], row["answer"], confidence, abstain)
        if chosen < 0:
            return Answer("", "", confidence, abstain=True)
        return Answer(LETTERS[chosen], asked.options[chosen], confidence, abstain)


def load_calibrator(
    path: str | os.PathLike[str],
    model: str | os.PathLike[str] | None = None,
    *,
    system: str | None = None,
    template: str | None = None,
) -> Calibrator:
    """Open a calibrator file.

    Args:
        path: The file that `depthcal export --format calibrator` wrote.
        model: Where the model is, if not on the Hub under its measured name. It must be the very
            model that was measured.
        system: The system prompt that you expect. Another than the run's is refused.
        template: Likewise, the prompt template.
    """
    path = Path(path)
    try:
        content = json.loads(formats.read_bytes(path))
        if content["format"] != _KIND:
            raise ValueError("it is another kind of file")
        if content["version"] > FORMAT or content["method"] not in METHODS:
            raise InputError(f"{path.name} was written by a newer depthcal. Upgrade depthcal.")
        calibrator = Calibrator(content, None if model is None else os.fspath(model))
        run = RunInfo(**content["run"])
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path.name} is not a depthcal calibrator, or is damaged ({error}). "
            "Export it again with `depthcal export --format calibrator`."
        ) from error
    for name, given in (("system", system), ("template", template)):
        if given is not None and given != run.spec.get(name):
            raise InputError(
                f"This calibrator was fitted with another prompt: its {name} is "
                f"{run.spec.get(name, 'the default')!r}. Measure and calibrate with yours."
            )
    if model is not None and not run.imported:
        models.relocate(run.model, run.spec["revision"], None, os.fspath(model))
    return calibrator
