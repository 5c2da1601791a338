"""Type a question and watch its answer form; or follow a stored one, with no model."""

from collections.abc import Callable
from contextlib import suppress

import pandas as pd
import streamlit as st

from depthcal.api import items, methods
from depthcal.api.figures import trace_chart
from depthcal.api.trace import ItemTrace
from depthcal.dashboard import asking, browse, cache, code, frame, job_buttons, show, sidebar, thoughts, url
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


def forming(trace: ItemTrace) -> str:
    """Say what the model answers, and from which layer on."""
    option, sureness = trace.choice()
    if trace.generated:
        return f"The model answers “{trace.generated.answer}”, with a confidence of {sureness:.0%}."
    if not trace.data.has_options and not trace.item.predicted:
        return f"The model is {sureness:.0%} sure of its answer."
    said = f"The model answers {option or 'with no option'}, {sureness:.0%} sure"
    if trace.data.layers == 1 or trace.item.predicted:
        return f"{said}."
    return (
        f"{said}, and holds that answer from layer {trace.settled_at()} of {trace.data.layer_numbers[-1]} on."
    )


def explain(trace: ItemTrace, lens: Callable[[], None], by_method: Callable[[], pd.DataFrame | None]) -> None:
    """Show one item's path, each method's confidence, and each layer's top tokens."""
    left, right = st.columns([2, 3] if trace.data.layers > 1 else [3, 2], gap="medium")
    with left:
        browse.card(trace)
        if trace.generated:
            stated = {kind: value for kind, value in trace.confidences().items() if pd.notna(value)}
            show.small(" · ".join(f"{kind} {value:.0%}" for kind, value in stated.items()))
        if trace.item.result and trace.item.result.thought:
            thoughts.card([trace])
    with right:
        show.chart(trace_chart(trace, animated=True), "path")
    lens()
    left, right = st.columns([2, 3], gap="medium")
    if trace.reading:
        with right:
            show.section("Top tokens")
            shown = [columns.LAYER, columns.text("tokens", "Likeliest next tokens"), columns.ENTROPY]
            show.table(trace.top_tokens(), shown, "top-tokens")
    with left:
        show.section("By each method")
        if (rows := by_method()) is None:
            show.small(
                "Methods are fitted on a run. To see them, pick a run of this model, this kind of question "
                "and this budget of thought."
            )
        else:
            answer = [columns.text("answer", "Answer")] if trace.data.has_options else []
            show.table(rows, [columns.METHOD, *answer, columns.CONFIDENCE], "methods")


def by_each_method(language: str, item: str) -> pd.DataFrame | None:
    """Return each method's held-out answer to a stored question."""
    picked.fit()
    return methods.one_question(run, language, item)


def stored_example() -> None:
    """Draw a question of the picked run."""
    opening = st.container()
    trace = browse.any_question(picked.pictures)
    language, item = trace.item.question.language, trace.item.question.id
    with opening:
        picked.answer(forming(trace))
        picked.show_health()
    explain(trace, picked.show_lens, lambda: by_each_method(language, item))
    call = f"predictions().query({f'language == {language!r} and item == {item!r}'!r})"
    flags: dict[str, object] = {"format": "csv", "table": "predictions", "out": "predictions.csv"}
    code.show_both(picked.pictures, ["export", run.id], flags, call)


def live_result(item: Item, think: int, model: str) -> None:
    """Show a live answer, through the run's lens and methods if it was asked as the run's were."""
    spec = info.spec if model == info.model else None
    recorded_lens = spec.lens if spec and spec.lens else "normed"
    trace, lens, by_method = (
        ItemTrace.of_live(item, recording=Recording(recorded_lens=recorded_lens)),
        str(recorded_lens),
        None,
    )
    if (
        spec
        and not spec.shots
        and think == info.think
        and bool(item.question.options) == (info.kind is Kind.CHOICE)
    ):
        with suppress(InputError):  # a lens or a confidence that one new question cannot have
            trace, lens = items.live_trace(run, item), run.lens
            by_method = methods.new_question(run, trace)
            trace, lens = items.live_trace(picked.pictures, item), picked.pictures.lens
    show.answer(forming(trace), model)
    asking.warn_of_unknown_tokens(item)
    explain(trace, lambda: show.small(f"Layers are shown through the {lens} lens."), lambda: by_method)


def live_question() -> None:
    """Let the user ask a question. The cautions are those of a run of the model that is asked."""
    model = asking.pick_model(info)
    if model == info.model:
        picked.show_health()
    elif its_own := [other for other in cache.runs() if other.spec and other.items and other.model == model]:
        show_health(cache.opened(its_own[0]))
    if asked := asking.form(model, info):
        live_result(*asked, model)


@frame.fragment
def either() -> None:
    """Show a stored question, or a new one where a model can run."""
    if cache.read_only():
        show.small("This dashboard is read-only, so it shows stored questions.")
    elif not (has_engine() or info.served):
        job_buttons.show_missing_engine()
    elif url.buttons("Source", "source", SOURCES, label_visibility="collapsed") == "live":
        live_question()
        return
    stored_example()


either()
