"""Type a question and watch its answer form; or follow a stored one, with no model."""

from typing import Any

import pandas as pd
import streamlit as st

from depthcal import charts, languages
from depthcal.analysis import answers, questions, studies
from depthcal.measure import asking, models, workers
from depthcal.records import LETTERS, RunInfo, Settings, View
from depthcal.reports import columns
from depthcal.trajectories import Trajectories
from depthcal.ui import browse, lab, scene, show, url
from depthcal.ui import data as cache
from depthcal.ui.launching import SUGGESTED_MODELS

show.title("Ask", "Put a question to a model, and watch the answer form layer by layer.")
view = scene.pick(layer=False, bins=False)
info = view.info
view.health()


def explain(stored: dict[str, Any], one: Trajectories, by_method: pd.DataFrame | None) -> None:
    """One item: its path, each method's confidence, and each layer's top tokens."""
    left, right = st.columns([2, 3], gap="medium")
    with left:
        chosen = one.answer[0, -1]
        show.question(
            stored, {LETTERS[chosen]: f"final layer: {one.confidence[0, -1]:.0%}"} if chosen >= 0 else None
        )
        if stored.get("p_true"):
            stated = "no number" if stored["verbalized"] is None else f"{stored['verbalized']:.0%}"
            show.small(
                f"Geometric mean {stored['confidence'][-1]:.0%} · P(True) {stored['p_true'][-1]:.0%} · "
                f"stated: {stated}"
            )
    with right:
        if one.has_options and one.layers > 1:
            path = questions.path(one, 0, stored)
            show.chart(charts.option_paths(path, animated=True), path, "path")
        elif stored.get("token_logprobs"):
            grid = answers.token_grid(stored)
            show.chart(charts.token_heatmap(grid), grid, "tokens")
    left, right = st.columns([2, 3], gap="medium")
    with left:
        show.section("By each method")
        if by_method is None:
            show.small(
                "Methods are fitted on a run. Pick a run of this model and this kind of question to see them."
            )
        else:
            rows = by_method.assign(answer=questions.letters(by_method["answer"]))
            show.table(
                rows,
                [columns.METHOD, *[columns.text("answer", "Answer")] * one.has_options, browse.CONFIDENCE],
                "methods",
            )
    if stored.get("top_tokens"):
        with right:
            show.section("Top tokens")
            pairs = zip(stored["top_tokens"], stored["top_probs"], strict=True)
            tops = [
                "  ·  ".join(f"{token!r} {p:.0%}" for token, p in zip(*pair, strict=True)) for pair in pairs
            ]
            rows = pd.DataFrame({"layer": one.layer_numbers, "tokens": tops, "entropy": stored["entropy"]})[
                ::-1
            ]
            show.table(
                rows,
                [columns.LAYER, columns.text("tokens", "Likeliest next tokens"), columns.ENTROPY],
                "top-tokens",
            )


def stored_example() -> None:
    position = browse.any_question(view)
    data = view.data
    stored = view.item(data.codes[data.language[position]], data.item[position])
    by_method = studies.one_question(lab.comparison(view, Settings()).fits, position)
    explain(stored, data.take(slice(position, position + 1)), by_method)


def put_question(model: str, spec: dict[str, Any] | None, question: Any) -> dict[str, Any]:
    live = cache.live_model()
    status = st.empty()
    row = live.ask(model, spec, question, lambda doing, share: status.progress(share or 0.0, doing))
    status.empty()
    return row | {"gold": None, "accepted": None}


def live_question() -> None:
    offered = list(dict.fromkeys([*[info.model] * (not info.imported), *SUGGESTED_MODELS]))
    model = st.selectbox(
        "Model", offered, accept_new_options=True, help="Or type any Hugging Face id or folder."
    )
    of_run = model == info.model and not info.imported

    def size() -> int:
        store = cache.store()
        return models.sizes(
            models.relocate(model, info.spec["revision"], store) if of_run else models.locate(model, store)
        ).missing

    size_note = st.empty()
    with st.form("question"):
        text = st.text_area("Question", "Mji wa Nairobi uko katika nchi gani?", height=80)
        left, right = st.columns([3, 1])
        options = left.text_area(
            "Options, one per line (none for a short answer)", "Tanzania\nKenya\nUganda\nRwanda", height=130
        )
        known = languages.in_order([*languages.PAPER_LANGUAGES, *info.languages])
        code = right.selectbox(
            "Language", known, known.index("sw"), format_func=languages.name, accept_new_options=True
        )
        if st.form_submit_button("Ask", type="primary"):
            question = asking.question(
                text, [line.strip() for line in options.splitlines() if line.strip()], code
            )
            st.session_state["asked"] = (
                model,
                info.run,
                put_question(model, info.spec if of_run else None, question),
            )
    asked_model, asked_run, row = st.session_state.get("asked", (None, None, None))
    if (asked_model, asked_run) != (model, info.run):
        with size_note:
            missing = cache.memo(("size", model), size)
            show.small(
                f"The first question downloads {missing / 1e9:.1f} GB."
                if missing
                else "The model is on this machine, and loads with the first question."
            )
        return
    short = row.get("answer") is not None
    fitted = of_run and short == info.short_answer and not info.spec["shots"]
    fitted &= view.data.view.confidence in ("geometric-mean", "sequence", "p-true")
    bare = RunInfo(
        run="",
        model=model,
        benchmark="",
        layers=len(row["entropy"]),
        spec={"max_new_tokens": 1} if short else {},
    )
    one = asking.as_trajectories(
        row | {"gold": "A"}, None, *((info, view.data.view) if fitted else (bare, View()))
    )
    methods = (
        view.memo("fitted", lambda: studies.fit_all(view.whole, Settings()), filtered=False)
        if fitted
        else None
    )
    explain(row, one, None if methods is None else studies.new_question(methods, one))


if cache.read_only() or not workers.has_engine():
    show.small(
        "This dashboard is read-only, so it shows stored questions."
        if cache.read_only()
        else workers.NO_ENGINE
    )
    stored_example()
elif (
    url.buttons(
        "Source",
        "source",
        {"stored": "A stored example", "live": "My own question"},
        label_visibility="collapsed",
    )
    == "live"
):
    live_question()
else:
    stored_example()
