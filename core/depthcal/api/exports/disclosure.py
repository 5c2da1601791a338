"""Whether an export holds text, and the line that tells the user which. `store.sharing` does the hiding."""

from pathlib import Path

from depthcal import questions
from depthcal.api.exports.settings import Export
from depthcal.api.story import MOST_EXAMPLES
from depthcal.display.sentences.words import listed
from depthcal.records.errors import InputError, setting
from depthcal.records.runs import RunInfo
from depthcal.store import reading
from depthcal.store.snapshot import Snapshot

_REPORTS = ("html", "latex", "lessons")


def is_published(info: RunInfo) -> bool:
    """Return whether a run's questions are those of a built-in benchmark, which anyone can read."""
    return info.spec is not None and not info.spec.source and info.spec.benchmark in questions.BENCHMARKS


def _has_own_prompt(info: RunInfo) -> bool:
    return info.spec is not None and bool(info.spec.system or info.spec.template)


def holds_text(info: RunInfo, export: Export) -> bool:
    """Return whether an export is to hold a run's text, or refuse if it cannot do without.

    A report is made to be published, so by default it holds text only of a published benchmark. The other
    formats hold the data itself, and by default its text too.
    """
    if export.text is None:
        return export.format not in _REPORTS or is_published(info)
    if not export.text and export.format in ("bundle", "calibrator"):
        has_examples = export.format == "calibrator" and info.spec is not None and info.spec.shots > 0
        if has_examples or _has_own_prompt(info):
            needed = "system prompt or template" if _has_own_prompt(info) else "solved examples"
            raise InputError(
                f"A {export.format} of the run {info.run} cannot be without text, because it needs the run's "
                f"{needed}. Leave out {setting('text', False)}, or share the figures with "
                f"{setting('format', 'csv')} {setting('table', 'metrics')}."
            )
    return export.text


def _texts(snapshot: Snapshot, export: Export) -> list[str]:
    """Return the kinds of text that an export holds."""
    info = snapshot.info
    has_questions, has_prompts, has_answers, has_examples = reading.kinds_of_text(snapshot)
    content = (
        (export.table or "predictions") if export.format in ("csv", "parquet", "xlsx") else export.format
    )
    has_items = content in ("bundle", "predictions", "answers")
    kinds = {
        "the questions": has_items and (has_prompts or (has_questions and content != "predictions")),
        "the gold answers": has_items and has_questions and not info.imported,
        "the model's thoughts": content in ("bundle", "predictions", "thoughts")
        and has_prompts
        and info.think > 0,
        "the model's answers": has_items and has_answers,
        f"at most {MOST_EXAMPLES} questions with their answers": content == "html"
        and (has_questions or has_answers),
        "at most one question, as an example": content in ("latex", "lessons")
        and has_questions
        and info.layers > 1,
        "the solved examples": has_examples and content in ("bundle", "predictions", "calibrator"),
        "your system prompt or template": snapshot.scope.text and _has_own_prompt(info),
        "the names of the labels": bool(info.classes or (info.spec and info.spec.labels)),
    }
    return [kind for kind, is_held in kinds.items() if is_held]


def line(snapshot: Snapshot, export: Export, path: Path) -> str:
    """Say which run an export wrote, and what text it holds."""
    info, texts = snapshot.info, _texts(snapshot, export)
    held = listed(texts) if texts else "no text of a question, an answer or a prompt"
    way_in = (
        f" {setting('text', True)} lets it quote examples."
        if export.text is None and not snapshot.scope.text
        else ""
    )
    return f"Wrote the run {info.run} ({info.title}) to {path}. It holds {held}.{way_in}"
