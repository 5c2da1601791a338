"""Find the token at which a served model gives its choice, and the probabilities of all choices there."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from depthcal.models.replies import Step
from depthcal.records.questions import Prompt, spelled_label

_LATIN = "A-Za-zÀ-ÖØ-öø-ɏ"
_WORD_GOES_ON = re.compile(rf"['’]?[{_LATIN}]")  # as after the C of "Ciudad" or "C'est"
_ONE_LETTER_WORDS = "AEIKOSUVWYZ"  # in some language: "A resposta", "I think", "O rio", "W Polsce"
_NEXT_WORD = re.compile(r" +(\w+)")
_ONLY_AFTER_A_LABEL = {"is", "ist", "est", "es", "é", "è", "because"}
_SENTENCE_START = re.compile(r"(^|[.!?\n])\W*$")


def _is_a_word(letter: str, before: str, after: str, option: str) -> bool:
    """Return whether a capital letter between these texts is a word or starts one, and so is no label."""
    if _WORD_GOES_ON.match(after):
        return True
    next_word = _NEXT_WORD.match(after)
    if not next_word or letter not in _ONE_LETTER_WORDS:
        return False
    if next_word[1] in _ONLY_AFTER_A_LABEL or next_word[1] in option.split()[:1]:
        return False
    return letter == "I" or bool(_SENTENCE_START.search(before))


def option_step(steps: Sequence[Step], prompt: Prompt) -> Step | None:
    """Return the first step that writes an option's letter as a label.

    If there is none, the first step stands in, unless its own token only looks like a label.
    """
    tokens = [step.token for step in steps]
    labels = [label if label < len(prompt.labels) else -1 for label in map(spelled_label, tokens)]
    for index, label in enumerate(labels):
        if label < 0:
            continue
        before, after = "".join(tokens[:index]), "".join(tokens[index + 1 :])
        option = prompt.option_lines[label].partition(" ")[2]
        if not _is_a_word(prompt.labels[label], before, after, option):
            return steps[index]
    return steps[0] if steps and labels[0] < 0 else None


def probabilities(step: Step, label_of: Callable[[str], int], count: int) -> NDArray:
    """Return the (count,) label probabilities at a step. All spellings count, such as "B" and " B".

    A label that is missing from the server's likeliest tokens has probability 0. If the server lists only the
    label that it wrote, the others share the rest equally, and each stays below the written one.
    """
    found = np.zeros(count)
    for token, logprob in step.top:
        if 0 <= (label := label_of(token)) < count:
            found[label] += np.exp(logprob)
    if len(step.top) == 1 and (written := found.max()):
        found[found == 0] = np.clip((1 - written) / (count - 1), 0, 0.999 * written)
    return found


def _true_false_index(token: str) -> int:
    return {"true": 0, "false": 1}.get(token.strip().lower(), -1)


def p_true(steps: Sequence[Step]) -> float:
    """Return the probability of True against False, where the reply first writes either. NaN if unknown."""
    if not steps:
        return np.nan
    step = next((step for step in steps if _true_false_index(step.token) >= 0), steps[0])
    true, false = probabilities(step, _true_false_index, 2)
    return true / (true + false) if true + false else np.nan
