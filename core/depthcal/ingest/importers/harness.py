"""The logs of samples that lm-evaluation-harness writes."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np

from depthcal.files import cells
from depthcal.files.formats import cell_text
from depthcal.files.json_rows import read_json
from depthcal.ingest.importers import harness_tasks
from depthcal.ingest.importers.logs import SEVERAL_RIGHT, Log, Sample
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions, Numbering
from depthcal.records.hashing import JsonObject
from depthcal.records.questions import LETTERS, MOST_OPTIONS

_NAME = re.compile(
    r"samples_(.+?)(?:_(\d{4}-\d\d-\d\dT[\d.-]+?))?(?: \(\d+\))?\.jsonl?(?:\.gz)?", re.IGNORECASE
)
_COLUMNS = {"id": "doc_id", "question": "arguments", "answer": "target", "probabilities": "filtered_resps"}


def is_log(start: bytes) -> bool:
    """Whether a file that starts in this way holds the harness's samples."""
    return b'"filtered_resps"' in start and b'"doc_id"' in start


def task_of(path: Path) -> harness_tasks.TaskName:
    """The task that a log's name gives."""
    match = _NAME.fullmatch(path.name)
    return harness_tasks.parse(match[1] if match else path.name.partition(".")[0])


class _UnusableError(Exception):
    """Its message completes "N rows ..."."""


@dataclass(frozen=True, slots=True, kw_only=True)
class _Read:
    """A sample whose target may name its gold in several ways."""

    item: str
    prompt: str
    options: list[str]
    scores: list[float]
    golds: dict[Numbering, int]
    logged: bool | None  # the harness's own verdict

    def agrees(self, way: Numbering) -> bool:
        return way in self.golds and self.logged in (None, self.golds[way] == np.argmax(self.scores))


def _requests(sample: JsonObject) -> list[list[str]]:
    """Each option's context and continuation. Mutual information asks each again, without context."""
    arguments = sample["arguments"]
    listed = arguments
    if isinstance(arguments, dict):
        numbered = (arguments[f"gen_args_{at}"] for at in range(len(arguments)))
        listed = [(request["arg_0"], request["arg_1"]) for request in numbered]
    requests, half = [[cell_text(part) for part in request[:2]] for request in listed], len(listed) // 2
    first, second = requests[:half], requests[half:]
    is_repeated = [text.strip() for _, text in first] == [text.strip() for _, text in second]
    is_bare = "acc_mutual_info" in sample or not any(context.strip() for context, _ in second)
    return first if half > 1 and is_repeated and is_bare else requests


def _target(sample: JsonObject) -> str:
    listed = cells.as_list(target := cell_text(sample["target"]).strip())
    labels = (sample.get("doc") or {}).get("mc2_targets", {}).get("labels", ())
    is_mc2 = (
        "mc1" not in sample and sum(map(int, labels)) > 1 and len(labels) == len(sample["filtered_resps"])
    )
    is_a_share = 0 < cells.number(cell_text(sample.get("acc", ""))) < 1
    if (
        is_a_share
        or (is_mc2 and "acc" not in sample)
        or (listed and len(set(listed)) > 1 and all(map(str.isdecimal, listed)))
    ):
        raise _UnusableError(SEVERAL_RIGHT)
    return listed[0] if listed and len(listed) == 1 else target


def _golds(sample: JsonObject, options: list[str], best: int, logged: bool | None) -> dict[Numbering, int]:
    target = _target(sample)
    if (
        len(set(options)) == 1
    ):  # as in Winogrande, the options lie in the context, and the target is what follows
        answer = cell_text((sample.get("doc") or {}).get("answer", ""))
        if answer.isdecimal() and 1 <= int(answer) <= len(options):
            return {"from-1": int(answer) - 1}
        return {"from-1": best if logged else 1 - best} if logged is not None and len(options) == 2 else {}
    found: dict[Numbering, int] = {}
    if re.fullmatch(r"[0-9]{1,3}", target):
        found["from-0"] = int(target)
    if target in options:
        found["text"] = best if logged and options[best] == target else options.index(target)
    if target in set(LETTERS):
        found["letters"] = LETTERS.index(target)
    return {way: at for way, at in found.items() if at < len(options)}


def _read_sample(sample: JsonObject) -> _Read:
    replies, requests = sample["filtered_resps"], _requests(sample)
    if not 2 <= len(requests) <= MOST_OPTIONS or not all(isinstance(reply, list) for reply in replies):
        raise _UnusableError("hold no log-likelihoods of several options")
    scores = [cells.score(str(reply[0])) for reply in replies[: len(requests)]]
    if len(scores) < len(requests) or np.isnan(scores).any() or max(scores) == -math.inf:
        raise _UnusableError("lack a log-likelihood")
    options, doc = [text.strip() for _, text in requests], sample.get("doc") or {}
    logged = cells.truth(cell_text(sample.get("acc", "")))
    link = f"{doc['link']}/{doc['question_number']}" if "flores_passage" in doc else None
    return _Read(
        item=cells.identifier(cell_text(link or doc.get("sample_id") or doc.get("id") or sample["doc_id"])),
        prompt=requests[0][0],
        options=options,
        scores=scores,
        golds=_golds(sample, options, int(np.argmax(scores)), logged),
        logged=logged,
    )


def _convention(path: Path, found: list[_Read], told: Numbering | None) -> Numbering:
    """How the targets are written: the way that fits most samples, and the accuracy that was logged."""
    fits = {way: sum(read.agrees(way) for read in found) for way in get_args(Numbering)}
    best = [way for way, count in fits.items() if count == max(fits.values())]
    differ = any(len({read.golds[way] for way in best if way in read.golds}) > 1 for read in found)
    if told is None and differ and all(read.logged is None for read in found):
        raise InputError(
            f"The targets in {path.name} can be read in more than one way, and it logs no accuracy to tell. "
            f"Say which with {setting('answers')}: {' or '.join(best)}."
        )
    return told or best[0]


def read(path: Path, told: FileOptions) -> Log:
    """One file of samples."""
    folder = path.resolve().parent.name
    model = folder.replace("__", "/") if "__" in folder else "imported"
    log, found = Log(path=path, model=model, task=task_of(path), columns=_COLUMNS), {}
    for number, sample in enumerate(read_json(path, told.encoding), 1):
        try:
            if "mc2" in re.split("[_-]", log.task.family):
                raise _UnusableError(SEVERAL_RIGHT)
            found[number] = _read_sample(sample)
            log.unused = [key for key in sample if key not in (*_COLUMNS.values(), "doc", "acc")]
        except _UnusableError as problem:
            log.problems[str(problem)].append(number)
        except (LookupError, TypeError, AttributeError, ValueError):
            log.problems["are not samples of the harness"].append(number)

    way, disagreeing = _convention(path, list(found.values()), told.answers), 0
    for number, each in found.items():
        own = next(
            (other for other in (way, *each.golds) if each.agrees(other)), next(iter(each.golds), None)
        )
        if own is None:
            log.problems["have a target that is no option"].append(number)
            continue
        disagreeing += not each.agrees(own)
        gold = each.golds[own]
        log.samples.append(
            Sample(
                row=number,
                item=each.item,
                prompt=each.prompt,
                options=each.options,
                scores=each.scores,
                gold=gold,
            )
        )
    if disagreeing:
        log.notices.append(
            f"On {disagreeing} sample(s) of {path.name}, the logged accuracy is not what the target and the "
            "log-likelihoods give. Those two are used."
        )
    return log.checked()
