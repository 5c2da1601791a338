"""The reader for lighteval's details files, in both the current and the earlier layout."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from depthcal.files import cells
from depthcal.files.columns import Layout
from depthcal.files.tables import read_table
from depthcal.ingest.importers import harness_tasks
from depthcal.ingest.importers.logs import SEVERAL_RIGHT, Log, Sample
from depthcal.questions.published import requiring
from depthcal.records.file_options import FileOptions
from depthcal.records.questions import MOST_OPTIONS

_NAME = re.compile(r"details_(.+?)(?:_\d{4}-\d\d-\d\dT[\d.-]+?)?\.\w+", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\dT.*")
_LAYOUT = Layout(
    {
        "answer": "doc.gold_index gold_index answer",
        "options": "doc.choices choices",
        "probabilities": "model_response.logprobs predictions",
        "question": "doc.query example full_prompt",
        "id": "doc.id",
        "task": "doc.task_name",
    },
    requiring("answer options probabilities"),
)


def is_log(start: bytes, end: bytes) -> bool:
    """Return whether a file's first and last bytes show lighteval details. Parquet names its columns last."""
    return any(
        b"gold_index" in part and (b"model_response" in part or b"pred_logits" in part)
        for part in (start, end)
    )


def _task(path: Path, stored: str) -> harness_tasks.TaskName:
    """Parse `suite|name|shots` from the stored name, or else the file name, which may have lost its bars."""
    match = _NAME.fullmatch(path.name)
    parts = (stored or (match[1] if match else path.stem)).split("|")
    name = next((part for part in reversed(parts) if not part.isdecimal()), parts[0])
    task = harness_tasks.parse(name)
    shots = next((part for part in parts if part.isdecimal()), "0")
    return task if shots == "0" else replace(task, family=f"{task.family}, {shots}-shot")


def _model(path: Path) -> str:
    """Return the model's name from a path such as details/OWNER/MODEL/DATE, or else "imported"."""
    folders = [name for name in path.resolve().parent.parts if not _DATE.fullmatch(name)]
    return (
        "/".join(folders[len(folders) - folders[::-1].index("details") :])
        if "details" in folders[-3:-1]
        else "imported"
    )


def _scores(cell: str) -> list[float]:
    """Parse a cell's log-likelihoods. The earlier layout pairs each with whether it is the greedy choice."""
    return [cells.score((cells.as_list(entry) or [entry])[0]) for entry in cells.as_list(cell) or ()]


def read(path: Path, file_options: FileOptions) -> Log:
    """Read one details file."""
    table = read_table(path, _LAYOUT, file_options)
    rows = table.rows()
    task = _task(path, rows[min(rows)].get("task", ""))
    log = Log(
        path=path, model=_model(path), task=task, columns=table.headers, unused=[c.name for c in table.unused]
    )
    for position, (number, row) in enumerate(rows.items()):
        options = cells.as_list(row["options"]) or []
        scores, golds = (
            _scores(row["probabilities"])[: len(options)],
            cells.as_list(row["answer"]) or [row["answer"]],
        )
        if (
            not 2 <= len(scores) == len(options) <= MOST_OPTIONS
            or np.isnan(scores).any()
            or max(scores) == -math.inf
        ):
            log.problems["hold no log-likelihoods of several options"].append(number)
        elif len(set(golds)) > 1:
            log.problems[SEVERAL_RIGHT].append(number)
        elif not golds[0].isdecimal() or int(golds[0]) >= len(options):
            log.problems["have a gold index that is out of range"].append(number)
        else:
            item, prompt = row.get("id") or str(position), row.get("question", "")
            log.samples.append(
                Sample(
                    row=number, item=item, prompt=prompt, options=options, scores=scores, gold=int(golds[0])
                )
            )
    return log.checked()
