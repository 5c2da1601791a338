"""The reader for the sample logs of lm-evaluation-harness."""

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
from depthcal.ingest.importers.logs import SEVERAL_RIGHT, Log, Sample, UnusableSampleError
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions, Numbering
from depthcal.records.hashing import JsonObject
from depthcal.records.questions import LETTERS, MOST_OPTIONS

_NAME = re.compile(
    r"samples_(.+?)(?:_(\d{4}-\d\d-\d\dT[\d.-]+?))?(?: \(\d+\))?\.jsonl?(?:\.gz)?", re.IGNORECASE
)
_COLUMNS = {"id": "doc_id", "question": "arguments", "answer": "target", "probabilities": "filtered_resps"}


def is_log(start: bytes) -> bool:
    """Return whether a file that starts with these bytes holds the harness's samples."""
    return b'"filtered_resps"' in start and b'"doc_id"' in start


def task_of(path: Path) -> harness_tasks.TaskName:
    """Return the task named in a log's file name."""
    match = _NAME.fullmatch(path.name)
    return harness_tasks.parse(match[1] if match else path.name.partition(".")[0])


@dataclass(frozen=True, slots=True, kw_only=True)
class _ParsedSample:
    """A sample, with its gold option under each convention that fits its target."""

    item: str
    prompt: str
    options: list[str]
    scores: list[float]
    golds: dict[Numbering, int]
    logged: bool | None  # the harness's own verdict

    def agrees(self, convention: Numbering) -> bool:
        """Return whether the target fits this convention, and the result matches the logged verdict."""
        return convention in self.golds and self.logged in (
            None,
            self.golds[convention] == np.argmax(self.scores),
        )


def _requests(sample: JsonObject) -> list[list[str]]:
    """Return each option's context and continuation, without the repeats made for mutual information."""
    arguments = sample["arguments"]
    listed = arguments
    if isinstance(arguments, dict):
        numbered = (arguments[f"gen_args_{index}"] for index in range(len(arguments)))
        listed = [(request["arg_0"], request["arg_1"]) for request in numbered]
    requests, half = [[cell_text(part) for part in request[:2]] for request in listed], len(listed) // 2
    first, second = requests[:half], requests[half:]
    is_repeated = [text.strip() for _, text in first] == [text.strip() for _, text in second]
    is_bare = "acc_mutual_info" in sample or not any(context.strip() for context, _ in second)
    return first if half > 1 and is_repeated and is_bare else requests


def _target(sample: JsonObject) -> str:
    """Return a sample's target, or raise if the sample has several right options."""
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
        raise UnusableSampleError(SEVERAL_RIGHT)
    return listed[0] if listed and len(listed) == 1 else target


def _golds(sample: JsonObject, options: list[str], best: int, logged: bool | None) -> dict[Numbering, int]:
    """Return the index of the gold option under each convention that fits the target."""
    target = _target(sample)
    # In tasks like Winogrande, the options are in the context, and all continuations are the same.
    if len(set(options)) == 1:
        answer = cell_text((sample.get("doc") or {}).get("answer", ""))
        if answer.isdecimal() and 1 <= int(answer) <= len(options):
            return {"from-1": int(answer) - 1}
        return {"from-1": best if logged else 1 - best} if logged is not None and len(options) == 2 else {}
    golds: dict[Numbering, int] = {}
    if re.fullmatch(r"[0-9]{1,3}", target):
        golds["from-0"] = int(target)
    if target in options:
        golds["text"] = best if logged and options[best] == target else options.index(target)
    if target in set(LETTERS):
        golds["letters"] = LETTERS.index(target)
    return {convention: index for convention, index in golds.items() if index < len(options)}


def _read_sample(sample: JsonObject) -> _ParsedSample:
    replies, requests = sample["filtered_resps"], _requests(sample)
    if not 2 <= len(requests) <= MOST_OPTIONS or not all(isinstance(reply, list) for reply in replies):
        raise UnusableSampleError("hold no log-likelihoods of several options")
    scores = [cells.score(str(reply[0])) for reply in replies[: len(requests)]]
    if len(scores) < len(requests) or np.isnan(scores).any() or max(scores) == -math.inf:
        raise UnusableSampleError("lack a log-likelihood")
    options, doc = [text.strip() for _, text in requests], sample.get("doc") or {}
    logged = cells.truth(cell_text(sample.get("acc", "")))
    link = f"{doc['link']}/{doc['question_number']}" if "flores_passage" in doc else None
    return _ParsedSample(
        item=cells.identifier(cell_text(link or doc.get("sample_id") or doc.get("id") or sample["doc_id"])),
        prompt=requests[0][0],
        options=options,
        scores=scores,
        golds=_golds(sample, options, int(np.argmax(scores)), logged),
        logged=logged,
    )


def _convention(path: Path, samples: list[_ParsedSample], numbering: Numbering | None) -> Numbering:
    """Return the convention for targets under which most samples match their logged accuracy."""
    fits = {
        convention: sum(sample.agrees(convention) for sample in samples) for convention in get_args(Numbering)
    }
    best = [convention for convention, count in fits.items() if count == max(fits.values())]
    differ = any(
        len({sample.golds[convention] for convention in best if convention in sample.golds}) > 1
        for sample in samples
    )
    if numbering is None and differ and all(sample.logged is None for sample in samples):
        raise InputError(
            f"The targets in {path.name} can be read in more than one way, and no logged accuracy decides "
            f"it. Say which with {setting('answers')}: {' or '.join(best)}."
        )
    return numbering or best[0]


def read(path: Path, options: FileOptions) -> Log:
    """Read one file of samples."""
    folder = path.resolve().parent.name
    model = folder.replace("__", "/") if "__" in folder else "imported"
    log, by_row = Log(path=path, model=model, task=task_of(path), columns=_COLUMNS), {}
    for number, sample in enumerate(read_json(path, options.encoding), 1):
        try:
            if "mc2" in re.split("[_-]", log.task.family):
                raise UnusableSampleError(SEVERAL_RIGHT)
            by_row[number] = _read_sample(sample)
            log.unused = [key for key in sample if key not in (*_COLUMNS.values(), "doc", "acc")]
        except UnusableSampleError as problem:
            log.problems[str(problem)].append(number)
        except (LookupError, TypeError, AttributeError, ValueError):
            log.problems["are not samples of the harness"].append(number)

    convention, disagreeing = _convention(path, list(by_row.values()), options.answers), 0
    for number, parsed in by_row.items():
        fitting = next(
            (other for other in (convention, *parsed.golds) if parsed.agrees(other)),
            next(iter(parsed.golds), None),
        )
        if fitting is None:
            log.problems["have a target that is not an option"].append(number)
            continue
        disagreeing += not parsed.agrees(fitting)
        gold = parsed.golds[fitting]
        log.samples.append(
            Sample(
                row=number,
                item=parsed.item,
                prompt=parsed.prompt,
                options=parsed.options,
                scores=parsed.scores,
                gold=gold,
            )
        )
    if disagreeing:
        log.notices.append(
            f"On {disagreeing} sample(s) of {path.name}, the logged accuracy is not what the target and the "
            "log-likelihoods give. The logged accuracy is ignored."
        )
    return log.checked()
