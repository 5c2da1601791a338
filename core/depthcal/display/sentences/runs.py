"""Sentences about a run's set-up, its languages and its questions."""

import pandas as pd

from depthcal.analysis.gaps import FEWEST_QUESTIONS, LanguageGap
from depthcal.display.sentences.words import counted, named, some_of
from depthcal.records import languages
from depthcal.records.runs import Kind, RunInfo
from depthcal.records.settings import View


def _scope(counts: dict[str, int], view: View) -> str:
    least, most = min(counts.values()), max(counts.values())
    size = counted(most, "question") if least == most else f"{least:,} to {most:,} questions"
    if list(counts) != [languages.UNDETERMINED]:
        size += f" each in {named(counts)}" if len(counts) > 1 else f" in {named(counts)}"
    return f"{size}, of the subjects {', '.join(view.subjects)}" if view.subjects else size


def _reading(info: RunInfo, view: View) -> str:
    if info.kind is Kind.SHORT_ANSWER:
        rule = view.match or info.match
        return (
            f"Answers are decoded greedily and scored by the {rule} rule; the confidence is "
            f"{view.confidence}."
        )
    among = (
        "whole vocabulary"
        if view.readout == "vocabulary"
        else "options' own texts"
        if info.by_text
        else "option letters"
    )
    mean = (
        f", as the mean over up to {info.spec.orders} orders of the options"
        if info.spec and info.spec.orders
        else ""
    )
    return f"Confidence is the chosen answer's probability among the {among}{mean}."


def set_up(info: RunInfo, view: View, counts: dict[str, int]) -> str:
    """Say how a run was made and is read. `counts` are its items per language under the view."""
    lens, scope = view.lens or info.lens, _scope(counts, view)
    if info.spec is None:
        layers = "" if info.layers == 1 else f", with {info.layers} layers"
        through = "" if lens == info.lens else f", read through the {lens} lens"
        return f"The predictions were imported from {info.benchmark}: {scope}{layers}{through}."
    shots = f"{info.spec.shots}-shot" if info.spec.shots else "zero-shot"
    thought = f"The model first thinks for up to {counted(info.think, 'token')}. " if info.think else ""
    if info.served:
        return (
            f"We measure the final layer of {info.model}, as a server ran it, on {info.benchmark}, {shots}: "
            f"{scope}. {thought}{_reading(info, view)}"
        )
    adapted = f", an adapter of {info.model_info.base}," if info.model_info.base else ""
    device = f" on {info.model_info.device}" if info.model_info.device else ""
    return (
        f"We measure all {info.layers} layers of {info.model}{adapted} on {info.benchmark}, {shots}, in "
        f"{info.spec.dtype}{device} and through the {lens} lens: {scope}. {thought}{_reading(info, view)}"
    )


def _accuracy(gap: LanguageGap) -> str:
    best, worst = f"{gap.best_accuracy:.0%}", f"{gap.worst_accuracy:.0%}"
    if best == worst:
        return f"The model is right {best} of the time"
    if gap.accuracies_differ:
        return (
            f"The model is right {best} of the time in {named([gap.best])}, but {worst} in "
            f"{named([gap.worst])}"
        )
    return f"Accuracy runs from {worst} to {best}, a spread within noise"


def _leaning(gap: LanguageGap) -> str:
    if gap.too_few == gap.languages:
        return (
            f"it takes {FEWEST_QUESTIONS} questions in a language to say whether it is too sure or too shy."
        )
    leanings = [
        word if gap.languages == [languages.UNDETERMINED] else f"{word} in {some_of(codes, gap.languages)}"
        for word, codes in (
            ("as well calibrated as these questions can show", gap.calibrated),
            ("overconfident", gap.overconfident),
            ("underconfident", gap.underconfident),
        )
        if codes
    ]
    if leanings:
        return f"it is {', '.join(leanings[:-1])}{', and ' if leanings[1:] else ''}{leanings[-1]}."
    judged = "every language with enough questions" if gap.too_few else "every language"
    return f"its mean confidence is within noise of its accuracy in {judged}."


def language_gap(gap: LanguageGap) -> str:
    """Say how accuracy and calibration differ between languages."""
    return f"{_accuracy(gap)}; {_leaning(gap)}"


def listed_items(items: pd.DataFrame) -> str:
    """Say what a list of questions holds, from `questions.listing`."""
    return (
        f"{counted(len(items), 'question')} with a confidence from {items['confidence'].min():.0%} to "
        f"{items['confidence'].max():.0%}, of which {items['correct'].mean():.0%} are right. The most "
        "confident wrong answers come first."
    )
