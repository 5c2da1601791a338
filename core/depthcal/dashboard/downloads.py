"""Downloads."""

import codecs
import tempfile
from collections.abc import Callable
from pathlib import Path

import streamlit as st

from depthcal.api.exports import writing
from depthcal.api.exports.settings import Export
from depthcal.api.run import Run


def download(label: str, name: str, write: Callable[[Path], object]) -> None:
    """A button that makes its file only when it is clicked."""

    def content() -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, name))
            mark = (
                codecs.BOM_UTF8 if path.suffix == ".csv" else b""
            )  # without it, Excel garbles other scripts
            return mark + path.read_bytes()

    st.download_button(label, content, name, on_click="ignore", icon=":material/download:")


def export_button(label: str, name: str, run: Run, export: Export) -> None:
    """Download a run under its view, as `depthcal export` writes it."""
    download(label, name, lambda path: writing.write([run], export, path))
