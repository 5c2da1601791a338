"""Text, tables and charts. Whatever may come from a user is escaped, and never read as Markdown.

A term of art is explained below the first of them that uses it on a page.
"""

import codecs
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NoReturn

import pandas as pd
import streamlit as st

from depthcal.api.figures import Chart
from depthcal.dashboard import browser, cache, url
from depthcal.dashboard.naming import as_widget
from depthcal.dashboard.page_state import NothingMoreError, explained
from depthcal.display import charts, markup
from depthcal.display.columns import Column
from depthcal.display.sentences import terms
from depthcal.files import table_writing
from depthcal.records import languages
from depthcal.records.errors import worded
from depthcal.records.questions import Question, option_label

_TEMPLATES = markup.environment("depthcal.dashboard")


def _explanations(text: str) -> str:
    new = terms.found_in(text, explained())
    explained().update(new)
    return markup.TEMPLATES.get_template("terms.html").render(terms=new)


def _draw(template: str, *, about: str = "", **values: object) -> None:
    """Draw a template, and explain the new terms in the text `about`."""
    st.html(_TEMPLATES.get_template(template).render(values) + _explanations(about))


def _worded(sentences: Sequence[str]) -> list[str]:
    return [cache.for_viewer(worded(sentence, as_widget)) for sentence in sentences if sentence]


def _paragraph(style: str, sentence: str, label: str = "") -> None:
    for said in _worded([sentence]):
        _draw("paragraph.html", about=said, style=style, sentence=said, label=label)


def title(question: str, lead: str = "") -> None:
    """Draw the question that a page answers."""
    st.title(question, anchor=False)
    _paragraph("dc-lead", lead)


def answer(sentence: str, of: str = "") -> None:
    """Draw the answer to that question, under the name of the run that gives it."""
    _paragraph("dc-answer", sentence, of)


def section(heading: str, explanation: str = "") -> None:
    """Draw a part of a page."""
    st.header(heading, anchor=False)
    small(explanation)


def text(sentence: str) -> None:
    """Draw a paragraph."""
    _paragraph("dc-text", sentence)


def small(sentence: str) -> None:
    """Draw a remark."""
    _paragraph("dc-small", sentence)


def note(*sentences: str, kind: Literal["", "warning", "error", "verdict"] = "") -> None:
    """Draw a box, with a paragraph for each sentence."""
    said = _worded(sentences)
    _draw("note.html", about="" if kind == "error" else " ".join(said), kind=kind, sentences=said)


def folded(
    line: str,
    sentences: Sequence[str] = (),
    *,
    meanings: Mapping[str, str] | None = None,
    code: Sequence[str] = (),
    kind: Literal["", "warning"] = "",
) -> None:
    """Draw one line that opens, in the browser alone, to paragraphs, named meanings or code."""
    named = {name: worded(meaning, as_widget) for name, meaning in (meanings or {}).items()}
    code = [cache.for_viewer(lines) for lines in code]
    _draw("folded.html", line=line, sentences=_worded(sentences), meanings=named, code=code, kind=kind)


def tabs(label: str, name: str, views: Mapping[str, tuple[str, Callable[[], None]]]) -> None:
    """Draw buttons for views, each with its title. Only the chosen one is computed and drawn."""
    chosen = url.buttons(
        label, name, {key: title for key, (title, _) in views.items()}, label_visibility="collapsed"
    )
    views[chosen][1]()


def stop(sentence: str = "") -> NoReturn:
    """Say what to do, and end the page."""
    if sentence:
        note(sentence)
    raise NothingMoreError


def download(table: pd.DataFrame, name: str) -> None:
    """Draw a button that saves every row of a table."""
    st.download_button(
        "CSV",
        lambda: (
            codecs.BOM_UTF8 + table_writing.to_csv(table)
        ),  # without that mark, Excel garbles other scripts
        f"{name}.csv",
        "text/csv",
        key=f"download-{name}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )


def bare_table(rows: pd.DataFrame, shown: Sequence[Column], *, marked: str = "", bold: bool = False) -> None:
    """Draw a table with no download."""
    drawn = markup.table(rows, shown, marked=marked, bold=bold, naming=as_widget)
    st.html(str(drawn) + _explanations(" ".join(column.title for column in shown)))


def table(
    rows: pd.DataFrame, shown: Sequence[Column], name: str, *, marked: str = "", bold: bool = False
) -> None:
    """Draw a table. Rows with a true `marked` column are tinted, and `bold` marks each column's best."""
    with st.container(gap=None):
        bare_table(rows, shown, marked=marked, bold=bold)
        download(rows, name)


def chart(drawn: Chart | None, name: str, *, on_click: Callable[[list[object]], None] | None = None) -> None:
    """Draw a chart, with its data to download. `on_click` gets the custom data of a clicked point."""
    if drawn is None:
        return
    clicks = st.session_state.setdefault("clicks", 0)
    key = f"chart-{name}-{clicks if on_click else ''}"

    def selected() -> None:
        points = st.session_state[key]["selection"]["points"]
        if on_click and (
            data := next((point["customdata"] for point in points if "customdata" in point), None)
        ):
            on_click(list(data.values()) if isinstance(data, Mapping) else data)
            st.session_state["clicks"] += 1  # a chart under a new key has nothing selected

    with st.container(gap=None):
        st.plotly_chart(
            charts.on_a_phone(drawn.figure) if browser.is_narrow() else drawn.figure,
            key=key,
            config=charts.CONFIG | ({"displayModeBar": False} if browser.is_narrow() else {}),
            on_select=selected if on_click else "ignore",
            selection_mode="points",
        )
        if explanations := _explanations(charts.words_of(drawn.figure)):
            st.html(explanations)
        download(drawn.table, name)


def question(
    asked: Question,
    remarks: Mapping[str, list[str]] | None = None,
    answer: str | None = None,
    classes: Sequence[str] = (),
) -> None:
    """Draw a question as typed, with remarks beside its options or with the model's short answer."""
    language = languages.name(asked.language)
    _draw(
        "card.html",
        question=asked,
        language=language,
        remarks=remarks or {},
        answer=answer,
        option_label=classes.__getitem__ if classes else option_label,
        is_classified=bool(classes),
    )
