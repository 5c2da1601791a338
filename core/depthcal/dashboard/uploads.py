"""Uploaded files: keep them, show how they were read, and let the user correct that."""

import hashlib
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, get_args

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from depthcal.dashboard import cache, show
from depthcal.dashboard.naming import WIDGETS
from depthcal.display.sentences.words import listed
from depthcal.files import tables
from depthcal.files.columns import Layout
from depthcal.files.writing import replacing
from depthcal.records.errors import DepthcalError, InputError
from depthcal.records.file_options import (
    FIELDS,
    FILE_NAME,
    DecimalMark,
    Duplicates,
    FileOptions,
    Missing,
    Numbering,
    ParseReport,
    ScoreKind,
    columns_text,
)
from depthcal.records.hashing import fingerprint
from depthcal.records.settings import as_names

T = TypeVar("T")
_NONE = "(no column)"
_BY_FILE = ("model", "subject")
_SEVERAL = ("options", "probabilities")


def keep(uploads: Sequence[UploadedFile]) -> list[Path]:
    """Save uploads in one folder beside the store, where a job can read them later."""
    cache.require_writable()
    store = cache.store()
    content = fingerprint([hashlib.sha256(upload.getbuffer()).hexdigest() for upload in uploads])
    folder = store.beside("uploads") / content
    paths: list[Path] = []
    try:
        for upload in uploads:
            name = re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", upload.name)[-100:].strip(". ") or "upload"
            path = folder / name if folder / name not in paths else folder / str(len(paths)) / name
            if not path.exists() or path.stat().st_size != upload.size:
                with replacing(path) as draft:
                    draft.write_bytes(upload.getbuffer())
            paths.append(path)
    except OSError as error:
        raise DepthcalError(
            f"Could not save the upload beside {store.path} ({error.strerror}). Free some space."
        ) from error
    return paths


def pick(label: str, explained: str, *, several: bool = False) -> list[Path]:
    """Let the user upload files, and return their paths. They stay until the user removes them.

    Streamlit empties an uploader while another view is open, so the paths are kept beside it.
    """
    key = f"uploaded-{label}"

    def forget() -> None:
        st.session_state.pop(key, None)

    uploaded = st.file_uploader(label, accept_multiple_files=several, help=explained, on_change=forget)
    if uploaded:
        st.session_state[key] = keep(uploaded if isinstance(uploaded, list) else [uploaded])
    paths = [path for path in st.session_state.get(key, []) if path.exists()]
    if paths and not uploaded:
        with st.container(horizontal=True, vertical_alignment="center"):
            show.text(f"Using {listed([path.name for path in paths])}.")
            st.button("Remove", icon=":material/close:", on_click=forget)
    return paths


def kept(key: str) -> dict[str, Any]:
    """Return the arguments that keep a widget's value while another view or page is open."""
    return {"key": key, "persist_state": "session"}


def _settings(key: str, *, of_scores: bool) -> FileOptions:
    def choice(name: str, choices: object, index: int | None = None) -> str | None:
        return st.selectbox(
            WIDGETS[name], get_args(choices), index, placeholder="Automatic", **kept(f"{key}-{name}")
        )

    def typed(name: str, example: str) -> str | None:
        return st.text_input(WIDGETS[name], placeholder=example, **kept(f"{key}-{name}")) or None

    with st.container(horizontal=True):
        picked: dict[str, object] = {
            "encoding": typed("encoding", "cp1252"),
            "sheet": typed("sheet", "Sheet1"),
        }
        picked |= {"language": typed("language", "de"), "answers": choice("answers", Numbering)}
        picked["duplicates"] = choice("duplicates", Duplicates, 0)
        if of_scores:
            picked |= {"scores": choice("scores", ScoreKind), "missing": choice("missing", Missing, 0)}
            picked["scale"] = st.number_input(
                WIDGETS["scale"], 0.001, value=None, format="%g", **kept(f"{key}-scale")
            )
            picked["decimal"] = choice("decimal", DecimalMark)
            picked["labels"] = as_names(typed("labels", "ham,spam"), "labels")
    return FileOptions(**picked)  # type: ignore[arg-type]


def _columns(key: str, names: list[str], fields: Sequence[str], *, has_several: bool) -> str | None:
    show.small(f"{WIDGETS['columns']}: say which holds a field, or leave it to be found.")
    picked: dict[str, list[str]] = {}
    places = st.columns(4)
    for at, field in enumerate(fields):
        most = None if field in _SEVERAL else 1
        picked[field] = places[at % 4].multiselect(
            field,
            [*names, _NONE, *([FILE_NAME] if has_several and field in _BY_FILE else [])],
            max_selections=most,
            placeholder="Automatic",
            **kept(f"{key}-{field}-column"),
        )
    return (
        columns_text({field: [] if _NONE in chosen else chosen for field, chosen in picked.items() if chosen})
        or None
    )


def read(
    paths: Sequence[Path], layout: Layout, reader: Callable[[FileOptions], T]
) -> tuple[T, FileOptions] | None:
    """Read uploads under widgets that correct the reading. Return None, after a message, on failure."""
    of_scores, is_readable = "probabilities" in layout.aliases, False
    with suppress(InputError):
        reader(FileOptions())
        is_readable = True
    key, message = f"{'scores' if of_scores else 'questions'}-{paths[0].parent.name}", st.container()
    with st.expander("Correct how it is read", expanded=not is_readable):
        options, names = _settings(key, of_scores=of_scores), []
        with suppress(InputError):  # a bundle has no columns, and a bad file gets its message below
            names = cache.memo(tables.column_names, paths[0], layout, options)
        if names:
            options = replace(
                options,
                columns=_columns(
                    key,
                    names,
                    [name for name in FIELDS if name in layout.aliases],
                    has_several=len(paths) > 1,
                ),
            )
    try:
        return reader(options), options
    except InputError as error:
        with message:
            show.note(error.message, kind="error")
        return None


def show_understood(understood: ParseReport, *notices: str) -> None:
    """Show which column became which field, and what else the user should know."""
    first, *details = understood.notice.splitlines()
    show.note(first, *(line.strip() for line in details), *notices)
