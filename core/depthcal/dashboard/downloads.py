"""Buttons that download a run's exports."""

import codecs
import tempfile
from collections.abc import Callable
from pathlib import Path

import streamlit as st

from depthcal.api.exports import writing
from depthcal.api.exports.settings import Export
from depthcal.api.viewed import ViewedRun


def download(label: str, name: str, write: Callable[[Path], object]) -> None:
    """Draw a button that makes its file only when it is clicked."""

    def content() -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, name))
            mark = (
                codecs.BOM_UTF8 if path.suffix == ".csv" else b""
            )  # without it, Excel garbles other scripts
            return mark + path.read_bytes()

    st.download_button(label, content, name, on_click="ignore", icon=":material/download:")


def export_button(label: str, name: str, run: ViewedRun, export: Export) -> None:
    """Download a run under its view, as `depthcal export` writes it."""
    download(label, name, lambda path: writing.write([run], export, path))
