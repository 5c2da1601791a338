"""Type a question and watch its answer form; or follow a stored one, with no model."""

from contextlib import suppress

import pandas as pd
import streamlit as st

from depthcal import languages
from depthcal.backends import asking, models
from depthcal.backends.base import has_engine, no_engine
from depthcal.dashboard import browse, cache, show, sidebar, url
from depthcal.dashboard.launching import SUGGESTED_MODELS
from depthcal.errors import InputError
from depthcal.records.results import Item
from depthcal.records.runs import Kind, Recording, RunSpec
from depthcal.reports import columns
from depthcal.run.figures import case_chart
from depthcal.run.questions import Case

show.title("Ask", "Put a question to a model, and watch the answer form layer by layer.")
picked = sidebar.pick(fitting=True)
run, info = picked.run, picked.run.info


def explain(case: Case, by_method: pd.DataFrame | None) -> None:
    """One item: its path, each method's confidence, and each layer's top tokens."""
    left, right = st.columns([2, 3], gap="medium")
    with left:
        browse.card(case)
        if case.generated:
            stated = {kind: value for kind, value in case.confidences().items() if pd.notna(value)}
            show.small(" · ".join(f"{kind} {value:.0%}" for kind, value in stated.items()))
    with right:
        show.chart(case_chart(case, animated=True), "path")
    left, right = st.columns([2, 3], gap="medium")
    with left:
        show.section("By each method")
        if by_method is None:
            show.small(
                "Methods are fitted on a run. Pick a run of this model and this kind of question to see them."
            )
        else:
            answer = [columns.text("answer", "Answer")] if case.data.has_options else []
            show.table(by_method, [columns.METHOD, *answer, columns.CONFIDENCE], "methods")
    if case.reading:
        with right:
            show.section("Top tokens")
            shown = [columns.LAYER, columns.text("tokens", "Likeliest next tokens"), columns.ENTROPY]
            show.table(case.top_tokens(), shown, "top-tokens")


def stored_example() -> None:
    """A question of the picked run."""
    picked.show_health()
    case = browse.any_question(picked.pictures)
    picked.show_lens()
    question = case.item.question
    explain(case, picked.methods().one_question(question.language, question.id))


def question_form(model: str, spec: RunSpec | None) -> None:
    """Ask the model on submission, and keep its result in the session."""
    with st.form("question"):
        text = st.text_area("Question", "In which country is Nairobi?", height=80)
        left, right = st.columns([3, 1])
        options = left.text_area(
            "Options, one per line (none for a short answer)", "Tanzania\nKenya\nUganda\nRwanda", height=130
        )
        known = languages.in_order([*languages.PAPER_LANGUAGES, *info.languages])
        code = right.selectbox("Language", known, format_func=languages.name, accept_new_options=True)
        if st.form_submit_button("Ask", type="primary"):
            question = asking.question(
                text, [line.strip() for line in options.splitlines() if line.strip()], code
            )
            status = st.empty()
            item = cache.live_model().ask(
                model,
                info.run if spec else None,
                question,
                lambda doing, share: status.progress(share or 0.0, doing),
            )
            status.empty()
            st.session_state["asked"] = (model, info.run, item)


def download_size(model: str, spec: RunSpec | None) -> str:
    """What the first question will cost."""
    recall = cache.store().recall
    source = models.relocate(model, spec.revision, recall) if spec else models.locate(model, recall)
    if missing := models.sizes(source).missing:
        return f"The first question downloads {missing / 1e9:.1f} GB."
    return "The model is on this machine, and loads with the first question."


def live_result(item: Item, spec: RunSpec | None) -> None:
    """Through the run's lens and methods, if the question was asked as the run's were."""
    like_the_run = spec and not spec.shots and bool(item.question.options) == (info.kind is Kind.CHOICE)
    if like_the_run:
        with suppress(InputError):  # a lens or a confidence that one new question cannot have
            by_method = run.methods(picked.fitting).new_question(run.questions.live(item))
            with suppress(InputError):
                case = picked.pictures.questions.live(item)
                picked.show_lens()
                explain(case, by_method)
                return
            explain(run.questions.live(item), by_method)
            return
    tail = spec.lens if spec and spec.lens else "normed"
    show.small(
        f"Layers are shown through the {tail} lens. The others need a run of this model in this language."
    )
    explain(Case.of_live(item, recording=Recording(tail=tail)), None)


def live_question() -> None:
    """A question of the user's own."""
    offered = list(dict.fromkeys([info.model, *SUGGESTED_MODELS] if info.spec else SUGGESTED_MODELS))
    model = st.selectbox(
        "Model", offered, accept_new_options=True, help="Or type any Hugging Face id or folder."
    )
    spec = info.spec if model == info.model else None
    if spec:
        picked.show_health()
    size_note = st.empty()
    question_form(model, spec)
    asked_model, asked_run, item = st.session_state.get("asked", (None, None, None))
    if (asked_model, asked_run) == (model, info.run):
        live_result(item, spec)
    else:
        with size_note:
            show.small(cache.memo(("size", model), lambda: download_size(model, spec)))


SOURCES = {"stored": "A stored example", "live": "My own question"}
if cache.read_only() or not has_engine():
    show.small(
        "This dashboard is read-only, so it shows stored questions." if cache.read_only() else no_engine()
    )
    stored_example()
elif url.buttons("Source", "source", SOURCES, label_visibility="collapsed") == "live":
    live_question()
else:
    stored_example()
