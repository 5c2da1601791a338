"""The logs of samples that lm-evaluation-harness writes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from depthcal import languages
from depthcal.errors import InputError
from depthcal.files import cells
from depthcal.files.formats import cell_text
from depthcal.files.json_rows import read_json
from depthcal.files.tables import name_rows
from depthcal.files.text import read_bytes
from depthcal.importers.imported import Predictions
from depthcal.records.files import FileOptions
from depthcal.records.keys import JsonObject
from depthcal.records.measurements import Choices
from depthcal.records.questions import LETTERS

_NAME = re.compile(r"samples_(.+?)(?:_(\d{4}-\d\d-\d\dT[\d.-]+?))?\.jsonl?(?:\.gz)?")
# Tasks whose name holds no language code.
_ONE_LANGUAGE = {
    "en": "mmlu arc hellaswag piqa sciq openbookqa boolq copa truthfulqa commonsense gpqa",
    "ko": "kobest kmmlu haerae",
    "zh": "cmmlu ceval",
    "ar": "arabicmmlu",
    "tr": "turkishmmlu",
}


class NoProbabilitiesError(InputError):
    """A log of generated text."""


@dataclass(frozen=True, slots=True, kw_only=True)
class _Sample:
    row: int
    language: str
    item: str
    subject: str
    prompt: str
    options: list[str]
    scores: list[float]
    gold: int


def is_log(path: Path) -> bool:
    """Whether a file holds the harness's samples."""
    start = read_bytes(path)[:2_000_000].replace(b"\0", b"")
    return b'"filtered_resps"' in start and b'"doc_id"' in start


def task_of(path: Path) -> tuple[str, str, str]:
    """(family, language, subject): `global_mmlu_de_stem` gives (`global_mmlu`, `de`, `stem`)."""
    match = _NAME.fullmatch(path.name)
    task = match[1] if match else path.name.partition(".")[0]
    parts = task.split("_")
    for at, part in enumerate(parts[1:], 1):
        after = parts[at + 1] if at + 1 < len(parts) else ""
        scripted = re.fullmatch("[A-Z][a-z]{3}", after)
        # A subject can hold a two-letter word, as mmlu_us_foreign_policy does.
        if (len(part) == 2 and parts[0] != "mmlu") or scripted:
            width = 2 if scripted or (len(after) == 2 and after != "us") else 1
            with suppress(InputError):
                code = languages.normalise("_".join(parts[at : at + width]))
                if scripted or languages.name(code) != code:
                    return "_".join(parts[:at]), code, "_".join(parts[at + width :])
    known = (code for code, names in _ONE_LANGUAGE.items() if parts[0] in names.split())
    language = next(known, languages.UNDETERMINED)
    if "mmlu" in parts[0] or parts[0] == "ceval":
        return parts[0], language, "_".join(parts[1:])
    return task, language, ""


def _requests(sample: JsonObject) -> list[list[object]]:
    arguments = sample["arguments"]
    return [list(a.values()) for a in arguments.values()] if isinstance(arguments, dict) else arguments


def _gold(sample: JsonObject, options: list[str], scores: list[float]) -> int | None:
    """The option that the target names. Where it could name several, the logged accuracy decides."""
    target = str(sample["target"]).strip()
    found = [int(target)] if re.fullmatch(r"[0-9]{1,2}", target) else []
    found += [index for index, option in enumerate(options) if option == target]
    found += [LETTERS.index(target)] if target in set(LETTERS) else []
    logged = cells.truth(str(sample.get("acc", "")))
    best = int(np.argmax(scores))
    return next((at for at in found if at < len(options) and logged in (None, at == best)), None)


