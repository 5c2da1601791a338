"""One model under several budgets of thought."""

import streamlit as st

from depthcal.api import thinking
from depthcal.dashboard import browse, browser, cache, code, frame, show, sidebar, thoughts, url
from depthcal.dashboard.picked import show_health
from depthcal.display import columns
from depthcal.display.sentences import thinking as sentences
from depthcal.records import languages
from depthcal.records.errors import setting
from depthcal.store import demo

EXAMPLE = "depthcal run --model HuggingFaceTB/SmolLM3-3B --languages en,de --limit 100 --think 0,64,256"
TURNS = {(False, True): "Became right: ", (True, False): "Became wrong: "}


def explain_how_to_begin() -> None:
    """Lead to the shipped runs, and to the form that measures a model with thinking."""
    show.note(
        "This page needs a model that was measured under several budgets of thought. To measure one, start "
        f"a run with {setting('think', '0,64,256')}."
    )
    if not cache.read_only():
        with st.container(horizontal=True, vertical_alignment="center"):
            has_demo = set(cache.memo(demo.run_ids)) <= {info.run for info in cache.runs()}
            if not has_demo and st.button("Load the shipped runs", type="primary"):
                demo.load(cache.store())
                st.rerun()
            st.page_link("pages/runs.py", label="Start a new run", icon=":material/play_arrow:")
    show.folded("The same from the command line", code=[EXAMPLE])


show.title("Does thinking make the model more right, or only more sure?")
infos = [info for info in cache.runs() if info.items]
offered = [info for info in infos if thinking.other_budgets(info, infos)]
if not offered:
    explain_how_to_begin()
    show.stop()
picked = sidebar.pick(bins=True, among=offered)
others = [cache.opened(info) for info in thinking.other_budgets(picked.info, infos)]


@frame.fragment
def one_question() -> None:
    """Draw a question as a map of budget by layer, beside its thought."""
    pictures = thinking.Budgets(picked.pictures, others)
    listed = pictures.questions()
    left, right = st.columns([1, 3])
    with left:
        names = {each: languages.name(each) for each in pictures.languages}
        language = url.choice("Language", "in", names, listed["language"].iloc[0], menu=True)
    labels = {
        row.item: f"{number}. {TURNS.get((row.before, row.after), '')}{browse.one_line(str(row.question))}"
        for number, row in enumerate(listed[listed["language"] == language].itertuples(), 1)
    }
    with right:
        traces = pictures.traces(language, url.choice("Question (type to search)", "item", labels, menu=True))
    last = traces[max(traces)]
    left, right = st.columns([3, 2], gap="medium")
    with left:
        show.question(last.item.question)
        letters = last.data.has_options and not browser.is_narrow()
        coloured = "the right option's probability" if last.data.has_options else "the answer's confidence"
        show.small(f"The colour is {coloured}.{' A letter is the option that a layer picks.' * letters}")
        show.chart(thinking.question_chart(traces, letters=letters), "thought")
        picked.show_lens()
    with right:
        thoughts.card(traces.values())


budgets = thinking.Budgets(picked.run, others)
picked.answer(sentences.effect(budgets.verdict))
show.small(sentences.basis(budgets.verdict))
if url.get("run") != picked.info.run:
    show.small("The run that the other pages show has no other budget of thought, so this is another.")
show_health(picked.run.with_settings(languages=tuple(budgets.languages)))
show.chart(budgets.chart(), "thinking")
show.section("One question", "Questions that thinking made right or wrong come first.")
one_question()
show.section(
    "Every budget", "In percent, with 95% intervals. Changes are paired, against the smallest budget."
)
show.table(budgets.table, columns.THINKING, "budgets")
code.show_table(picked.run, "thinking")
