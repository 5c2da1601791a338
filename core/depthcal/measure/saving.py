"""Turn the engine's results into rows, score short answers, and write a batch."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from depthcal.datasets import matching
from depthcal.datasets.selection import Task
from depthcal.errors import DepthcalError
from depthcal.measure.plan import Plan
from depthcal.records import Generated, Measurement, Question, RunInfo, Skipped
from depthcal.store import Store, rows

Result = Measurement | Generated | Skipped


def generated_row(question: Question, result: Generated, rule: str = "unicode") -> dict[str, Any]:
    """Every rule's verdict is stored, so that a run exported without gold text can switch rules."""
    answer, gold, language = result.answer, question.gold, question.language
    verdicts = {
        "exact": matching.exact_match(answer, gold, language),
        "prem": matching.prem(answer, gold),
        "unicode": matching.unicode_match(answer, gold, language),
    }
    agreeing = [matching.unicode_match(sample, [answer], language) for sample in result.samples]
    return verdicts | {
        "prompt": result.prompt,
        "tokens": result.tokens,
        "unknown_tokens": result.unknown_tokens,
        "answer": answer,
        "answer_tokens": result.answer_tokens,
        "token_logprobs": result.token_logprobs.tolist(),
        "confidence": np.exp(result.token_logprobs.mean(axis=1, dtype=float)).tolist(),
        "correct": [verdicts[rule]] * len(result.entropy),
        "entropy": result.entropy.tolist(),
        "p_true": result.p_true.tolist(),
        "verbal_reply": result.verbal_reply,
        "verbalized": matching.stated_confidence(result.verbal_reply),
        "samples": result.samples or None,
        "consistency": np.mean(agreeing) if agreeing else None,
        "f1": matching.token_f1(answer, gold, language),
    }


def _row(plan: Plan, task: Task, result: Measurement | Generated) -> dict[str, Any]:
    question = task.question
    row = rows.question_row(question, task.digest)
    if isinstance(result, Measurement):
        return row | rows.measurement_row(result)
    if plan.benchmark.lists_options:
        row["gold_unlisted"] = matching.prem_form(question.gold[0]) not in matching.prem_form(question.text)
    graded_answer, verdict = plan.graded.get(task.key, (None, None))
    row["graded"] = verdict if graded_answer == result.answer else None
    return row | generated_row(question, result, plan.benchmark.rule)


def shots_key(language: str, subject: str) -> str:
    return f"text/shots/{language}/{subject}"


def shots(tasks: Sequence[Task]) -> dict[str, bytes]:
    """The solved examples, which a calibrator needs to ask a new question in the same way."""
    used = {shots_key(t.question.language, t.question.subject): t.shots for t in tasks if t.shots}
    return {key: json.dumps([asdict(shot) for shot in found]).encode() for key, found in used.items()}


def save(store: Store, info: RunInfo, plan: Plan, done: Sequence[tuple[Task, Result]]) -> None:
    """One transaction. The states are on disk before any row points at them."""
    items = [_row(plan, task, result) for task, result in done if not isinstance(result, Skipped)]
    states = [r.states for _, r in done if isinstance(r, Measurement) and r.states is not None]
    if states:
        try:
            name = store.states(info.run).write(states)
        except OSError as error:
            raise DepthcalError(
                f"Could not save hidden states beside {store.path} ({error.strerror}). What was "
                "stored is safe. Check that the folder is writable and the disk has room, or run "
                "again with --states none."
            ) from error
        for index, item in enumerate(items):
            item |= {"state_file": name, "state_row": index}
    skipped = [
        rows.question_row(task.question, task.digest) | {"reason": result.reason}
        for task, result in done
        if isinstance(result, Skipped)
    ]
    store.write(
        info,
        items=rows.table(items),
        skipped=rows.table(skipped, rows.SKIPPED),
        results=shots([task for task, _ in done]),
        remember=plan.remember,
    )
