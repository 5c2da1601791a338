"""The first lesson: the reader answers questions and says how sure they are.

A game is all in the URL, so that it survives a reload, and each reader's is their own.
"""

import random
import re
from dataclasses import dataclass, replace

import numpy as np
import streamlit as st

from depthcal.analysis import simulations
from depthcal.api import tables
from depthcal.dashboard import cache, show, teaching, url
from depthcal.questions import atlas
from depthcal.records import languages
from depthcal.records.questions import Question, option_label
from depthcal.records.settings import Bins

ROUNDS = 10
_LEVELS = (0.25, 0.4, 0.6, 0.8, 0.95)
_WRITTEN = re.compile(rf"(.+)\.([0-9]{{1,6}})\.((?:[0-3][0-4]){{0,{ROUNDS}}})")


@dataclass(frozen=True)
class _Game:
    """Its language, the seed of its questions, and two digits for each move: the option and the level."""

    language: str
    seed: int
    moves: str = ""

    def __str__(self) -> str:
        return f"{self.language}.{self.seed}.{self.moves}"

    @property
    def questions(self) -> list[Question]:
        pool = cache.memo(atlas.questions, self.language)
        return random.Random(self.seed).sample(pool, ROUNDS)

    @property
    def right(self) -> list[bool]:
        return [
            int(chosen) == asked.gold for chosen, asked in zip(self.moves[::2], self.questions, strict=False)
        ]

    @property
    def confidences(self) -> list[float]:
        return [_LEVELS[int(level)] for level in self.moves[1::2]]


def _current(language: str) -> _Game:
    """Return the game that the URL holds, or a new one if that was played in another language."""
    written = _WRITTEN.fullmatch(url.get("game"))
    if written and written[1] == language:
        return _Game(language, int(written[2]), written[3])
    return _Game(language, random.randrange(10**6))


def _play_round(game: _Game) -> None:
    turn = len(game.right)
    question, key = game.questions[turn], f"{game.seed}-{turn}"
    st.progress(turn / ROUNDS, f"Question {turn + 1} of {ROUNDS}")
    with st.form(f"round-{key}", border=False):
        show.question(replace(question, gold=None))
        options = range(len(question.options))
        chosen = st.segmented_control(
            "Your answer", options, format_func=option_label, width="stretch", key=f"letter-{key}"
        )
        level = st.segmented_control(
            "How sure?", _LEVELS, format_func="{:.0%}".format, width="stretch", key=f"level-{key}"
        )
        if not st.form_submit_button("Lock it in", type="primary"):
            return
    if chosen is None or level is None:
        show.note("Pick an answer and a confidence first.", kind="warning")
        return
    url.put("game", replace(game, moves=f"{game.moves}{chosen}{_LEVELS.index(level)}"))
    st.rerun()


def _last_round(game: _Game) -> str:
    asked = game.questions[len(game.right) - 1]
    assert asked.gold is not None
    return (
        "Right." if game.right[-1] else f"No: it was {option_label(asked.gold)}, {asked.options[asked.gold]}."
    )


def _result(game: _Game) -> None:
    series = {"You": (np.array(game.confidences), np.array(game.right))}
    [you] = simulations.figures(series, Bins()).to_dict("records")
    show.note(
        f"You said {you['confidence']:.0%} on average, and were right {you['accuracy']:.0%} of the time.",
        kind="verdict",
    )
    run, language = teaching.model_run(), languages.name(game.language)
    if run and run.benchmark == "atlas" and game.language in run.languages:
        series[f"{run.model.rpartition('/')[2]} in {language}"] = tables.final_outcomes(run, game.language)
    else:
        show.small(f"No model here has answered these questions in {language}, so you stand alone.")
    teaching.diagram(series, 5)
    show.small(
        "On the dotted line, confidence equals accuracy. Ten answers are few, and the long bars say so."
    )
    st.button("Play again", on_click=url.forget, args=("game",))


def play() -> None:
    """Show the next question, or the result."""
    show.text(
        "Someone is calibrated if, of all the times they say “80% sure”, they are right 80% of the time. "
        f"Are you? Answer {ROUNDS} questions, and say how sure you are. With four options, a pure "
        "guess is 25%."
    )
    game = _current(url.choice("Play in", "play", {code: languages.name(code) for code in atlas.languages()}))
    url.put("game", game)
    url.publish("game", str(game) if game.moves else "", "")
    if game.moves:
        show.note(_last_round(game))
    if len(game.right) < ROUNDS:
        _play_round(game)
    else:
        _result(game)
