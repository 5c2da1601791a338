"""The form that starts a run."""

import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_args

import pandas as pd
import streamlit as st

from depthcal import questions
from depthcal.dashboard import browser, cache, job_buttons, show, uploads
from depthcal.dashboard.naming import WIDGETS
from depthcal.display import columns
from depthcal.display.sentences.words import counted, named
from depthcal.ingest.measuring.request import Request
from depthcal.models.base import has_engine
from depthcal.questions import selection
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
_TRIAL_SIZE = 100  # questions per language


def _preview(benchmark: QuestionFile) -> None:
    found = [question for code in benchmark.languages() for question in benchmark.questions(code)]
    size = f"It has {counted(len(found), 'question')} in {counted(len(benchmark.languages()), 'language')}."
    uploads.show_understood(benchmark.understood, size, *benchmark.notices[:10])
    rows = pd.DataFrame(map(as_read, found[:5]))
    show.bare_table(rows, [columns.text(key, key.title()) for key in rows if rows[key].any()])


def _kept(name: str) -> dict[str, Any]:
    """Return a widget's label, and the arguments that keep its value while another view is open."""
    return {"label": WIDGETS[name]} | uploads.kept(f"new-{name}")


def _own_file(labels: tuple[str, ...]) -> tuple[str, FileOptions, Benchmark] | None:
    explained = "Columns: question, A, B, ... and answer; optionally id, language, subject and context."
    if not (paths := uploads.pick("Questions, as CSV, xlsx, JSON or Parquet", explained)):
        return None
    [path] = paths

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
    left, middle, right = st.columns(3)
    served = "The address of an OpenAI-compatible server. Its key is read from OPENAI_API_KEY."
    by_text = "Letters suit a chat model. The options' own text suits a base model, and many options."
    solved = "Solved examples before each question."
    sampled = "Sampled answers to each short-answer question, for self-consistency."
    budgets = (
        "The most tokens of thought before each answer. 0,64,256 makes three runs for the Thinking page."
    )
    picked = {
        "endpoint": left.text_input(**_kept("endpoint"), placeholder="None", help=served) or None,
        "tokenizer": left.text_input(**_kept("tokenizer"), placeholder="The model's own") or None,
        "shots": left.number_input(min_value=0, max_value=32, help=solved, **_kept("shots")),
        "scoring": middle.selectbox(
            options=get_args(Scoring), **_kept("scoring"), help=by_text, disabled=short_answer
        ),
        "orders": middle.number_input(min_value=1, max_value=26, **_kept("orders"), disabled=short_answer),
        "samples": middle.number_input(
            min_value=0, max_value=1000, help=sampled, disabled=not short_answer, **_kept("samples")
        ),
        "dtype": right.selectbox(
            options=get_args(Dtype), index=None, placeholder="Automatic", **_kept("dtype")
        ),
        "states": right.selectbox(options=get_args(KeepStates), **_kept("states")),
        "think": right.text_input(**_kept("think"), placeholder="None", help=budgets).strip() or 0,
        "chat": right.checkbox(value=True, **_kept("chat")),
    }
    return picked | ({"scoring": "letters", "orders": 1} if short_answer else {"samples": 0})


def _pick_size(name: str, benchmark: Benchmark) -> dict[str, Any]:
    """Draw the languages and the limit. A user's file starts whole, and a benchmark as a quick trial."""
    offered, is_own = languages.in_order(benchmark.languages()), isinstance(benchmark, QuestionFile)
    left, right = st.columns(2)
    codes = left.multiselect(
        "Languages to measure",
        offered,
        [] if is_own else offered[:1],
        format_func=languages.name,
        placeholder="All" if is_own else "The benchmark's own",
        **uploads.kept(f"new-languages-{name}"),
    )
    key = f"new-limit-{name}" if is_own else "new-limit"
    st.session_state.setdefault(key, None if is_own else _TRIAL_SIZE)  # as a `value`, it could not be cleared
    limit = right.number_input(
        WIDGETS["limit"], 1, value=None, step=50, placeholder="All", **uploads.kept(key)
    )
    return {"languages": codes, "limit": limit}


def _size(request: Request, benchmark: Benchmark) -> str:
    """Say how much of the benchmark a request measures. Only a user's file is read to count it."""
    codes, offered = selection.choose_languages(benchmark, request.languages), benchmark.languages()
    where = named(codes) if len(codes) < 5 else counted(len(codes), "language")
    if not isinstance(benchmark, QuestionFile):
        size = f"up to {counted(request.limit, 'question')}" if request.limit else "every question"
        each = "" if len(codes) == 1 else "each of "
        has = counted(len(offered), "language")
        return f"This measures {size} in {each}{where}. The benchmark has {has}."
    asked = cache.memo(
        selection.select, benchmark, tuple(codes), limit=request.limit, shots=request.shots, seed=0
    )
    total = sum(len(benchmark.questions(code)) for code in offered)
    share = "all" if len(asked) == total else f"{len(asked):,}"
    where = "" if codes == [languages.UNDETERMINED] else f", in {where}"
    return f"This measures {share} of the file's {counted(total, 'question')}{where}."


def _pick_request() -> tuple[Request, Benchmark] | None:
    main, more = st.container(), st.expander("More settings")
    left, right = main.columns(2)
    explained = "Or type any Hugging Face id or folder, an adapter's too, or the name that a server knows."
    model = left.selectbox(
        options=SUGGESTED_MODELS, accept_new_options=True, help=explained, **_kept("model")
    )
    explained = "Or type hf:OWNER/NAME for a data set on the Hub."
    name = right.selectbox(
        options=[*questions.BENCHMARKS, _OWN], accept_new_options=True, help=explained, **_kept("benchmark")
    )
    embedded = name == _OWN or name.startswith("atlas")
    explained = "A folder in the benchmark's official layout."
    place = more.text_input(**_kept("data"), placeholder="None", disabled=embedded, help=explained)
    folder = Path(place).expanduser() if place and not embedded else None
    with main:
        picked = _pick_benchmark(name, folder)
    with more:
        rarer = _pick_more(short_answer=picked is not None and picked[2].short_answer)
    if picked is None:
        return None
    name, options, benchmark = picked
    with main:
        asked = {"model": model, "benchmark": name, "data": folder} | _pick_size(name, benchmark)
    return take_fields(Request, asked | asdict(options) | rarer), benchmark


def form() -> None:
    """Choose a model and questions, and start the run."""
    if st.session_state.pop("started", False):
        browser.scroll_to_top()  # to the new job's card
    if not has_engine():
        job_buttons.show_missing_engine()
    if (picked := _pick_request()) is None:
        return
    request, benchmark = picked
    arguments = commands.arguments("run", settings=request.given)
    can_run = bool(request.endpoint) or has_engine()
    show.text(_size(request, benchmark))
    if st.button("Start the run", type="primary", icon=":material/play_arrow:", disabled=not can_run):
        shots = f", {request.shots}-shot" if request.shots else ""
        cache.queue().submit(f"{str(request.model).rpartition('/')[2]} on {benchmark.name}{shots}", arguments)
        st.session_state["started"] = True
        st.rerun()
    show.folded("The same from the command line", code=[shlex.join(["depthcal", *arguments])])
