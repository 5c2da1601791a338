"""A model's thought, with its answer at each place where a budget cut it."""

from collections.abc import Iterable

import streamlit as st

from depthcal.api.trace import ItemTrace
from depthcal.display import markup
from depthcal.display.sentences.thinking import ending

_TEMPLATE = markup.environment("depthcal.dashboard").get_template("thought.html")


def _answer(trace: ItemTrace) -> str:
    option, confidence = trace.choice()
    said = f"“{trace.generated.answer}”" if trace.generated else option or "no option"
    verdict = (
        (", right" if trace.data.correct[0, -1] else ", wrong") if trace.item.question.right_answers else ""
    )
    return f"{said}, {confidence:.0%} sure{verdict}"


def card(traces: Iterable[ItemTrace]) -> None:
    """Draw one question's thought, given its traces from the smallest budget up."""
    parts, so_far = list[tuple[str, str]](), ""
    for trace in traces:
        thought = trace.item.result and trace.item.result.thought
        text = thought.text if thought else ""
        remark = f"{ending(thought) if thought else 'Before it thinks'}: {_answer(trace)}"
        # A finished thought is the same under all larger budgets.
        if not parts or (text, remark) != (so_far, parts[-1][1]):
            parts.append((text.removeprefix(so_far).strip(), remark))
        so_far = text
    st.html(_TEMPLATE.render(parts=parts, has_text=any(text for text, _ in parts)))
