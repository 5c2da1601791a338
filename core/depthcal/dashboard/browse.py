"""Lists of questions, and one question in full."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import pandas as pd
import streamlit as st
from numpy.typing import NDArray
from streamlit.delta_generator import DeltaGenerator

from depthcal.api import figures, items
from depthcal.api.trace import ItemTrace
from depthcal.api.viewed import ViewedRun
from depthcal.dashboard import frame, show, url
from depthcal.display import columns
from depthcal.display.columns import Column
from depthcal.display.sentences import runs
from depthcal.display.sentences.words import layer_name
from depthcal.records import languages
from depthcal.records.questions import Question
from depthcal.records.runs import Kind

PAGE_SIZE = 100
_LABEL_LENGTH = 110
_DETAIL_WIDTHS = (2, 3)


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


def in_english(run: ViewedRun, question: Question) -> None:
    """Draw a question in English, if it is in another language and the run has both."""
    if question.language != "en" and (english := items.in_english(run, question.id)):
        show.question(english.question)


def detail(
    run: ViewedRun,
    trace: ItemTrace,
    layer: int,
    name: str,
    *,
    translation: bool = True,
    places: Sequence[DeltaGenerator] = (),
) -> None:
    """Draw a question beside its path through the layers, in two `places` or else in new columns."""
    left, right = places or st.columns(_DETAIL_WIDTHS, gap="medium")
    with left:
        card(trace, layer)
        if translation:
            in_english(run, trace.item.question)
    with right:
        if trace.generated:
            show.small("The probability that each layer gives each token of the answer.")
        show.chart(figures.question(run, trace, layer), f"{name}-path")


def one_line(text: str) -> str:
    """Shorten a question to the entry of a menu."""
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
    first = url.choice("Showing", "from", pages, menu=True, width=260)
    return listed.iloc[first - 1 : first - 1 + PAGE_SIZE], first


@frame.fragment
def listing(
    run: ViewedRun,
    listed: pd.DataFrame,
    layer: int,
    name: str,
    shown: Sequence[Column],
    *,
    folded: bool = False,
) -> None:
    """Draw one chosen question in full, above a page of the list. The download has every row."""
    start = listed.head(PAGE_SIZE)
    url.belong_to(hash((name, len(listed), *start["language"], *start["item"])), "from", "question")
    places = st.columns(_DETAIL_WIDTHS, gap="medium")
    table = st.expander("The whole list", key=f"open-{name}", on_change="rerun") if folded else st.container()
    with table:
        page, first = _page_of(listed)
    rows = {
        f"{row['language']}/{row['item']}": row
        for row in page.fillna({"question": page["item"]}).to_dict("records")
    }
    labels = {
        key: f"{rank}. {languages.name(row['language'])}: {one_line(row['question'])}"
        for rank, (key, row) in enumerate(rows.items(), first)
    }
    with places[0]:
        chosen = rows[url.choice("Question", "question", labels, menu=True)]
    detail(run, items.trace(run, chosen["language"], chosen["item"]), layer, name, places=places)
    with table, st.container(gap=None, key=f"list-{name}"):
        described = [columns.LANGUAGE, columns.text("question", "Question"), *shown]
        if not folded or st.session_state[f"open-{name}"]:
            show.bare_table(items.with_option_texts(run, page), described)
        show.download(listed, name)


def answer_columns(run: ViewedRun) -> list[Column]:
    """Return what a list can show of the right answer and the model's."""
    if run.info.kind is Kind.STATED:
        return []
    return [columns.text("gold", "Right"), columns.text("answer", "Answer")]


def any_question(run: ViewedRun, among: NDArray | None = None) -> ItemTrace:
    """Draw menus for any question of the run, and return the chosen one.

    With `among`, the positions of some items, a language that has any of their questions offers only those.
    """
    left, right = st.columns([1, 3])
    with left:
        names = {code: languages.name(code) for code in run.languages}
        first = None if among is None else run.data.language_codes[among[0]]
        code = url.choice("Language", "in", names, first, menu=True)
    listed = items.in_language(run, code)
    if among is not None and (wanted := listed["item"].isin(run.data.item[among])).any():
        listed = listed[wanted]
    # A menu tells its entries apart by their labels, so each has its number.
    numbered = enumerate(zip(listed["item"], listed["question"], strict=True), 1)
    labels = {item: f"{number}. {one_line(text)}" for number, (item, text) in numbered}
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
