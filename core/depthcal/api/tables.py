"""A run's figures per language, layer and lens. Layers are given by their numbers, and None is the last."""

from collections.abc import Sequence
from contextlib import suppress
from typing import get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.analysis import flips, gaps, health, layers, scores, short_answers
from depthcal.api import lensing
from depthcal.api.viewed import ViewedRun
from depthcal.calibration.methods.selection import chance_level
from depthcal.display.sentences.words import layer_name
from depthcal.records.caching import cached
from depthcal.records.errors import InputError, setting
from depthcal.records.runs import Kind
from depthcal.records.settings import Lens
from depthcal.records.trajectories import Outcomes, Trajectories


def chance(run: ViewedRun) -> float:
    """Return the accuracy of guessing, which is 0 where there are no options."""
    return chance_level(run.data)


@cached
def summary(run: ViewedRun, layer: int | None = None, *, paper_scripts: bool = False) -> pd.DataFrame:
    """Return one layer's metrics with intervals: a row per language, then the groups' means."""
    return scores.summary(run.data, run.data.index_of(layer), run.bins, paper_scripts=paper_scripts)


@cached
def plain_summary(run: ViewedRun, layer: int, *, paper_scripts: bool) -> pd.DataFrame:
    """Return `summary` without its intervals."""
    return scores.plain_summary(run.data, run.data.index_of(layer), run.bins, paper_scripts=paper_scripts)


def order_dependence(run: ViewedRun, layer: int | None = None) -> pd.DataFrame | None:
    """Return per language how often an answer changes with the options' order; None if there was one."""
    if run.data.order_matters is None:
        return None
    return scores.order_dependence(run.data, run.data.index_of(layer))


def final_outcomes(run: ViewedRun, language: str) -> Outcomes:
    """Return the last layer's confidences in one language, and whether its answers are right."""
    return run.data.take(run.data.slices[language]).outcomes()


@cached
def language_gap(run: ViewedRun) -> gaps.LanguageGap:
    """Return how the languages differ at the last layer."""
    return gaps.language_gap(run.data, summary(run))


@cached
def _one_language_by_layer(run: ViewedRun, language: str) -> pd.DataFrame:
    return scores.by_layer(run.data.take(run.data.slices[language]), None, run.bins)


@cached
def by_layer(run: ViewedRun) -> pd.DataFrame:
    """Return a row per language and layer. A language is computed once, whichever others are chosen."""
    every_language = run.with_settings(languages=())
    return pd.concat(
        (_one_language_by_layer(every_language, code) for code in run.languages), ignore_index=True
    )


def at_layers(run: ViewedRun, which: int | str) -> pd.DataFrame:
    """Return `by_layer` for a layer as a user names it: a number, "final" or "all"."""
    if which == "all":
        return by_layer(run)
    if which != "final" and not str(which).isdecimal():
        raise InputError(f"{which!r} is not a layer. Give {setting('layer')} a number from 1, final or all.")
    return scores.by_layer(run.data, [run.data.index_of(None if which == "final" else int(which))], run.bins)


def mean_by_layer(run: ViewedRun) -> pd.DataFrame:
    """Return `by_layer` as the mean over the languages, indexed by layer."""
    return scores.mean_by_layer(by_layer(run)).set_index("layer")


@cached
def reliability(run: ViewedRun, numbers: tuple[int, ...], *, pooled: bool) -> pd.DataFrame:
    """Return the reliability bins of these layers, for all items together or per language."""
    data = run.data
    series = {
        layer_name(number, data.layer_numbers): data.outcomes(data.index_of(number)) for number in numbers
    }
    return scores.reliability(series, None if pooled else data.slices, run.bins)


@cached
def middle_layer(run: ViewedRun) -> int:
    """Return the best layer before the last."""
    return run.layer_numbers[layers.best_middle_layer(run.data)]


@cached
def able_layers(run: ViewedRun) -> list[int]:
    """Return the layers that beat chance."""
    return np.array(run.layer_numbers)[layers.able_layers(run.data)].tolist()


@cached
def answer_layer(run: ViewedRun) -> int | None:
    """Return the layer before the last by which the answer has formed, if that can be shown of any."""
    return layers.answer_forms_at(run.data, mean_by_layer(run))


