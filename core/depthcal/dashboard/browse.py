"""Lists of questions, and one question in full."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import pandas as pd
import streamlit as st

from depthcal.api import figures, items
from depthcal.api.trace import ItemTrace
from depthcal.api.viewed import ViewedRun
from depthcal.dashboard import frame, show, url
from depthcal.display import columns
from depthcal.display.columns import Column
from depthcal.display.sentences import runs
from depthcal.display.sentences.words import layer_name
from depthcal.records import languages
from depthcal.records.runs import Kind

PAGE_SIZE = 100
_LABEL_LENGTH = 110


def card(trace: ItemTrace, layer: int | None = None) -> None:
    """Draw a question, with the option that a layer and the last chose, and how surely."""
    numbers, remarks = trace.data.layer_numbers, defaultdict(list)
    for number in dict.fromkeys([numbers[-1] if layer is None else layer, numbers[-1]]):
        option, confidence = trace.choice(number)
        remarks[option].append(f"{layer_name(number, numbers).lower()}: {confidence:.0%}")
    said = trace.generated.answer if trace.generated else trace.choice()[0] if trace.item.predicted else None
    show.question(trace.item.question, remarks, said, trace.classes)


def pick_layer(numbers: Sequence[int], default: int, label: str = "Layer") -> int:
    """Draw a slider over some layers, whose choice follows the user from page to page."""
    return url.slider(label, "layer", numbers, default, width=520) if len(numbers) > 1 else default


def detail(run: ViewedRun, trace: ItemTrace, layer: int, name: str, *, translation: bool = True) -> None:
    """Draw a question beside its path through the layers, and in English where the run has that."""
    question = trace.item.question
    left, right = st.columns([2, 3], gap="medium")
    with left:
        card(trace, layer)
        if translation and question.language != "en" and (english := items.in_english(run, question.id)):
            show.question(english.question)
    with right:
        if trace.generated:
            show.small("The probability that each layer gives each token of the answer.")
        show.chart(figures.question(run, trace, layer), f"{name}-path")


def _one_line(text: str) -> str:
    lines = (" ".join(line.split()) for line in text.splitlines() if line.strip())
    return " · ".join(lines)[:_LABEL_LENGTH]


def _page_of(listed: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Return the rows of the chosen page, and the rank of the first."""
    if len(listed) <= PAGE_SIZE:
        return listed, 1
    starts = range(0, len(listed), PAGE_SIZE)
    pages = {
        start + 1: f"{start + 1:,} to {min(start + PAGE_SIZE, len(listed)):,} of {len(listed):,}"
        for start in starts
    }
    first = url.choice("Showing", "from", pages, menu=True)
    return listed.iloc[first - 1 : first - 1 + PAGE_SIZE], first


@frame.fragment
def listing(run: ViewedRun, listed: pd.DataFrame, layer: int, name: str, shown: Sequence[Column]) -> None:
    """Draw one chosen question in full, above a page of the list. The download has every row."""
    left, right = st.columns([3, 1]) if len(listed) > PAGE_SIZE else (st.container(), st.container())
    with right:
        page, first = _page_of(listed)
    rows = {
        f"{row['language']}/{row['item']}": row
        for row in page.fillna({"question": page["item"]}).to_dict("records")
    }
    labels = {
        key: f"{rank}. {languages.name(row['language'])}: {_one_line(row['question'])}"
        for rank, (key, row) in enumerate(rows.items(), first)
    }
    with left:
        chosen = rows[url.choice("Question", "question", labels, menu=True)]
    detail(run, items.trace(run, chosen["language"], chosen["item"]), layer, name)
    with st.container(gap=None):
        show.bare_table(page, [columns.LANGUAGE, columns.text("question", "Question"), *shown])
        show.download(listed, name)


def answer_columns(run: ViewedRun) -> list[Column]:
    """Return what a list can show of the right answer and the model's."""
    if run.info.kind is Kind.STATED:
        return []
    return [columns.text("gold", "Right"), columns.text("answer", "Answer")]


def any_question(run: ViewedRun) -> ItemTrace:
    """Draw menus for any question of the run, and return the chosen one."""
    left, right = st.columns([1, 3])
    with left:
        code = url.choice("Language", "in", {code: languages.name(code) for code in run.languages}, menu=True)
    listed = items.in_language(run, code)
    # A menu tells its entries apart by their labels, so each has its number.
    numbered = enumerate(zip(listed["item"], listed["question"], strict=True), 1)
    labels = {item: f"{number}. {_one_line(text)}" for number, (item, text) in numbered}
    with right:
        return items.trace(run, code, url.choice("Question (type to search)", "item", labels, menu=True))


def drill_down(
    run: ViewedRun, code: str, layer: int, bin_: int | None, *, on_close: Callable[[], None]
) -> None:
    """Show the questions behind a heatmap cell or a reliability bin, in a window above the page."""
    listed = items.in_bin(run, layer, code if code in run.languages else None, bin_)
    where = f"{languages.label(code)}, {layer_name(layer, run.layer_numbers).lower()}"

    def draw() -> None:
        show.text(f"{where}: {runs.listed_items(listed)}")
        listing(run, listed, layer, "questions", [*answer_columns(run), columns.CONFIDENCE, columns.VERDICT])

    if not listed.empty:
        frame.dialog("The questions behind it", draw, on_close)


def clicked(name: str, count: int) -> list[str] | None:
    """Return the `count` values of a click that the URL holds under this name. The last is a number."""
    parts = url.get(name).split(",")
    if len(parts) != count or not parts[-1].isdecimal():
        return None
    url.publish(name, url.get(name))
    return parts
