"""The form in which a user puts a question to a model."""

import streamlit as st

from depthcal.dashboard import cache, show
from depthcal.dashboard.launching import SUGGESTED_MODELS
from depthcal.dashboard.uploads import kept
from depthcal.display.sentences.thinking import budget_name
from depthcal.models import asking, locating, sources
from depthcal.records import languages
from depthcal.records.results import Generated, Item, Scored
from depthcal.records.runs import RunInfo
from depthcal.store import Store

_BUDGETS = (0, 64, 256, 1024)


def pick_model(info: RunInfo) -> str:
    """Draw the menu of models, which starts at the picked run's."""
    offered = list(dict.fromkeys([info.model, *SUGGESTED_MODELS] if info.spec else SUGGESTED_MODELS))
    explained = "Or type any Hugging Face id or folder."
    return st.selectbox(
        "Model", offered, accept_new_options=True, help=explained, **kept(f"ask-model-{info.model}")
    )


def _cost(model: str, store: Store, run: str | None) -> str:
    lookup = store.get_metadata
    source = sources.find_again(store.find(run), lookup=lookup) if run else locating.locate(model, lookup)
    if not isinstance(source, locating.ModelSource):
        return "The question goes to the server through which this run was measured."
    if missing := locating.sizes(source).missing:
        return f"The first question downloads {missing / 1e9:.1f} GB."
    return "The model is on this machine, and loads with the first question."


def _pick_budget(of_run: RunInfo | None) -> int:
    """Draw the menu of budgets, which starts at the run's own."""
    own, spec = (of_run.think, of_run.spec) if of_run else (0, None)
    if spec and spec.endpoint and not spec.chat:  # a server reasons only in a chat
        return 0
    offered = sorted({*_BUDGETS, own})
    return st.selectbox("Think first", offered, offered.index(own), budget_name, **kept(f"ask-think-{own}"))


def form(model: str, info: RunInfo) -> tuple[Item, int] | None:
    """Draw the form, and return the last question to this model, with its result and its budget."""
    of_run = info if info.spec and model == info.model else None
    with st.container(border=True):  # in an `st.form`, what is typed and not yet sent could not be kept
        text = st.text_area("Question", "In which country is Nairobi?", height=80, **kept("ask-question"))
        left, right = st.columns([3, 1])
        options = left.text_area(
            "Options, one per line (none for a short answer)",
            "Tanzania\nKenya\nUganda\nRwanda",
            height=130,
            **kept("ask-options"),
        )
        known = languages.in_order([*languages.PAPER_LANGUAGES, *info.languages])
        with right:
            code = st.selectbox(
                "Language", known, format_func=languages.name, accept_new_options=True, **kept("ask-language")
            )
            think = _pick_budget(of_run)
        if st.button("Ask", type="primary"):
            lines = [line.strip() for line in options.splitlines() if line.strip()]
            question = asking.question(text, lines, code, by_text=bool(of_run and of_run.by_text))
            status = st.empty()
            item = cache.live_model(of_run).ask(
                model,
                of_run.run if of_run else None,
                question,
                lambda doing, share: status.progress(share or 0.0, doing),
                think,
            )
            status.empty()
            st.session_state["asked"] = {(model, info.run): (item, think)}
    if asked := st.session_state.get("asked", {}).get((model, info.run)):
        return asked
    show.small(
        cache.memo(
            _cost, model, cache.store_of(of_run) if of_run else cache.store(), of_run.run if of_run else None
        )
    )
    return None


def warn_of_unknown_tokens(item: Item) -> None:
    """Say so if the model could not read the whole question."""
    if isinstance(item.result, Scored | Generated) and item.result.unknown_tokens:
        show.note(
            f"This model's tokenizer cannot write all of the question: {item.result.unknown_tokens} of its "
            f"{item.result.tokens} tokens are unknown. The model did not see those parts, so do not trust "
            "this answer.",
            kind="warning",
        )
