"""Six short lessons on calibration. Each ends with a question."""

import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import streamlit as st
from numpy.typing import NDArray
from scipy.special import expit

from depthcal import charts, languages, metrics
from depthcal.analysis import questions, scores
from depthcal.datasets import atlas
from depthcal.methods.base import log_odds
from depthcal.methods.selection import chance_level
from depthcal.records import LETTERS, View
from depthcal.reports import columns, sentences
from depthcal.trajectories import Trajectories
from depthcal.ui import data as cache
from depthcal.ui import show, url

ROUNDS = 10
_LEVELS = (0.25, 0.4, 0.6, 0.8, 0.95)
Outcomes = tuple[NDArray, NDArray]


def _model_run() -> Trajectories | None:
    """The stored multiple-choice run with the most to show, an atlas run first."""
    able = [info for info in cache.runs() if info.items and not (info.imported or info.short_answer)]
    info = max(
        able, key=lambda info: (info.benchmark == "atlas", len(info.languages) > 1, info.layers), default=None
    )
    return cache.trajectories(info, View()) if info else None


def _needed_run() -> Trajectories:
    return _model_run() or show.stop(
        "This lesson reads a measured run. Load the shipped ones with `depthcal demo`."
    )


def _diagram(series: dict[str, Outcomes], n_bins: int = 10) -> None:
    frames = [
        pd.DataFrame({"language": "", "series": name} | metrics.reliability(*pair, n_bins=n_bins))
        for name, pair in series.items()
    ]
    bins = pd.concat(frames, ignore_index=True)
    show.chart(charts.reliability_diagram(bins, 420), bins, "lesson")
    rows = pd.DataFrame(
        {
            "who": name,
            "accuracy": correct.mean(),
            "ece": metrics.ece(confidence, correct, n_bins=n_bins),
            "floor": metrics.noise_floor(confidence, n_bins=n_bins),
            "brier": metrics.brier(confidence, correct),
            "auroc": metrics.auroc(confidence, correct),
        }
        for name, (confidence, correct) in series.items()
    )
    st.html(
        columns.to_html(
            rows,
            [
                columns.text("who", ""),
                columns.ACCURACY,
                columns.ECE,
                columns.FLOOR,
                columns.BRIER,
                columns.AUROC,
            ],
        )
    )


def _honest(n: int, seed: int = 0) -> Outcomes:
    """A simulated model that is right exactly as often as it says."""
    rng = np.random.default_rng(seed)
    confidence = rng.uniform(0.05, 1, n)
    return confidence, rng.random(n) < confidence


def _game() -> None:
    show.text(
        "Someone is calibrated if, of all the times they say “80% sure”, they are right 80% of the time. "
        f"Are you? Answer {ROUNDS} questions, and say how sure you are. With four options, a pure "
        "guess is 25%."
    )
    code = url.choice("Play in", "play", {code: languages.name(code) for code in atlas.languages()})
    pool = cache.memo(("atlas", code), lambda: atlas.questions(code))
    # The session's own state: each reader's game is apart from every other's.
    game = st.session_state.setdefault(
        "game", {"order": random.sample(range(len(pool)), ROUNDS), "said": [], "last": ""}
    )
    if game["last"]:
        show.note(game["last"])
    if (turn := len(game["said"])) < ROUNDS:
        question = pool[game["order"][turn]]
        st.progress(turn / ROUNDS, f"Question {turn + 1} of {ROUNDS}")
        with st.form(f"round-{turn}", border=False):
            show.question({"language": code, "question": question.text, "options": question.options})
            letter = st.segmented_control(
                "Your answer", list(LETTERS[: len(question.options)]), width="stretch", key=f"letter-{turn}"
            )
            level = st.segmented_control(
                "How sure?", _LEVELS, format_func="{:.0%}".format, width="stretch", key=f"level-{turn}"
            )
            if st.form_submit_button("Lock it in", type="primary"):
                if letter is None or level is None:
                    show.note("Pick an answer and a confidence first.", kind="warning")
                    return
                gold = question.gold[0]
                game["said"].append((level, letter == gold))
                game["last"] = (
                    "Right."
                    if letter == gold
                    else f"No: it was {gold}, {question.options[LETTERS.index(gold)]}."
                )
                st.rerun()
        return
    confidence, correct = map(np.array, zip(*game["said"], strict=True))
    show.note(
        f"You said {confidence.mean():.0%} on average, and were right {correct.mean():.0%} of the time.",
        kind="verdict",
    )
    series = {"You": (confidence, correct)}
    if data := _model_run():
        own = data.only([code]) if code in data.slices else data
        series[data.info.model.rpartition("/")[2]] = (own.confidence[:, -1], own.correct[:, -1])
    _diagram(series, 5)
    show.small(
        "On the dotted line, confidence equals accuracy. Ten answers are few, and the long bars say so."
    )
    st.button("Play again", on_click=lambda: st.session_state.pop("game"))


