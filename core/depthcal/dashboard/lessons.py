"""Six short lessons on calibration. Each ends with a question."""

from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st

from depthcal.analysis import simulations
from depthcal.api import figures, items, tables
from depthcal.api.figures import trace_chart
from depthcal.api.viewed import ViewedRun
from depthcal.dashboard import game, show, url
from depthcal.dashboard.teaching import diagram, model_run
from depthcal.display.sentences import runs
from depthcal.records import languages


def _needed_run() -> ViewedRun:
    return model_run() or show.stop(
        "This lesson reads a measured run. Load the shipped ones with `depthcal demo`."
    )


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
    diagram({"A perfect model": simulations.honest(n, st.session_state.get("sample", 0))}, n_bins)


def _temperature() -> None:
    show.text(
        "Dividing a model's scores by a temperature makes it less sure (above 1) or more sure (below 1), "
        "and changes none of its answers. This simulated model is overconfident. Find the temperature "
        "that mends it."
    )
    temperature = url.slider("Temperature", "t", [step / 4 for step in range(2, 21)], 1.0)
    diagram({f"T = {temperature:g}": simulations.overconfident(temperature)})


def _useless() -> None:
    show.text(
        "A forecaster who states the overall success rate every time is perfectly calibrated, and tells "
        "you nothing. Blur this simulated model's confidences towards their average, and watch which "
        "figures notice."
    )
    blur = url.slider("Blur", "blur", range(0, 101, 10), 0, "{}%".format)
    diagram({"The model": simulations.blurred(blur)})


def _reading() -> None:
    run = _needed_run()
    show.text(
        "A model builds its answer layer by layer. We can stop at any layer and ask what it would answer "
        f"now. Here is a real question put to {run.model}. Move through the layers."
    )
    case = items.learnt_late(run)
    number = url.slider("Layer", "at", run.layer_numbers, run.layer_numbers[run.layers // 2])
    here = case.path().query(f"layer == {number}")
    show.question(
        case.item.question, {row["option"]: [f"{row['probability']:.0%}"] for row in here.to_dict("records")}
    )
    show.small(f"The likeliest next token at layer {number} is {here['top_token'].iloc[0]!r}.")
    show.chart(trace_chart(case, layer=number), "lesson")
    show.small(
        f"Over all questions, this layer is right {tables.mean_by_layer(run).loc[number, 'accuracy']:.0%} "
        f"of the time. Guessing gives {tables.chance(run):.0%}."
    )


def _languages() -> None:
    run = _needed_run()
    show.text(
        "Models see far more English than anything else in training, and their tokenizers cut other "
        "scripts into small pieces. So they know less in other languages, and their confidence need not "
        "fall by the same amount."
    )
    show.note(f"{run.info.title}. {runs.language_gap(tables.language_gap(run))}")
    show.chart(figures.languages(run), "languages")
    names = {code: languages.name(code) for code in run.languages}
    other = url.choice("Compare with", "with", names, run.languages[-1], menu=True)
    diagram({names[code]: tables.final_outcomes(run, code) for code in (run.languages[0], other)}, 5)


@dataclass(frozen=True, slots=True)
class Lesson:
    """Something to try, and a question with its answer."""

    title: str
    draw: Callable[[], None]
    question: str
    answer: str
    teaches: tuple[str, ...] = ()  # the terms that it explains in its own words


LESSONS = (
    Lesson(
        "What calibration is",
        game.play,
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
        ("ECE",),
    ),
    Lesson(
        "Temperature",
        _temperature,
        "Can a temperature make a model more accurate?",
        "No. It keeps the order of the options, so every answer stays. It changes only how sure the "
        "model claims to be.",
        ("A temperature",),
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
