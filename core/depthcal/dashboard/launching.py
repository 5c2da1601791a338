"""The form that starts a run, and the list of jobs."""

import shlex
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import streamlit as st

from depthcal import commands, languages, questions
from depthcal.backends.base import has_engine, no_engine
from depthcal.dashboard import cache, show, uploads
from depthcal.dashboard.naming import WIDGETS
from depthcal.jobs.queue import ACTIVE, Job
from depthcal.measuring.estimate import Estimate, estimate
from depthcal.measuring.request import Request
from depthcal.questions.layouts import LAYOUT
from depthcal.questions.own_file import QuestionFile, as_read
from depthcal.questions.source import Benchmark
from depthcal.records.files import FileOptions
from depthcal.reports import columns
from depthcal.sentences.words import counted

SUGGESTED_MODELS = (
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google/flan-t5-base",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "Qwen/Qwen2.5-7B-Instruct",
)
_OWN = "My own file"


def duration(seconds: float) -> str:
    """A time in the unit that suits it."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _preview(benchmark: QuestionFile) -> None:
    found = [question for code in benchmark.languages() for question in benchmark.questions(code)]
    size = f"It has {counted(len(found), 'question')} in {counted(len(benchmark.languages()), 'language')}."
    uploads.show_understood(benchmark.understood, size, *benchmark.notices[:10])
    rows = pd.DataFrame(map(as_read, found[:5]))
    show.bare_table(rows, [columns.text(key, key.title()) for key in rows if rows[key].any()])


def _pick_benchmark(name: str, place: str) -> tuple[str, Path | None, FileOptions, Benchmark] | None:
    if name != _OWN:
        folder = Path(place).expanduser() if place else None
        return (
            name,
            folder,
            FileOptions(),
            cache.memo(("benchmark", name, folder), lambda: questions.open_benchmark(name, folder)),
        )
    explained = "Columns: question, A, B, ... and answer; optionally id, language, subject and context."
    if (upload := st.file_uploader("Questions, as CSV, xlsx, JSON or Parquet", help=explained)) is None:
        return None
    [path], preview = uploads.keep([upload]), st.container()
    found = uploads.read(
        [path], LAYOUT, lambda told: cache.memo(("file", path, told), lambda: QuestionFile(path, told))
    )
    if found is None:
        return None
    benchmark, options = found
    with preview:
        _preview(benchmark)
    return str(path), None, options, benchmark


def _arguments(request: Request) -> list[str]:
    flags = {
        name: getattr(request, name) for name in ("model", "benchmark", "data", "limit", "shots", "samples")
    }
    flags |= {"languages": request.languages}
    flags |= {
        name: value for name, value in asdict(request.file).items() if value != getattr(FileOptions(), name)
    }
    return commands.arguments("run", settings={name: value for name, value in flags.items() if value})


def _show_estimate(found: Estimate) -> None:
    figures = {
        "Items": f"{found.items:,}",
        "Time on this CPU": f"≈ {duration(found.cpu_seconds)}",
        "Memory": f"≈ {found.memory_bytes / 1e9:.1f} GB",
        "To download": f"{found.download_bytes / 1e9:.1f} GB" if found.download_bytes else "Nothing",
    }
    for column, (label, value) in zip(st.columns(len(figures)), figures.items(), strict=True):
        column.metric(label, value, border=True)
    show.small(
        "A rough estimate for float32. A GPU is used if there is one, and is far faster; stored items "
        "are not measured again."
    )
    if found.memory_bytes > found.free_bytes:
        show.note(
            f"Only {found.free_bytes / 1e9:.1f} GB of memory is free. Without a GPU, pick a smaller model.",
            kind="warning",
        )


def form() -> None:
    """Choose a model and questions, see an estimate, and start the run."""
    if not has_engine():
        show.note(no_engine())
        return
    left, middle, right = st.columns(3)
    model = left.selectbox(
        WIDGETS["model"],
        SUGGESTED_MODELS,
        accept_new_options=True,
        help="Or type any Hugging Face id or folder.",
    )
    name = middle.selectbox(WIDGETS["benchmark"], [*questions.BENCHMARKS, _OWN])
    embedded = name == _OWN or name.startswith("atlas")
    place = right.text_input(
        f"{WIDGETS['data']} (optional)",
        disabled=embedded,
        help="A folder in the benchmark's official layout.",
    )
    if (picked := _pick_benchmark(name, "" if embedded else place)) is None:
        return
    name, folder, options, benchmark = picked
    offered = languages.in_order(benchmark.languages())
    left, middle, right, last = st.columns([3, 1.3, 1, 1])
    codes = left.multiselect(
        "Languages to measure",
        offered,
        offered[:1],
        format_func=languages.name,
        placeholder="The benchmark's own",
    )
    limit = middle.number_input(WIDGETS["limit"], 1, value=100, step=50)
    shots = right.number_input(WIDGETS["shots"], 0, 32, 0, help="Solved examples before each question.")
    explained = "Sampled answers to each short-answer question, for self-consistency."
    samples = last.number_input(
        WIDGETS["samples"], 0, 1000, 0, help=explained, disabled=not benchmark.short_answer
    )
    request = Request(
        model=model,
        benchmark=name,
        data=folder,
        languages=codes,
        limit=int(limit),
        shots=int(shots),
        samples=int(samples) if benchmark.short_answer else 0,
        file=options,
    )
    arguments = _arguments(request)
    if st.button("Estimate", icon=":material/calculate:"):
        with st.spinner("Looking at the model and the questions"):
            st.session_state["estimate"] = (arguments, estimate(request))
    estimated, found = st.session_state.get("estimate", (None, None))
    if estimated == arguments:
        _show_estimate(found)
        if st.button("Start the run", type="primary", icon=":material/play_arrow:"):
            cache.queue().submit(f"{model.rpartition('/')[2]} on {benchmark.name}", arguments)
            del st.session_state["estimate"]
            st.rerun()


def _job(job: Job) -> None:
    about, actions = st.columns([4, 1], vertical_alignment="center")
    with about:
        show.text(f"{job.title}: {job.status}")
        if job.status == "running":
            done, total, left = job.progress.done, job.progress.total, job.progress.left
            said = f"{done:,} of {total:,} · {job.progress.speed}" if total else "Loading"
            st.progress(done / total if total else 0.0, said + (f" · {duration(left)} left" if left else ""))
        if job.cause:
            show.note(job.cause, kind="error")
        show.small(f"`{shlex.join(['depthcal', *job.arguments])}`")
    with actions, st.container(horizontal=True, horizontal_alignment="right"):
        if job.status in ACTIVE:
            st.button("Cancel", key=f"cancel-{job.id}", on_click=lambda: cache.queue().cancel(job))
            return
        if job.status != "done":
            st.button("Resume", key=f"resume-{job.id}", on_click=lambda: cache.queue().resume(job))
        st.button("Dismiss", key=f"dismiss-{job.id}", on_click=lambda: cache.queue().dismiss(job))


@st.fragment(run_every=1.5)
def jobs() -> None:
    """Redraws by itself, and the whole page when a job changes its status."""
    found = cache.queue().jobs()
    statuses = [(job.id, job.status) for job in found]
    before, st.session_state["statuses"] = st.session_state.get("statuses", statuses), statuses
    if before != statuses:
        st.rerun()
    if found:
        show.section(
            "Jobs",
            "Jobs run one after another, and go on when this tab is closed. The other pages show what "
            "is measured so far.",
        )
    for job in reversed(found):
        with st.container(border=True):
            _job(job)
