"""Type a question and watch its answer form; or follow a stored one, with no model."""

from collections.abc import Callable
from contextlib import suppress

import pandas as pd
import streamlit as st

from depthcal.api.figures import case_chart
from depthcal.api.items import ItemTrace
from depthcal.dashboard import asking, browse, cache, frame, job_buttons, show, sidebar, url
from depthcal.dashboard.picked import show_health
from depthcal.display import columns
from depthcal.models.base import has_engine
from depthcal.records.errors import InputError
from depthcal.records.results import Item
from depthcal.records.runs import Kind, Recording

SOURCES = {"stored": "A stored example", "live": "My own question"}

show.title("How does an answer form, layer by layer?")
picked = sidebar.pick(fitting=True)
run, info = picked.run, picked.info


def forming(case: ItemTrace) -> str:
    """What the model answers, and from which layer on."""
    option, sureness = case.choice()
    if case.generated:
        return f"The model answers “{case.generated.answer}”, with a confidence of {sureness:.0%}."
    if not case.data.has_options:
        return f"The model is {sureness:.0%} sure of its answer."
    said = f"The model answers {option or 'with no option'}, {sureness:.0%} sure"
    if case.data.layers == 1:
        return f"{said}."
    return (
        f"{said}, and holds that answer from layer {case.settled_at()} of {case.data.layer_numbers[-1]} on."
    )


def explain(case: ItemTrace, lens: Callable[[], None], by_method: Callable[[], pd.DataFrame | None]) -> None:
    """One item: its path, each method's confidence, and each layer's top tokens."""
    left, right = st.columns([2, 3], gap="medium")
    with left:
        browse.card(case)
        if case.generated:
            stated = {kind: value for kind, value in case.confidences().items() if pd.notna(value)}
            show.small(" · ".join(f"{kind} {value:.0%}" for kind, value in stated.items()))
    with right:
        show.chart(case_chart(case, animated=True), "path")
    lens()
    left, right = st.columns([2, 3], gap="medium")
    if case.reading:
        with right:
            show.section("Top tokens")
            shown = [columns.LAYER, columns.text("tokens", "Likeliest next tokens"), columns.ENTROPY]
            show.table(case.top_tokens(), shown, "top-tokens")
    with left:
        show.section("By each method")
        if (rows := by_method()) is None:
            show.small(
                "Methods are fitted on a run. Pick a run of this model and this kind of question to see them."
            )
        else:
            answer = [columns.text("answer", "Answer")] if case.data.has_options else []
            show.table(rows, [columns.METHOD, *answer, columns.CONFIDENCE], "methods")


def stored_example() -> None:
    """A question of the picked run."""
    opening = st.container()
    case = browse.any_question(picked.pictures)
    language, item = case.item.question.language, case.item.question.id
    with opening:
        picked.answer(forming(case))
        picked.show_health()
    explain(case, picked.show_lens, lambda: picked.methods().one_question(language, item))
    call = f"predictions().query({f'language == {language!r} and item == {item!r}'!r})"
    picked.show_code(
        picked.pictures, "export", call, flags={"format": "csv", "table": "predictions", "out": "items.csv"}
    )


def live_result(item: Item, model: str) -> None:
    """Through the run's lens and methods, if the question was asked as the run's were."""
    spec = info.spec if model == info.model else None
    recorded_lens = spec.lens if spec and spec.lens else "normed"
    case, lens, by_method = (
        ItemTrace.of_live(item, recording=Recording(recorded_lens=recorded_lens)),
        str(recorded_lens),
        None,
    )
    if spec and not spec.shots and bool(item.question.options) == (info.kind is Kind.CHOICE):
        with suppress(InputError):  # a lens or a confidence that one new question cannot have
            case, lens = run.questions.live(item), run.lens
            by_method = run.methods(picked.fitting).new_question(case)
            case, lens = picked.pictures.questions.live(item), picked.pictures.lens
    show.answer(forming(case), model)
    asking.warn_of_unknown_tokens(item)
    explain(case, lambda: show.small(f"Layers are shown through the {lens} lens."), lambda: by_method)


def live_question() -> None:
    """A question of the user's own. The cautions are those of a run of the model that is asked."""
    model = asking.pick_model(info)
    if model == info.model:
        picked.show_health()
    elif its_own := [other for other in cache.runs() if other.spec and other.items and other.model == model]:
        show_health(cache.opened(its_own[0]))
    if item := asking.form(model, info):
        live_result(item, model)


@frame.fragment
def either() -> None:
    """A stored question, or a new one where a model can run."""
    if cache.read_only():
        show.small("This dashboard is read-only, so it shows stored questions.")
    elif not (has_engine() or info.served):
        job_buttons.show_missing_engine()
    elif url.buttons("Source", "source", SOURCES, label_visibility="collapsed") == "live":
        live_question()
        return
    stored_example()


either()
