"""Short interactive lessons."""

import streamlit as st

from depthcal.api.exports import disclosure
from depthcal.api.exports.lessons import stand_ins
from depthcal.dashboard import cache, downloads, lessons, show, url
from depthcal.display.lessons import page

show.title("What does it mean to be calibrated?")
course = st.container()

show.section(
    "Hand these lessons out",
    "The file holds all six lessons. It works from a disk, a course site or a phone, with no "
    "server and no network.",
)
measured = {info.run: info for info in cache.runs() if info.items}
sources = {"demo": "The demo"} | {run: label for run, label in cache.labels().items() if run in measured}
info = measured.get(url.choice("Take the real examples from", "examples", sources, menu=True, width=480))
run = cache.opened(info) if info else None
text = None
if run:
    show.small(" ".join(stand_ins(run)))
    if not disclosure.is_published(run.info):
        text = st.checkbox("Quote one of this run's questions", key=f"quote-{run.id}")
with course, st.spinner("Preparing the lessons…"):
    content = lessons.content(run, text=text)
downloads.download("Download the lessons", "class.html", lambda path: path.write_bytes(page(content)))

with course:
    lessons.embed(content, url.get("lesson"))
url.forget("lesson")