def _ece() -> None:
    show.text(
        "ECE sorts answers into bins by confidence, takes each bin's distance from the dotted line, and "
        "averages those by bin size. The simulated model below is perfectly calibrated, so its true ECE "
        "is 0. See what gets measured."
    )
    n = url.slider("Questions", "n", (20, 50, 100, 300, 1000, 3000, 10000), 100)
    n_bins = url.slider("Bins", "lesson-bins", (1, 2, 5, 10, 20, 50), 10)
    if st.button("Draw another sample"):
        st.session_state["sample"] = st.session_state.get("sample", 0) + 1
    _diagram({"A perfect model": _honest(n, st.session_state.get("sample", 0))}, n_bins)


def _temperature() -> None:
    show.text(
        "Dividing a model's scores by a temperature makes it less sure (above 1) or more sure (below 1), "
        "and changes none of its answers. This simulated model is overconfident. Find the temperature "
        "that mends it."
    )
    temperature = url.slider("Temperature", "t", [step / 4 for step in range(2, 21)], 1.0)
    honest, correct = _honest(4000)
    _diagram({f"T = {temperature:g}": (expit(2.5 * log_odds(honest) / temperature), correct)})


def _useless() -> None:
    show.text(
        "A forecaster who states the overall success rate every time is perfectly calibrated, and tells "
        "you nothing. Blur this simulated model's confidences towards their average, and watch which "
        "figures notice."
    )
    blur = url.slider("Blur", "blur", range(0, 101, 10), 0, "{}%".format)
    confidence, correct = _honest(4000)
    blurred = np.where(np.random.default_rng(1).random(len(correct)) < blur / 100, correct.mean(), confidence)
    _diagram({"The model": (blurred, correct)})


def _reading() -> None:
    data = _needed_run()
    show.text(
        "A model builds its answer layer by layer. We can stop at any layer and ask what it would answer "
        f"now. Here is a real question put to {data.info.model}. Move through the layers."
    )
    position = int(
        np.argmax(data.correct[:, -1] * data.confidence[:, -1] * (1 + ~data.correct[:, data.layers // 2]))
    )
    key = (data.info.run, data.codes[data.language[position]], data.item[position])
    stored = cache.memo((key, data.info.stamp), lambda: cache.store().item(*key))
    number = url.slider("Layer", "at", data.layer_numbers, data.layer_numbers[data.layers // 2])
    path = questions.path(data, position, stored)
    here = path[path["layer"] == number]
    show.question(stored, {row["option"]: f"{row['probability']:.0%}" for row in here.to_dict("records")})
    show.small(f"The likeliest next token at layer {number} is {here['top_token'].iloc[0]!r}.")
    show.chart(charts.option_paths(path, marked=number), path, "lesson")
    show.small(
        f"Over all questions, this layer is right {data.correct[:, data.index_of(number)].mean():.0%} of "
        f"the time. Guessing gives {chance_level(data):.0%}."
    )


def _languages() -> None:
    data = _needed_run()
    summary = cache.memo(("lesson", data.info.run, data.info.stamp), lambda: scores.summary(data))
    show.text(
        "Models see far more English than anything else in training, and their tokenizers cut other "
        "scripts into small pieces. So they know less in other languages, and their confidence need not "
        "fall by the same amount."
    )
    show.note(f"{data.info.title}. {sentences.language_gap(summary)}")
    show.chart(charts.confidence_against_accuracy(summary), summary, "languages")
    names = {code: languages.name(code) for code in data.languages}
    other = url.choice("Compare with", "with", names, data.languages[-1], menu=True)
    spans = {names[code]: data.slices[code] for code in (data.languages[0], other)}
    _diagram({name: (data.confidence[rows, -1], data.correct[rows, -1]) for name, rows in spans.items()}, 5)


@dataclass(frozen=True, slots=True)
class Lesson:
    title: str
    draw: Callable[[], None]
    question: str
    answer: str


LESSONS = (
    Lesson(
        "What calibration is",
        _game,
        "A model says “90% sure” on 100 questions and gets 70 right. Is it calibrated?",
        "No, it is overconfident by 20 points. A calibrated model would get about 90 right, or would "
        "have said 70%.",
    ),
    Lesson(
        "How ECE is built",
        _ece,
        "Model A has an ECE of 9% on 100 questions, and model B 5% on 10,000. Which is better calibrated?",
        "Quite possibly A. With 100 questions even a perfect model shows about 10%, so A may be perfect. "
        "With 10,000 the noise floor is about 1%, so B is surely off.",
    ),
    Lesson(
        "Temperature",
        _temperature,
        "Can a temperature make a model more accurate?",
        "No. It keeps the order of the options, so every answer stays. It changes only how sure the "
        "model claims to be.",
    ),
    Lesson(
        "Useless, with zero ECE",
        _useless,
        "A layer guesses among four options and always says 25%. What is its ECE, and should you use it?",
        "Its ECE is about 0, and it is useless. Always read ECE beside accuracy and AUROC.",
    ),
    Lesson(
        "Reading a layer",
        _reading,
        "An early layer is 95% sure of the right option. Does it know the answer?",
        "Not necessarily. Early layers often favour one letter whatever the question, and so are right "
        "one time in four. Check the layer's accuracy over many questions.",
    ),
    Lesson(
        "Why languages differ",
        _languages,
        "You found the best temperature on English questions. Is the model now calibrated in Swahili?",
        "You cannot tell without Swahili questions: a model can be too sure in one language and too shy "
        "in another. The transfer matrix on the Methods page measures it.",
    ),
)
