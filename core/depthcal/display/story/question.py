"""Step 1: one real question, playing through the layers."""

import re
from dataclasses import dataclass

from markupsafe import Markup

from depthcal.display import markup
from depthcal.display.story import drawing
from depthcal.display.story.drawing import Line
from depthcal.display.story.step import Link, Step
from depthcal.records import languages
from depthcal.records.example import Example, QuotedExample
from depthcal.records.questions import option_label
from depthcal.records.results import Generated

_QUESTION_WORDS, _OPTION_WORDS = 30, 4
_LONGEST_WORD = 10  # characters on average, which shortens the scripts that have no spaces too
_WRONG = (drawing.RED, drawing.BLUE, drawing.VIOLET, drawing.ORANGE, drawing.PINK)


@dataclass(frozen=True, slots=True)
class _Answer:
    line: Line
    text: str
    is_right: bool


def _shortened(text: str, words: int) -> str:
    """Return the first words of a text, with its line breaks."""
    whole = re.sub(r"\s*\n\s*", "\n", text.strip())
    start = "".join(re.findall(r"\s*\S+", whole)[:words])[: words * _LONGEST_WORD]
    return whole if start == whole else f"{start}…"


def _answers(quoted: QuotedExample) -> list[_Answer]:
    """Return the options that are drawn, or else the one answer that has a confidence."""
    example, item = quoted.example, quoted.item
    if not example.options:
        said = item.result.answer if isinstance(item.result, Generated) else "".join(item.predicted[-1:])
        line = Line("Its answer", example.paths[0], drawing.GREEN if example.correct else drawing.RED, 4)
        return [_Answer(line, _shortened(said, 3 * _OPTION_WORDS), example.correct)]
    gold = item.question.gold
    wrong = sorted(set(example.options) - {gold}, key=lambda option: (option != example.answer, option))
    return [
        _Answer(
            Line(
                _shortened(quoted.classes[option], _OPTION_WORDS) if quoted.classes else option_label(option),
                path,
                drawing.GREEN if option == gold else _WRONG[wrong.index(option)],
                4 if option in (gold, example.answer) else 1.5,
            ),
            "" if quoted.classes else _shortened(item.question.options[option], _OPTION_WORDS),
            option == gold,
        )
        for option, path in zip(example.options, example.paths, strict=True)
    ]


def _sentence(example: Example) -> str:
    sure, last = f"{example.confidence:.0%} sure", example.layers[-1]
    answer = "the right answer" if example.correct else "a wrong answer"
    if example.lost_from is not None:
        said = f"has the right answer at layer {example.lost_from} of {last}, but ends {sure} of a wrong one"
    elif example.options and len(example.layers) > 1:
        said = f"settles on {answer} at layer {example.settled_at} of {last}, and ends {sure}"
    else:
        said = f"{'ends' if len(example.layers) > 1 else 'is'} {sure} of {answer}"
    if example.language == languages.UNDETERMINED:
        return f"The model {said}."
    return f"Asked in {languages.name(example.language)}, the model {said}."


def _picture(quoted: QuotedExample) -> Markup:
    example, asked, answers = quoted.example, quoted.item.question, _answers(quoted)
    plot = None
    if len(example.layers) > 1:
        marks = {} if example.lost_from is None else {example.lost_from: f"layer {example.lost_from}"}
        plot = drawing.lines(
            [answer.line for answer in answers], example.layers, (example.guessing, "guessing"), marks
        )
    return markup.render(
        "story/question.html",
        example=example,
        id=_shortened(asked.id, _OPTION_WORDS),
        text=_shortened(asked.text, _QUESTION_WORDS),
        english=quoted.english if len(f"{asked.text} {quoted.english}".split()) <= _QUESTION_WORDS else "",
        accepted="" if example.correct else _shortened("".join(asked.accepted[:1]), _OPTION_WORDS),
        answers=answers,
        plot=plot,
    )


def label(quoted: QuotedExample) -> str:
    """Name an example in a menu."""
    asked = quoted.item.question
    text = _shortened(quoted.english or asked.text or asked.id, _QUESTION_WORDS // 3)
    return text if asked.language == languages.UNDETERMINED else f"{languages.name(asked.language)}: {text}"


def step(quoted: QuotedExample) -> Step:
    """Show one question, with a player if the run has several layers."""
    example = quoted.example
    heading = "Watch one answer form" if len(example.layers) > 1 else "Look at one answer"
    link = Link("Pick another question", "ask", {"in": example.language, "item": example.item})
    return Step(1, heading, _sentence(example), _picture(quoted), [link])
