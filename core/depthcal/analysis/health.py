"""Reasons to distrust a run's figures."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from depthcal import languages, metrics
from depthcal.methods.selection import LEVEL, beats_chance, chance_level
from depthcal.records import LETTERS
from depthcal.trajectories import Trajectories

LOW_MASS = 0.5
LETTER_EXCESS = 0.15  # beyond the share of questions for which that letter is right
UNKNOWN_SHARE = 0.05
UNPARSED_SHARE = 0.1
UNLISTED_SHARE = 0.05
FEW_RIGHT = 10
FLOOR_MARGIN = 1.5  # a calibrated model's ECE is below about this many times its mean
LARGE_FLOOR = 0.02

_TEXTS = {
    "chance": ("Accuracy is within noise of chance", "Calibration says little about a model that guesses."),
    "few-right": ("Very few answers are right", "AUROC and the methods have almost nothing to go on."),
    "mass": (
        "Little probability falls on the option letters",
        "The model wants to say something else first. Try --shots or another template.",
    ),
    "letter": ("One letter takes most answers", "The `debiased` method removes that habit."),
    "unknown": ("The tokenizer cannot write the language", "The model never saw the questions whole."),
    "too_long": ("Prompts were too long and were skipped", "The rest are the shorter questions."),
    "not_finite": ("The model gave NaN and prompts were skipped", "Try --dtype float32."),
    "floor": (
        "There are too few questions to tell the ECE from its noise floor",
        "Measure more with a larger --limit.",
    ),
    "uneven": (
        "Far fewer questions are measured than elsewhere",
        "Languages are then hard to compare. An unfinished run is no random sample: finish it.",
    ),
    "unparsed": ("Stated confidences held no number", "Those items are left out of `verbalized`."),
    "unlisted": (
        "Gold answers are missing from the options that their question lists",
        "A model that copies the right option is marked wrong there, which fakes a language gap.",
    ),
}


@dataclass(frozen=True, slots=True)
class Finding:
    kind: str
    headline: str
    advice: str
    where: dict[str, str]  # language -> the figure behind the finding

    @property
    def fact(self) -> str:
        places = ", ".join(f"{languages.name(code)} ({figure})" for code, figure in self.where.items())
        return f"{self.headline} in {places}."

    def __str__(self) -> str:
        return f"{self.fact} {self.advice}"


def _from_outcomes(data: Trajectories) -> Iterator[tuple[str, str]]:
    confidence, correct = data.confidence[:, -1], data.correct[:, -1]
    if data.has_options:
        if not beats_chance(correct.mean(), len(data), chance_level(data), LEVEL):
            yield "chance", f"{correct.mean():.0%} against {chance_level(data):.0%}"
        answers = data.option_logprobs[:, -1].argmax(axis=1)
        letter = int(np.bincount(answers).argmax())
        share = (answers == letter).mean()
        if share > 0.5 and share > (data.gold == letter).mean() + LETTER_EXCESS:
            yield "letter", f"{LETTERS[letter]}, {share:.0%}"
    elif correct.sum() < FEW_RIGHT and correct.mean() < 0.1:
        yield "few-right", f"{correct.sum()} of {len(data)}"
    if data.mass is not None and (mass := data.mass[:, -1].mean()) < LOW_MASS:
        yield "mass", f"{mass:.0%}"
    floor = metrics.noise_floor(confidence)
    if floor > LARGE_FLOOR and metrics.ece(confidence, correct) < FLOOR_MARGIN * floor:
        yield "floor", f"n = {len(data)}"


def _from_tally(tally: dict[str, Any]) -> Iterator[tuple[str, str]]:
    shares = {
        "unknown": ((tally["unknown_tokens"] or 0) / (tally["tokens"] or 1), UNKNOWN_SHARE),
        "unparsed": (tally["unparsed"] or 0, UNPARSED_SHARE),
        "unlisted": (tally["unlisted"] or 0, UNLISTED_SHARE),
    }
    yield from ((kind, f"{share:.0%}") for kind, (share, limit) in shares.items() if share > limit)
    yield from ((kind, str(tally[kind])) for kind in ("too_long", "not_finite") if tally[kind])


def check(data: Trajectories, tallies: list[dict[str, Any]]) -> list[Finding]:
    """Findings at the final layer. `tallies` come from `Store.tallies`."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for code, part in data.by_language():
        for kind, figure in _from_outcomes(part):
            found[kind][code] = figure
        if (
            not data.info.imported
            and data.info.counts.get(code, 0) < max(data.info.counts.values(), default=0) / 2
        ):
            found["uneven"][code] = f"n = {data.info.counts.get(code, 0)}"
    for tally in sorted(tallies, key=lambda tally: tally["language"]):
        if tally["language"] in data.slices or tally["language"] not in data.codes:
            for kind, figure in _from_tally(tally):
                found[kind][tally["language"]] = figure
    return [Finding(kind, *texts, found[kind]) for kind, texts in _TEXTS.items() if kind in found]
