"""A health finding as a fact, and what to do about it."""

from collections.abc import Callable
from typing import NamedTuple

from depthcal.analysis.health import Finding, Problem, Sign
from depthcal.display.sentences.words import counted, named
from depthcal.records import languages
from depthcal.records.errors import setting
from depthcal.records.questions import option_label

_MOST_NAMED = 3  # languages in a headline


class _Wording(NamedTuple):
    headline: str
    advice: str
    figure: Callable[[Sign], str] = lambda sign: f"{sign.value:.0%}"


def _against_chance(sign: Sign) -> str:
    return f"{sign.value:.0%} against {sign.against:.0%}"


def _count(sign: Sign) -> str:
    return f"{sign.value:,.0f}"


def _size(sign: Sign) -> str:
    return f"n = {sign.value:,.0f}"


_WORDINGS = {
    Problem.BELOW_CHANCE: _Wording(
        "Accuracy is below chance",
        "That is a matter of format or of the gold answers, not of knowledge: a top token that is no letter "
        "counts as wrong.",
        _against_chance,
    ),
    Problem.NEAR_CHANCE: _Wording(
        "Accuracy is within noise of chance",
        "Calibration says little about a model that guesses.",
        _against_chance,
    ),
    Problem.FEW_RIGHT: _Wording(
        "Very few answers are right",
        "AUROC and the methods have almost nothing to go on.",
        lambda sign: f"{sign.value:.0f} of {sign.against:,.0f}",
    ),
    Problem.LOW_MASS: _Wording(
        "Little probability falls on the option letters",
        f"The model wants to say something else first. Try a few solved examples, with {setting('shots')}.",
    ),
    Problem.ONE_LETTER: _Wording(
        "One option takes most answers",
        "The method that corrects for favourite letters removes that habit.",
        lambda sign: f"{sign.option or option_label(int(sign.against))}, {sign.value:.0%}",
    ),
    Problem.UNKNOWN_TOKENS: _Wording(
        "The tokenizer cannot write the language", "The model never saw the questions whole."
    ),
    Problem.TOO_LONG: _Wording(
        "Prompts were too long and were skipped", "The rest are the shorter questions.", _count
    ),
    Problem.NOT_FINITE: _Wording(
        "The model gave NaN and prompts were skipped", f"Try {setting('dtype', 'float32')}.", _count
    ),
    Problem.NO_OPTION: _Wording(
        "Prompts were skipped, since the server listed no option's letter among its likeliest tokens",
        f"The model wants to say something else. Try a few solved examples, with {setting('shots')}.",
        _count,
    ),
    Problem.UNANSWERED: _Wording(
        "Prompts were skipped, since the server gave no answer to read",
        "Measure again to ask them once more, and to see why.",
        _count,
    ),
    Problem.OUTSIDE_TOP: _Wording(
        "The server's list of likeliest tokens left out some options",
        "Those options count as impossible, which makes the rest look a little surer.",
        lambda sign: f"{sign.value:,.0f} of {sign.against:,.0f} questions",
    ),
    Problem.FEW_QUESTIONS: _Wording(
        "There are too few questions to judge calibration",
        f"Measure more, with a larger {setting('limit')}.",
        _size,
    ),
    Problem.UNEVEN: _Wording(
        "Far fewer questions are measured than elsewhere",
        "Languages are then hard to compare. An unfinished run is no random sample: finish it.",
        _size,
    ),
    Problem.UNPAIRED: _Wording(
        "The questions are not paired with translations",
        "Part of a gap between languages may then come from their questions.",
        _size,
    ),
    Problem.UNPARSED: _Wording(
        "Stated confidences held no number", "Those items are left out of `verbalized`."
    ),
    Problem.UNLISTED: _Wording(
        "Gold answers are missing from the options that their question lists",
        "A model that copies the right option is marked wrong there, which fakes a language gap.",
    ),
}


def headline(finding: Finding) -> str:
    """Say what is wrong and where, in a few words."""
    what, codes = _WORDINGS[finding.problem].headline, list(finding.where)
    if codes == [languages.UNDETERMINED]:
        return what
    return f"{what} in {named(codes) if len(codes) <= _MOST_NAMED else counted(len(codes), 'language')}"


def fact(finding: Finding) -> str:
    """Say what is wrong, and in which languages."""
    wording = _WORDINGS[finding.problem]
    if list(finding.where) == [languages.UNDETERMINED]:
        return f"{wording.headline} ({wording.figure(finding.where[languages.UNDETERMINED])})."
    places = ", ".join(
        f"{languages.name(code)} ({wording.figure(sign)})" for code, sign in finding.where.items()
    )
    return f"{wording.headline} in {places}."


def warning(finding: Finding) -> str:
    """Say what is wrong and what to do about it. The advice may mention a setting."""
    return f"{fact(finding)} {_WORDINGS[finding.problem].advice}"
