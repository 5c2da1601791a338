"""Lists of questions, and one question in full."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import pandas as pd
import streamlit as st

from depthcal.api.items import ItemTrace
from depthcal.api.run import Run
from depthcal.dashboard import frame, show, url
from depthcal.display import columns
from depthcal.display.columns import Column
from depthcal.display.sentences import runs
from depthcal.display.sentences.words import layer_name
from depthcal.records import languages
from depthcal.records.runs import Kind
from depthcal.records.settings import Bins

PAGE_SIZE = 100
_LABEL_LENGTH = 110


def card(case: ItemTrace, layer: int | None = None) -> None:
    """A question, with the option that a layer and the last chose, and how surely."""
    numbers, remarks = case.data.layer_numbers, defaultdict(list)
    for number in dict.fromkeys([numbers[-1] if layer is None else layer, numbers[-1]]):
        option, confidence = case.choice(number)
        remarks[option].append(f"{layer_name(number, numbers).lower()}: {confidence:.0%}")
    show.question(case.item.question, remarks, case.generated.answer if case.generated else None)


def pick_layer(numbers: Sequence[int], default: int, label: str = "Layer") -> int:
    """A slider over some layers, whose choice follows the user from page to page."""
    return url.slider(label, "layer", numbers, default, width=520) if len(numbers) > 1 else default


def detail(run: Run, case: ItemTrace, layer: int, name: str, *, translation: bool = True) -> None:
    """A question beside its path through the layers, and in English where the run has that."""
    question = case.item.question
    left, right = st.columns([2, 3], gap="medium")
    with left:
        card(case, layer)
        if translation and question.language != "en" and (english := run.questions.in_english(question.id)):
            show.question(english.question)
    with right:
        if case.generated:
            show.small("The probability that each layer gives each token of the answer.")
        show.chart(run.figures.question(case, layer, animated=True), f"{name}-path")


def _one_line(text: str) -> str:
    lines = (" ".join(line.split()) for line in text.splitlines() if line.strip())
    return " · ".join(lines)[:_LABEL_LENGTH]


def _page_of(items: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """The rows of the chosen page, and the rank of the first."""
    if len(items) <= PAGE_SIZE:
        return items, 1
    starts = range(0, len(items), PAGE_SIZE)
    pages = {
        start + 1: f"{start + 1:,} to {min(start + PAGE_SIZE, len(items)):,} of {len(items):,}"
        for start in starts
    }
    first = url.choice("Showing", "from", pages, menu=True)
    return items.iloc[first - 1 : first - 1 + PAGE_SIZE], first


@frame.fragment
def listing(run: Run, items: pd.DataFrame, layer: int, name: str, shown: Sequence[Column]) -> None:
    """One chosen question in full, above a page of the list. The download has every row."""
    left, right = st.columns([3, 1]) if len(items) > PAGE_SIZE else (st.container(), st.container())
    with right:
        page, first = _page_of(items)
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
    detail(run, run.questions.case(chosen["language"], chosen["item"]), layer, name)
    with st.container(gap=None):
        show.bare_table(page, [columns.LANGUAGE, columns.text("question", "Question"), *shown])
        show.download(items, name)


def answer_columns(run: Run) -> list[Column]:
    """What a list can show of the right answer and the model's."""
    if run.info.kind is Kind.STATED:
        return []
    return [columns.text("gold", "Right"), columns.text("answer", "Answer")]


def any_question(run: Run) -> ItemTrace:
    """Menus for any question of the run."""
    left, right = st.columns([1, 3])
    with left:
        code = url.choice("Language", "in", {code: languages.name(code) for code in run.languages}, menu=True)
    items = run.questions.in_language(code)
    # A menu tells its entries apart by their labels, so each has its number.
    numbered = enumerate(zip(items["item"], items["question"], strict=True), 1)
    labels = {item: f"{number}. {_one_line(text)}" for number, (item, text) in numbered}
    with right:
        return run.questions.case(code, url.choice("Question (type to search)", "item", labels, menu=True))


def drill_down(
    run: Run, code: str, layer: int, bins: Bins, bin_: int | None, *, on_close: Callable[[], None]
) -> None:
    """The questions behind a heatmap cell or a reliability bin, in a window above the page."""
    items = run.questions.behind(layer, code if code in run.languages else None, bin_, bins)
    where = f"{languages.label(code)}, {layer_name(layer, run.layer_numbers).lower()}"

    def draw() -> None:
        show.text(f"{where}: {runs.listed_items(items)}")
        listing(run, items, layer, "questions", [*answer_columns(run), columns.CONFIDENCE, columns.VERDICT])

    if not items.empty:
        frame.dialog("The questions behind it", draw, on_close)


def clicked(name: str, count: int) -> list[str] | None:
    """The `count` values of a click that the URL holds under this name. The last is a number."""
    parts = url.get(name).split(",")
    if len(parts) != count or not parts[-1].isdecimal():
        return None
    url.publish(name, url.get(name))
    return parts
