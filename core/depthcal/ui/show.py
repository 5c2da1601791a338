"""Text, tables and charts. Whatever may come from a user is escaped, and never read as Markdown."""

import re
from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files
from typing import Any, NoReturn

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from depthcal import charts, languages
from depthcal.errors import DepthcalError
from depthcal.records import LETTERS
from depthcal.reports import columns, tables

_LOGO = files(__package__).joinpath("logo.svg").read_text(encoding="utf-8")
_STYLE = files(__package__).joinpath("style.css").read_text(encoding="utf-8") + columns.TABLE_STYLE
ICON = re.sub(r"<text.*</text>", "", _LOGO).replace("150", "30")


def page(selected: Any) -> None:
    """Run a page. An error that a user can act on becomes a message."""
    st.logo(_LOGO, size="large")
    st.html(f"<style>{_STYLE}</style>")
    try:
        selected.run()
    except DepthcalError as error:
        note(str(error), kind="error")


def _inline(text: str) -> str:
    return re.sub(r"`((?:depthcal|pip|python3|hf) [^`]*|[a-z-]+)`", r"<code>\1</code>", escape(text))


def title(heading: str, lead: str) -> None:
    st.title(heading, anchor=False)
    st.html(f'<p class="dc-lead">{_inline(lead)}</p>')


def section(heading: str, explanation: str = "") -> None:
    st.header(heading, anchor=False)
    if explanation:
        small(explanation)


def text(sentence: str) -> None:
    st.html(f'<p class="dc-text">{_inline(sentence)}</p>')


def small(sentence: str) -> None:
    st.html(f'<p class="dc-small">{_inline(sentence)}</p>')


def note(*sentences: str, kind: str = "") -> None:
    """`kind` is warning, error, verdict or nothing."""
    body = "".join(f"<p>{_inline(sentence)}</p>" for sentence in sentences)
    st.html(f'<div class="dc-note {kind}" role="{"alert" if kind == "error" else "note"}">{body}</div>')


def stop(sentence: str) -> NoReturn:
    """An empty state: say what to do, and draw nothing more."""
    note(sentence)
    st.stop()


def download(table: pd.DataFrame, name: str) -> None:
    st.download_button(
        "CSV",
        lambda: tables.to_csv(table),
        f"{name}.csv",
        "text/csv",
        key=f"download-{name}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )


def table(rows: pd.DataFrame, shown: Sequence[columns.Column], name: str, **style: Any) -> None:
    with st.container(gap=None):
        st.html(columns.to_html(rows, shown, **style))
        download(rows, name)


def chart(
    figure: go.Figure, rows: pd.DataFrame | None, name: str, *, clickable: bool = False
) -> list[Any] | None:
    """Draw a figure, with its data to download. Returns the custom data of a newly clicked point."""
    with st.container(gap=None):
        event: Any = st.plotly_chart(
            figure,
            key=f"chart-{name}",
            config=charts.CONFIG,
            on_select="rerun" if clickable else "ignore",
            selection_mode="points",
        )
        if rows is not None:
            download(rows, name)
    if not clickable:
        return None
    clicked = next(
        (point["customdata"] for point in event["selection"]["points"] if "customdata" in point), None
    )
    clicked = list(clicked.values()) if isinstance(clicked, Mapping) else clicked
    before, st.session_state[f"clicked-{name}"] = st.session_state.get(f"clicked-{name}"), clicked
    return clicked if clicked != before else None


def question(stored: Mapping[str, Any], remarks: Mapping[str, str] | None = None) -> None:
    """A question as typed, with its options and a remark beside any of them."""
    parts = [f'<div class="label">{escape(languages.name(stored["language"]))}</div>']
    if stored.get("context"):
        parts.append(f'<div class="context" dir="auto">{escape(stored["context"])}</div>')
    parts.append(f'<div class="question" dir="auto">{escape(stored.get("question") or stored["item"])}</div>')
    count = len(stored["logprobs"][0]) if stored.get("logprobs") else 0
    for letter, option in zip(LETTERS, stored.get("options") or [""] * count, strict=False):
        gold = letter == stored.get("gold")
        remark = " · ".join(filter(None, ["✓ right" * gold, (remarks or {}).get(letter)]))
        parts.append(
            f'<div class="option {"gold" * gold}"><b>{letter}</b><span dir="auto">{escape(option)}</span>'
            f"<small>{escape(remark)}</small></div>"
        )
    for label, said in (
        ("Accepted", " | ".join(stored.get("accepted") or ())),
        ("Model", stored.get("answer")),
    ):
        if said or (label == "Model" and said is not None):
            parts.append(
                f'<div class="option"><b>{label}</b><span '
                f'dir="auto">{escape(said or "(nothing)")}</span></div>'
            )
    if not stored.get("question"):
        hint = (
            "This run holds no question text. For a benchmark, `depthcal attach RUN --data FOLDER` adds it."
        )
        parts.append(f'<p class="dc-small">{_inline(hint)}</p>')
    st.html(f'<div class="dc-card">{"".join(parts)}</div>')
