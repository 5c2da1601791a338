"""Start runs, follow jobs, import files, and manage what is stored."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import streamlit as st

from depthcal import exports
from depthcal.datasets.predictions import Predictions
from depthcal.measure import importing
from depthcal.records import RunInfo, counted
from depthcal.reports import columns
from depthcal.reports.study import run_command
from depthcal.store import bundles, demo
from depthcal.ui import data as cache
from depthcal.ui import files, launching, show, url

cache.require_writable()
show.title("Runs", "Measure a model, bring your own results, and manage what is stored.")
store = cache.store()
launching.jobs()


def preview(found: Predictions, name: str) -> None:
    codes = found.items["language"].nunique()
    counts = (
        f"{counted(len(found.items), 'item')} in {counted(codes, 'language')} and "
        f"{counted(len(found.layer_numbers), 'layer')}"
    )
    show.note(f"{found.benchmark}: {counts}; {found.skipped:,} cannot be used.", *found.notices)
    rows = found.items.head(5).copy()
    if found.logprobs is not None:
        rows["understood"] = [
            " · ".join(f"{p:.1%}" for p in np.exp(last[~np.isnan(last)])) for last in found.logprobs[:5, -1]
        ]
    elif found.confidence is not None and found.correct is not None:
        rows["understood"] = [
            f"{c:.1%}, {'right' if ok else 'wrong'}"
            for c, ok in zip(found.confidence[:5, -1], found.correct[:5, -1], strict=True)
        ]
    gold = [columns.text("gold", "Right")] * ("gold" in rows)
    show.table(
        rows,
        [columns.LANGUAGE, columns.text("item", "Id"), *gold, columns.text("understood", "Understood as")],
        name,
    )


def import_files() -> None:
    explained = (
        "A table needs answer with p_A, p_B, ..., or confidence with correct; optionally id, language "
        "and layer."
    )
    uploads = st.file_uploader(
        "Bundles, prediction tables, harness logs or graded answers",
        accept_multiple_files=True,
        help=explained,
    )
    options = files.file_options("import")
    if not uploads:
        return
    paths = files.keep(uploads)
    found, _ = cache.memo(
        ("upload", tuple(paths), options), lambda: importing.understand(paths, options), large=True
    )
    for index, entry in enumerate(found):
        if isinstance(entry, Predictions):
            preview(entry, f"preview-{index}")
        else:
            show.note(
                f"A bundle: {bundles.peek(entry).title}."
                if isinstance(entry, Path)
                else f"{len(entry.cells):,} graded answers."
            )
    if st.button("Import", type="primary"):
        for done in importing.import_files(store, paths, options):
            show.note(
                f"Run {done.run}: {done.imported:,} imported, {done.skipped:,} skipped.", kind="verdict"
            )
            url.put("run", done.run)
        st.page_link("pages/overview.py", label="See it", icon=":material/table_chart:")


@st.dialog("Delete this run?")
def confirm_delete(info: RunInfo) -> None:
    show.text(f"{info.title}: {info.items:,} items and their hidden states. This cannot be undone.")
    if st.button("Delete for good", type="primary"):
        cache.require_writable()
        store.delete(info.run)
        if url.get("run") == info.run:
            url.put("run", "")
        st.rerun()


def stored_runs() -> None:
    infos = cache.runs()
    if not infos:
        show.note("Nothing is stored yet.")
        if st.button("Load the shipped runs"):
            demo.load(store)
            st.rerun()
        return
    rows = pd.DataFrame(
        {"run": i.run, "title": i.title, "languages": " ".join(i.languages), "layer": i.layers, "n": i.items}
        for i in infos
    )
    counts = [columns.Column("layer", "Layers", kind="count"), columns.Column("n", "Items", kind="count")]
    show.table(
        rows,
        [
            columns.text("title", "Run"),
            columns.text("run", "Id"),
            columns.text("languages", "Languages"),
            *counts,
        ],
        "runs",
    )
    chosen = url.choice("Manage", "manage", cache.labels(infos), menu=True)
    info = next(info for info in infos if info.run == chosen)
    show.small(f"`{run_command(info)}`")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", info.title, key=f"name-{info.run}")
        if st.button("Rename"):
            store.rename(info.run, name)
            st.rerun()
        files.download(
            "Bundle",
            f"{info.run}{bundles.SUFFIX}",
            partial(exports.write_bundles, store, [info], text=True, states=False),
        )
        if st.button("Delete", icon=":material/delete:"):
            confirm_delete(info)


VIEWS = {
    "new": ("New run", launching.form),
    "import": ("Import", import_files),
    "stored": ("Stored runs", stored_runs),
}
VIEWS[
    url.buttons("View", "do", {key: title for key, (title, _) in VIEWS.items()}, label_visibility="collapsed")
][1]()
