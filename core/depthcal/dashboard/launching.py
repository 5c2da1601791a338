"""The form that starts a run."""

import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_args

import pandas as pd
import streamlit as st

from depthcal import questions
from depthcal.dashboard import cache, job_buttons, show, uploads
from depthcal.dashboard.naming import WIDGETS
from depthcal.display import columns
from depthcal.display.sentences.words import counted
from depthcal.ingest.measuring.request import Request
from depthcal.models.base import has_engine
from depthcal.questions.layouts import LAYOUT
from depthcal.questions.own_file import QuestionFile, as_read
from depthcal.questions.source import Benchmark
from depthcal.records import commands, languages
from depthcal.records.file_options import FileOptions
from depthcal.records.runs import Dtype, KeepStates, Scoring
from depthcal.records.settings import as_names, take_fields

SUGGESTED_MODELS = (
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google/flan-t5-base",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "Qwen/Qwen2.5-7B-Instruct",
)
_OWN = "My own file"


def _preview(benchmark: QuestionFile) -> None:
    found = [question for code in benchmark.languages() for question in benchmark.questions(code)]
    size = f"It has {counted(len(found), 'question')} in {counted(len(benchmark.languages()), 'language')}."
    uploads.show_understood(benchmark.understood, size, *benchmark.notices[:10])
    rows = pd.DataFrame(map(as_read, found[:5]))
    show.bare_table(rows, [columns.text(key, key.title()) for key in rows if rows[key].any()])


def _kept(name: str) -> dict[str, Any]:
    """Return a widget's label, and the arguments that keep its value while another view is open."""
    return {"label": WIDGETS[name], "key": f"new-{name}", "persist_state": "session"}


def _own_file(labels: tuple[str, ...]) -> tuple[str, FileOptions, Benchmark] | None:
    explained = "Columns: question, A, B, ... and answer; optionally id, language, subject and context."
    if upload := st.file_uploader("Questions, as CSV, xlsx, JSON or Parquet", help=explained):
        [st.session_state["questions file"]] = uploads.keep([upload])
    if (path := st.session_state.get("questions file")) is None or not path.exists():
        return None

    def read(told: FileOptions) -> QuestionFile:
        return cache.memo(QuestionFile, path, replace(told, labels=labels))

    preview = st.container()
    if (found := uploads.read([path], LAYOUT, read)) is None:
        return None
    benchmark, options = found
    with preview:
        _preview(benchmark)
    return str(path), replace(options, labels=labels), benchmark


def _pick_benchmark(name: str, folder: Path | None) -> tuple[str, FileOptions, Benchmark] | None:
    """Return the benchmark's name for the command, the options that read it, and its questions."""
    options = FileOptions()
    if name == _OWN or name.startswith(questions.HUB_PREFIX):
        explained = "For texts with a label each, as a classifier has: the labels, between commas."
        labels = as_names(st.text_input(**_kept("labels"), placeholder="None", help=explained), "labels")
        if name == _OWN:
            return _own_file(labels)
        mapped = st.text_input(**_kept("columns"), placeholder="question=text,answer=label")
        options = FileOptions(labels=labels, columns=mapped or None)
    return name, options, cache.memo(questions.open_benchmark, name, folder, options)


def _pick_more(*, short_answer: bool) -> dict[str, Any]:
    """Draw the settings that few runs need, and return them by their names in a `Request`."""
    with st.expander("More settings"):
        left, middle, right = st.columns(3)
        served = "The address of an OpenAI-compatible server. Its key is read from OPENAI_API_KEY."
        by_text = "Letters suit a chat model. The options' own text suits a base model, and many options."
        picked = {
            "endpoint": left.text_input(**_kept("endpoint"), placeholder="None", help=served) or None,
            "tokenizer": left.text_input(**_kept("tokenizer"), placeholder="The model's own") or None,
            "scoring": middle.selectbox(
                options=get_args(Scoring), **_kept("scoring"), help=by_text, disabled=short_answer
            ),
            "orders": middle.number_input(
                min_value=1, max_value=26, **_kept("orders"), disabled=short_answer
            ),
            "dtype": right.selectbox(
                options=get_args(Dtype), index=None, placeholder="Automatic", **_kept("dtype")
            ),
            "states": right.selectbox(options=get_args(KeepStates), **_kept("states")),
            "chat": left.checkbox(value=True, **_kept("chat")),
        }
    return picked | ({"scoring": "letters", "orders": 1} if short_answer else {})


def _pick_request() -> tuple[Request, Benchmark] | None:
    left, middle, right = st.columns(3)
    explained = "Or type any Hugging Face id or folder, an adapter's too, or the name that a server knows."
    model = left.selectbox(
        options=SUGGESTED_MODELS, accept_new_options=True, help=explained, **_kept("model")
    )
    explained = "Or type hf:OWNER/NAME for a data set on the Hub."
    name = middle.selectbox(
        options=[*questions.BENCHMARKS, _OWN], accept_new_options=True, help=explained, **_kept("benchmark")
    )
    embedded = name == _OWN or name.startswith("atlas")
    explained = "A folder in the benchmark's official layout."
    place = right.text_input(**_kept("data"), placeholder="None", disabled=embedded, help=explained)
    folder = Path(place).expanduser() if place and not embedded else None
    if (picked := _pick_benchmark(name, folder)) is None:
        return None
    name, options, benchmark = picked
    offered = languages.in_order(benchmark.languages())
    left, middle, right, last = st.columns([3, 1.3, 1, 1])
    codes = left.multiselect(
        "Languages to measure",
        offered,
        offered[:1],
        format_func=languages.name,
        placeholder="The benchmark's own",
        key=f"new-languages-{name}",
        persist_state="session",
    )
    limit = middle.number_input(min_value=1, value=100, step=50, **_kept("limit"))
    explained = "Solved examples before each question."
    shots = right.number_input(min_value=0, max_value=32, help=explained, **_kept("shots"))
    explained = "Sampled answers to each short-answer question, for self-consistency."
    short = benchmark.short_answer
    samples = last.number_input(
        min_value=0, max_value=1000, help=explained, disabled=not short, **_kept("samples")
    )
    asked = {"model": model, "benchmark": name, "data": folder, "languages": codes, "limit": int(limit)}
    asked |= {"shots": int(shots), "samples": int(samples) if short else 0}
    return take_fields(Request, asked | asdict(options) | _pick_more(short_answer=short)), benchmark


def form() -> None:
    """Choose a model and questions, and start the run."""
    if not has_engine():
        job_buttons.show_missing_engine()
    if (picked := _pick_request()) is None:
        return
    request, benchmark = picked
    arguments = commands.arguments("run", settings=request.given)
    can_run = bool(request.endpoint) or has_engine()
    if st.button("Start the run", type="primary", icon=":material/play_arrow:", disabled=not can_run):
        shots = f", {request.shots}-shot" if request.shots else ""
        cache.queue().submit(f"{str(request.model).rpartition('/')[2]} on {benchmark.name}{shots}", arguments)
        st.rerun()
    show.folded("The same from the command line", code=[shlex.join(["depthcal", *arguments])])
