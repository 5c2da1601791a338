"""Uploads and downloads."""

import hashlib
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import get_args

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from depthcal.dashboard import cache
from depthcal.dashboard.naming import WIDGETS
from depthcal.errors import DepthcalError
from depthcal.files.writing import replacing
from depthcal.records.files import Duplicates, FileOptions, Numbering
from depthcal.records.keys import fingerprint
from depthcal.reports import exports
from depthcal.reports.exports import Export
from depthcal.run import Run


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


def file_options(key: str) -> FileOptions:
    """The widgets that settle an ambiguous file."""
    with st.expander("If the file is misread, or a message asks"), st.container(horizontal=True):
        return FileOptions(
            encoding=st.text_input(WIDGETS["encoding"], key=f"{key}-encoding", placeholder="cp1252") or None,
            sheet=st.text_input(WIDGETS["sheet"], key=f"{key}-sheet") or None,
            language=st.text_input(WIDGETS["language"], key=f"{key}-language", placeholder="de") or None,
            answers=st.selectbox(WIDGETS["answers"], get_args(Numbering), None, key=f"{key}-answers"),
            duplicates=st.selectbox(WIDGETS["duplicates"], get_args(Duplicates), key=f"{key}-duplicates"),
        )


def download(label: str, name: str, write: Callable[[Path], object]) -> None:
    """A button that makes its file only when it is clicked."""

    def content() -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, name))
            return path.read_bytes()

    st.download_button(label, content, name, on_click="ignore", icon=":material/download:")


def export_button(label: str, name: str, run: Run, export: Export) -> None:
    """Download a run under its view, as `depthcal export` writes it."""
    download(label, name, lambda path: exports.write([run], export, path))