def last_guessing_layer(run: ViewedRun) -> int:
    """Return the layer up to which none beats chance, or 0 if the first does."""
    able = able_layers(run)
    return max((number for number in run.layer_numbers if not able or number < able[0]), default=0)


@cached
def informed_layers(run: ViewedRun, codes: tuple[str, ...] = ()) -> list[int]:
    """Return the layers that know enough to count as well calibrated: in these languages, or in all."""
    return np.array(run.layer_numbers)[layers.informed_layers(run.data.only(codes))].tolist()


@cached
def best_calibrated_layer(run: ViewedRun) -> int | None:
    """Return the informed layer before the last that has the lowest mean ECE, if any is informed."""
    earlier = [layer for layer in informed_layers(run) if layer != run.layer_numbers[-1]]
    return int(mean_by_layer(run).loc[earlier, "ece"].idxmin()) if earlier else None


def _without_letter_bias(run: ViewedRun) -> Trajectories:
    return lensing.without_letter_bias(run.snapshot).only(run.current_view.languages, run.kept_subjects)


@cached
def unbiased_final(run: ViewedRun) -> pd.DataFrame | None:
    """Return the centred lens's fair reference: the last layer's metrics without its letter bias."""
    if run.lens != "centred":
        return None
    return scores.by_layer(_without_letter_bias(run), [run.layers - 1], run.bins)


@cached
def wrong_without_bias(run: ViewedRun) -> NDArray | None:
    """Return, under the centred lens, which items the last layer has wrong without its letter bias."""
    return ~_without_letter_bias(run).correct[:, -1] if run.lens == "centred" else None


@cached
def flip_counts(run: ViewedRun) -> pd.DataFrame:
    """Return how many answers the last layer lost and won, against each earlier one that beats chance."""
    return flips.counts(run.data, wrong_without_bias(run))


def through_lenses(
    run: ViewedRun, wanted: Sequence[Lens] = get_args(Lens)
) -> dict[Lens, ViewedRun | InputError]:
    """Return the run through each of these lenses, or the reason why it cannot give one."""
    found: dict[Lens, ViewedRun | InputError] = {}
    for lens in wanted:
        try:
            found[lens] = run.with_settings(lens=lens, readout=run.current_view.readout).loaded()
        except InputError as error:
            found[lens] = error
    return found


def possible_lenses(run: ViewedRun) -> list[Lens]:
    """Return the lenses that a run of this kind can give under its read-out. None of them is computed."""
    found = []
    for lens in get_args(Lens):
        with suppress(InputError):
            found.append(run.with_settings(lens=lens, readout=run.current_view.readout).lens)
    return found


@cached
def scale(run: ViewedRun) -> pd.DataFrame:
    """Return per layer how much of its calibration is scale, and how much is information."""
    normed = through_lenses(run, ["normed"])["normed"] if run.lens == "raw" else None
    return layers.scale_and_information(
        run.data, normed.data if isinstance(normed, ViewedRun) else None, run.bins
    )


@cached
def heads(run: ViewedRun) -> pd.DataFrame:
    """Return per language, layer and attention head how often it looks most at the right option."""
    return layers.head_accuracies(run.data, lensing.head_answers(run.snapshot)[run.data.row])


def compute_lenses(run: ViewedRun) -> None:
    """Compute and store all that the lenses read from the side files."""
    through_lenses(run)
    with suppress(InputError):
        heads(run)


@cached
def confidences(run: ViewedRun) -> pd.DataFrame:
    """Return a short-answer run's last layer per language, under each kind of confidence that it has."""
    if run.info.kind is not Kind.SHORT_ANSWER:
        raise InputError(f"This run has no short answers. Choose another {setting('name')}.")
    readings = {}
    for kind in lensing.confidence_kinds(run.snapshot):
        with suppress(InputError):  # none of the view's items has it
            readings[kind] = run.with_settings(confidence=kind).data
    return short_answers.by_confidence(readings)


@cached
def findings(run: ViewedRun) -> list[health.Finding]:
    """Return the reasons to distrust a run's figures."""
    codes, subjects = run.current_view.languages, run.kept_subjects
    item_counts = [
        counts
        for counts in lensing.item_counts(run.snapshot)
        if (not codes or counts.language in codes) and (not subjects or counts.subject in subjects)
    ]
    return health.check(
        run.data, item_counts, None if run.info.imported else run.info.counts, run.info.classes
    )
