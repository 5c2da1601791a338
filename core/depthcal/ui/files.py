"""Uploads and downloads."""

import hashlib
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_args

import streamlit as st

from depthcal.errors import DepthcalError
from depthcal.records import FileOptions, Numbering, fingerprint
from depthcal.ui import data as cache


def keep(uploads: Sequence[Any]) -> list[Path]:
    """Save uploads in one folder beside the store, where a job can read them later."""
    cache.require_writable()
    store = cache.store().path
    content = fingerprint([hashlib.sha256(upload.getbuffer()).hexdigest() for upload in uploads])
    folder = store.with_name(f"{store.name}.uploads") / content
    paths: list[Path] = []
    try:
        for upload in uploads:
            name = re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", upload.name)[-100:].strip(". ") or "upload"
            path = folder / name if folder / name not in paths else folder / str(len(paths)) / name
            if not path.exists() or path.stat().st_size != upload.size:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(upload.getbuffer())
            paths.append(path)
    except OSError as error:
        raise DepthcalError(
            f"Could not save the upload beside {store} ({error.strerror}). Free some space."
        ) from error
    return paths


def file_options(key: str) -> FileOptions:
    """The command line's flags for an ambiguous file."""
    with st.expander("If a message asks for a flag"), st.container(horizontal=True):
        return FileOptions(
            encoding=st.text_input("`--encoding`", key=f"{key}-encoding", placeholder="cp1252") or None,
            sheet=st.text_input("`--sheet`", key=f"{key}-sheet") or None,
            language=st.text_input("`--language`", key=f"{key}-language", placeholder="de") or None,
            answers=st.selectbox("`--answers`", get_args(Numbering), None, key=f"{key}-answers"),
            duplicates=st.selectbox("`--duplicates`", ("refuse", "first", "last"), key=f"{key}-duplicates"),
        )


def download(label: str, name: str, write: Callable[[Path], object], **settings: Any) -> None:
    """A button that makes its file only when it is clicked."""

    def content() -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, name))
            return path.read_bytes()

    st.download_button(label, content, name, on_click="ignore", icon=":material/download:", **settings)