def _read_log(path: Path, options: FileOptions) -> tuple[list[_Sample], dict[str, list[int]]]:
    _, language, subject = task_of(path)
    language = cells.language(options.language or language, options)
    items: list[_Sample] = []
    problems: dict[str, list[int]] = defaultdict(list)
    for number, sample in enumerate(read_json(path, options.encoding), 1):
        try:
            replies, requests = sample["filtered_resps"], _requests(sample)
            if not 2 <= len(replies) <= len(LETTERS) or not all(isinstance(r, list) for r in replies):
                problems["hold no log-likelihoods of 2 to 26 options"].append(number)
                continue
            scores = [cells.number(str(reply[0])) for reply in replies]
            choices = [cell_text(request[1]).strip() for request in requests]
            if np.isnan(scores).any() or len(choices) != len(scores):
                problems["lack a log-likelihood"].append(number)
            elif (gold := _gold(sample, choices, scores)) is None:
                problems["have a target that is no option"].append(number)
            else:
                doc = sample.get("doc") or {}
                link = f"{doc['link']}/{doc['question_number']}" if "flores_passage" in doc else None
                own = link or doc.get("sample_id") or doc.get("id") or sample["doc_id"]
                items.append(
                    _Sample(
                        row=number,
                        language=language,
                        item=cell_text(f"{subject}/{own}" if subject else own),
                        subject=subject,
                        prompt=cell_text(requests[0][0]),
                        options=choices,
                        scores=scores,
                        gold=gold,
                    )
                )
        except (LookupError, TypeError, AttributeError):
            problems["are not samples of the harness"].append(number)
    if not items:
        raise NoProbabilitiesError(
            f"{path.name} holds no probabilities: its samples {next(iter(problems), 'are missing')}. "
            "A log of generated text gives no confidence. Run the harness on a multiple_choice task."
        )
    return items, problems


def group(paths: Sequence[Path]) -> list[list[Path]]:
    """The logs of one model and task family make one run. A task that was run twice makes two."""
    groups: dict[tuple[Path, str, int], list[Path]] = defaultdict(list)
    seen: list[tuple[Path, tuple[str, str, str]]] = []
    for path in sorted(paths):
        task = (path.parent, task_of(path))
        groups[path.parent, task[1][0], seen.count(task)].append(path)
        seen.append(task)
    return list(groups.values())


def _choices(samples: Sequence[_Sample]) -> Choices:
    logprobs = np.full((len(samples), 1, max(len(sample.scores) for sample in samples)), -np.inf)
    for row, sample in enumerate(samples):
        scores = np.maximum(np.array(sample.scores) - max(sample.scores), -1e4)
        logprobs[row, 0, : len(scores)] = scores - np.logaddexp.reduce(scores)
    return Choices(
        layer_numbers=(1,),
        language=np.array([sample.language for sample in samples], dtype=object),
        item=np.array([sample.item for sample in samples], dtype=object),
        subject=np.array([sample.subject for sample in samples], dtype=object),
        gold=np.array([sample.gold for sample in samples]),
        n_options=np.array([len(sample.scores) for sample in samples]),
        logprobs=logprobs,
    )


def parse(paths: Sequence[Path], options: FileOptions | None = None) -> Predictions:
    """The logs of one `group`, as one run."""
    found: dict[tuple[str, str], _Sample] = {}
    notices, skipped = [], 0
    for path in paths:
        samples, problems = _read_log(path, options or FileOptions())
        for sample in samples:
            if found.setdefault((sample.language, sample.item), sample) is not sample:
                problems["repeat an id"].append(sample.row)
        notices += name_rows(path, problems)
        skipped += sum(map(len, problems.values()))
    ordered = [found[key] for key in sorted(found, key=lambda key: (key[0] != "en", key))]
    prompts = [sample.prompt for sample in ordered]
    folder = paths[0].resolve().parent.name
    return Predictions(
        model=folder.replace("__", "/") if "__" in folder else "imported",
        benchmark=task_of(paths[0])[0],
        measurements=_choices(ordered),
        texts={"question": prompts, "prompt": prompts, "options": [sample.options for sample in ordered]},
        files=paths,
        skipped=skipped,
        notices=notices,
    )
