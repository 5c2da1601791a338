"""Start runs, follow jobs, import files, and manage what is stored."""

import pandas as pd
import streamlit as st

from depthcal.api.exports import writing
from depthcal.api.exports.settings import Export
from depthcal.dashboard import cache, downloads, job_cards, launching, show, uploads, url
from depthcal.display import columns
from depthcal.display.sentences import imports
from depthcal.ingest.importers import importing
from depthcal.ingest.importers.imported import Predictions
from depthcal.ingest.importers.prediction_layout import LAYOUT
from depthcal.ingest.requests import repeat_command
from depthcal.records.runs import RunInfo
from depthcal.store import bundles, demo

cache.require_writable()
show.title("What would you like to measure?")
store = cache.store()
job_cards.draw()


def preview(source: importing.Source) -> None:
    """Show what was understood of one upload."""
    if isinstance(source, importing.Bundle):
        show.note(f"A bundle: {source.info.title}.")
    elif isinstance(source, Predictions):
        for understood in source.understood:
            uploads.show_understood(understood)
        show.note(imports.summary(source), *source.notices)
        rows = imports.first_items(source)
        show.bare_table(rows, [columns.text(key, key.title()) for key in rows if rows[key].any()])
    else:
        show.note(f"{len(source.cells):,} graded answers.")


def import_files() -> None:
    """Upload files, see what was understood, and import them."""
    explained = (
        "A table needs the right answer with each option's or class's probability, or a confidence with "
        "correct or with the right and the predicted label."
    )
    label = "Bundles, prediction tables, evaluation logs or graded answers"
    if not (paths := uploads.pick(label, explained, several=True)):
        return
    previews = st.container()
    found = uploads.read(
        paths,
        LAYOUT,
        lambda told: cache.memo(importing.understand, tuple(paths), told),
    )
    if found is None:
        return
    (sources, _), options = found
    with previews:
        for source in sources:
            preview(source)
    if st.button("Import", type="primary"):
        for done in importing.import_files(store, paths, options):
            show.note(imports.outcome(done), *done.notices, kind="verdict")
            url.put("run", done.run)
        st.page_link("pages/overview.py", label="See it", icon=":material/table_chart:")


@st.dialog("Delete this run?")
def confirm_delete(info: RunInfo) -> None:
    """Ask once more."""
    show.text(
        f"{cache.labels()[info.run]}: {info.items:,} items and their hidden states. This cannot be undone."
    )
    if st.button("Delete for good", type="primary"):
        cache.require_writable()
        notices = store.delete(info.run)
        if url.get("run") == info.run:
            url.put("run", "")
        if not notices:
            st.rerun()
        show.note("The run is deleted.", *notices, kind="warning")


def manage(info: RunInfo) -> None:
    """Rename, download or delete one run."""
    snapshot = cache.snapshot(info)
    show.folded("The command that repeats it", code=[repeat_command(snapshot, local=not cache.is_shared())])
    size = store.side_folder(info.run).bytes_used()
    explained = (
        "Without them, a bundle has every lens and the methods compared so far, and no others can be fitted."
    )
    has_all = size > 0 and not bundles.items_without_states(snapshot)
    states = has_all and st.checkbox(
        f"Put the hidden states and attention into the bundle ({size / 1e6:,.0f} MB)", help=explained
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", info.title, key=f"name-{info.run}")
        if st.button("Rename", key=f"rename-{info.run}"):
            store.rename(info.run, name)
            st.rerun()
        downloads.download(
            "Bundle without states" if size and not states else "Bundle",
            f"{info.run}{bundles.SUFFIX}",
            lambda path: writing.write_bundles([snapshot], Export(format="bundle", states=states), path),
        )
        if st.button("Delete", icon=":material/delete:", key=f"delete-{info.run}"):
            confirm_delete(info)


def stored_runs() -> None:
    """List the runs, and rename, download or delete one."""
    infos = [info for info in cache.runs() if cache.can_change(info)]
    if not infos:
        show.note("Nothing is stored yet.")
        if st.button("Load the shipped runs"):
            demo.load(store)
            st.rerun()
        return
    changeable = {info.run for info in infos}
    labels = {run: label for run, label in cache.labels().items() if run in changeable}
    rows = pd.DataFrame(
        {
            "run": i.run,
            "title": labels[i.run],
            "languages": " ".join(i.languages),
            "layer": i.layers,
            "n": i.items,
        }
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
    if url.get("manage") not in labels:
        url.put("manage", infos[0].run)  # pinned, since a job makes its own run the one last used
    chosen = url.choice("Manage", "manage", labels, always=True, menu=True)
    manage(next(info for info in infos if info.run == chosen))


VIEWS = {
    "new": ("New run", launching.form),
    "import": ("Import", import_files),
    "stored": ("Stored runs", stored_runs),
}
show.tabs("View", "do", VIEWS)
