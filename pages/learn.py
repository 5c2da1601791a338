"""Short interactive lessons."""

import streamlit as st

from depthcal.dashboard import show, url
from depthcal.dashboard.lessons import LESSONS

_, middle, _ = st.columns([1, 4, 1])
with middle:
    show.title("Learn", "Six short lessons. No mathematics is needed.")
    titles = {number: f"{number}. {lesson.title}" for number, lesson in enumerate(LESSONS, 1)}
    number = url.choice("Lesson", "lesson", titles, label_visibility="collapsed")
    lesson = LESSONS[number - 1]
    lesson.draw()
    show.section("Check yourself")
    show.text(lesson.question)
    with st.expander("The answer", key=f"answer-{number}"):
        show.text(lesson.answer)
    if number < len(LESSONS):
        st.button(
            "Next lesson", on_click=url.put, args=("lesson", number + 1), icon=":material/arrow_forward:"
        )
