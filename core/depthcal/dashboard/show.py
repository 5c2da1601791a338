"""Text, tables and charts. Whatever may come from a user is escaped, and never read as Markdown."""

import codecs
import re
from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files
from typing import Literal, NoReturn, Protocol

import pandas as pd
import streamlit as st

from depthcal import charts, languages
from depthcal.dashboard import url
from depthcal.dashboard.naming import as_widget
from depthcal.errors import DepthcalError, worded
from depthcal.records.questions import Question, option_label
from depthcal.reports import markup, tables
from depthcal.reports.columns import Column
from depthcal.run.figures import Chart

_TEMPLATES = markup.environment("depthcal.dashboard")
_LOGO = files(__package__).joinpath("logo.svg").read_text(encoding="utf-8")
_STYLE = files(__package__).joinpath("style.css").read_text(encoding="utf-8")
_STYLE += markup.TEMPLATES.get_template("table.css").render()
ICON = re.sub(r"<text.*</text>", "", _LOGO).replace("150", "30")


class Page(Protocol):
    """What `st.navigation` returns."""

    def run(self) -> None:
        """Draw the page."""


def page(selected: Page) -> None:
    """Run a page. An error that a user can act on becomes a message."""
    st.logo(_LOGO, size="large")
    st.html(f"<style>{_STYLE}</style>")
    try:
        selected.run()
    except DepthcalError as error:
        note(error.message, kind="error")


def _draw(template: str, **values: object) -> None:
    st.html(_TEMPLATES.get_template(template).render(values))


def _paragraph(style: str, sentence: str) -> None:
    _draw("paragraph.html", style=style, sentence=worded(sentence, as_widget))


def title(heading: str, lead: str) -> None:
    """A page's heading, and what it is for."""
    st.title(heading, anchor=False)
    _paragraph("dc-lead", lead)


def section(heading: str, explanation: str = "") -> None:
    """A part of a page."""
    st.header(heading, anchor=False)
    if explanation:
        small(explanation)


def text(sentence: str) -> None:
    """A paragraph."""
    _paragraph("dc-text", sentence)


def small(sentence: str) -> None:
    """A remark."""
    _paragraph("dc-small", sentence)


def terms(meanings: Mapping[str, str]) -> None:
    """Terms with their meanings."""
    _draw("terms.html", terms={term: worded(meaning, as_widget) for term, meaning in meanings.items()})


def note(*sentences: str, kind: Literal["", "warning", "error", "verdict"] = "") -> None:
    """A box, with a paragraph for each sentence."""
    _draw("note.html", kind=kind, sentences=[worded(sentence, as_widget) for sentence in sentences])


def tabs(label: str, name: str, views: Mapping[str, tuple[str, Callable[[], None]]]) -> None:
    """Buttons for views, each with its title. Only the chosen one is computed and drawn."""
    chosen = url.buttons(
        label, name, {key: title for key, (title, _) in views.items()}, label_visibility="collapsed"
    )
    views[chosen][1]()


def stop(sentence: str) -> NoReturn:
    """An empty state: say what to do, and draw nothing more."""
    note(sentence)
    st.stop()


def download(table: pd.DataFrame, name: str) -> None:
    """A button that saves every row of a table."""
    st.download_button(
        "CSV",
        lambda: codecs.BOM_UTF8 + tables.to_csv(table),  # without that mark, Excel garbles other scripts
        f"{name}.csv",
        "text/csv",
        key=f"download-{name}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )


def bare_table(rows: pd.DataFrame, shown: Sequence[Column], *, marked: str = "", bold: bool = False) -> None:
    """A table with no download."""
    st.html(markup.table(rows, shown, marked=marked, bold=bold, naming=as_widget))


def table(
    rows: pd.DataFrame, shown: Sequence[Column], name: str, *, marked: str = "", bold: bool = False
) -> None:
    """Rows with a true `marked` column are tinted, and `bold` marks the best of each column."""
    with st.container(gap=None):
        bare_table(rows, shown, marked=marked, bold=bold)
        download(rows, name)


def chart(drawn: Chart | None, name: str, *, clickable: bool = False) -> list[object] | None:
    """Draw a chart, with its data to download. Returns the custom data of a newly clicked point."""
    if drawn is None:
        return None
    with st.container(gap=None):
        key = f"chart-{name}"
        on_select: Literal["rerun", "ignore"] = "rerun" if clickable else "ignore"
        st.plotly_chart(
            drawn.figure, key=key, config=charts.CONFIG, on_select=on_select, selection_mode="points"
        )
        download(drawn.table, name)
    if not clickable:
        return None
    points = st.session_state[key]["selection"]["points"]
    clicked = next((point["customdata"] for point in points if "customdata" in point), None)
    clicked = list(clicked.values()) if isinstance(clicked, Mapping) else clicked
    before, st.session_state[f"clicked-{name}"] = st.session_state.get(f"clicked-{name}"), clicked
    return clicked if clicked != before else None


def question(
    asked: Question, remarks: Mapping[str, list[str]] | None = None, answer: str | None = None
) -> None:
    """A question as typed, with remarks beside its options or with the model's short answer."""
    language = languages.name(asked.language)
    _draw(
        "card.html",
        question=asked,
        language=language,
        remarks=remarks or {},
        answer=answer,
        option_label=option_label,
    )
