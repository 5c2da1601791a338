"""Short interactive lessons."""

import streamlit as st

from depthcal.dashboard import browser, show, url
from depthcal.dashboard.lessons import LESSONS

_, middle, _ = st.columns([1, 4, 1])
with middle:
    show.title("What does it mean to be calibrated?", "Six short lessons. No mathematics is needed.")
    titles = {number: f"{number}. {lesson.title}" for number, lesson in enumerate(LESSONS, 1)}
    number = url.choice("Lesson", "lesson", titles, label_visibility="collapsed")
    lesson = LESSONS[number - 1]
    show.explained().update(lesson.teaches)
    lesson.draw()
    show.section("Check yourself")
    show.text(lesson.question)
    with st.expander("The answer", key=f"answer-{number}"):
        show.text(lesson.answer)
    if number < len(LESSONS):
        st.button(
            "Next lesson", on_click=url.put, args=("lesson", number + 1), icon=":material/arrow_forward:"
        )
if st.session_state.get("lesson shown", number) != number:
    browser.scroll_to_top()
st.session_state["lesson shown"] = number
