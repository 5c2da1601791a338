"""The one verdict on a comparison: which method to use, and whether the layers help.

Every sentence about a comparison is made from this record, so no two can contradict each other.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Literal

import numpy as np

from depthcal.analysis.comparison import REFERENCE, Comparison, Saving
from depthcal.analysis.gaps import FEWEST_QUESTIONS
from depthcal.analysis.scores import ALL
from depthcal.calibration.fitting.logistic import is_at_bound
from depthcal.calibration.methods import METHODS
from depthcal.calibration.methods.base import ANY, NotApplicableError
from depthcal.calibration.methods.baselines import final_temperature

LARGE_SAVING = 0.1  # the layers are said not to help only if a saving of this share is ruled out


class Advice(StrEnum):
    """Why the recommended method is recommended."""

    NO_USABLE_CONFIDENCE = auto()  # nothing gains over the base rate
    OWN_CONFIDENCE = auto()  # nothing gains over the final layer
    GAIN = auto()  # it gains over the final layer
    BEST_OF_THE_REST = auto()  # it is better than the base rate, and perhaps than the final layer


class Layers(StrEnum):
    """Whether a method that reads the layers beats the best that reads the last alone."""

    HELP = auto()
    HELP_IN_SOME_LANGUAGES = auto()
    NO_GAIN = auto()
    # For each of the others, it cannot be told.
    UNTESTABLE = auto()  # no method that reads the layers can run on such a run
    METHODS_NOT_RUN = auto()  # those that ran show no gain
    BASELINES_NOT_RUN = auto()  # a trained read-out gains, but was not tried on the last layer alone
    MAY_HAVE_SEEN_THE_ANSWERS = auto()  # the gain is in languages that cannot be paired with the fitted ones
    TOO_FEW_QUESTIONS = auto()


@dataclass(frozen=True, slots=True)
class LayerGain:
    """The layer method and the baseline that decide whether the layers help."""

    method: str
    baseline: str
    saving: Saving
    languages: list[str]  # those that show a gain by themselves, Holm-corrected


@dataclass(frozen=True, slots=True)
class GuessingPick:
    """The paper's rule picked a layer that knows next to nothing."""

    layer: int  # its number
    accuracy: float
    language: str | None  # None if it was picked for all


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    """The outcome of a comparison. A method that reads the layers is recommended only on a clear gain."""

    recommended: str
    advice: Advice
    saving: Saving  # of the recommended method, against the final layer
    promising: str | None  # where the base rate wins: a method that more questions might prove
    layers: Layers
    layer_gain: LayerGain | None
    layers_not_run: list[str]  # the methods that read the layers, and could have run on such a run
    baselines_not_run: list[str]
    guessing_pick: GuessingPick | None
    temperature_at_bound: list[str]  # languages
    several_languages: bool
    fitted_apart: bool  # whether languages that could not be paired were fitted each on its own

    @property
    def layers_help(self) -> Literal["yes", "no", "unclear"]:
        """Whether the layers help, over all languages."""
        if self.layers is Layers.HELP:
            return "yes"
        return "no" if self.layers is Layers.NO_GAIN else "unclear"


def _simplest_unbeaten(comparison: Comparison, methods: Sequence[str]) -> str:
    """Go from simple to complex, and return the last method that gained over the choice before it."""
    choice = methods[0]
    for method in methods[1:]:
        if comparison.gains(method, choice):
            choice = method
    return choice


def _not_worse_than_reference(comparison: Comparison, choice: str) -> str:
    """Return the reference method in place of a choice that is certainly worse, however slightly."""
    if REFERENCE in comparison.methods and comparison.saving(choice, REFERENCE).high < -1e-9:
        return REFERENCE
    return choice


def _not_run(comparison: Comparison, *, uses_layers: bool) -> list[str]:
    """Return the layer methods, or the baselines, that could have run on such a run and did not."""
    return [
        method
        for method, reason in comparison.fits.unavailable.items()
        if METHODS[method].uses_layers == uses_layers and not isinstance(reason, NotApplicableError)
    ]


def _may_have_seen_the_answers(comparison: Comparison) -> bool:
    """Return whether `fit_on` made languages teach others that may be their unpaired translations."""
    fit_on, scored = set(comparison.fits.fitting.fit_on), set(comparison.data.languages)
    return bool(fit_on) and any(
        scored & set(codes) and fit_on - set(codes) for codes in comparison.data.grouping.apart
    )


def _given_a_gain(comparison: Comparison, method: str, found: Layers) -> Layers:
    """Return `found`, unless something other than depth could explain the method's gain."""
    is_trained_inside = METHODS[method].reads_states or METHODS[method].slow
    if is_trained_inside and _not_run(comparison, uses_layers=False):
        return Layers.BASELINES_NOT_RUN
    return Layers.MAY_HAVE_SEEN_THE_ANSWERS if _may_have_seen_the_answers(comparison) else found


def _given_no_gain(comparison: Comparison, gain: LayerGain | None) -> Layers:
    """Return NO_GAIN, unless a gain could still have been missed."""
    if _not_run(comparison, uses_layers=True):
        return Layers.METHODS_NOT_RUN
    if gain is None:
        return Layers.UNTESTABLE
    too_few = gain.saving.high >= LARGE_SAVING or comparison.data.n_questions < FEWEST_QUESTIONS
    return Layers.TOO_FEW_QUESTIONS if too_few else Layers.NO_GAIN


def _choose(comparison: Comparison) -> tuple[str, Layers, LayerGain | None]:
    """Return the method to use, whether the layers help, and the evidence for that."""
    accurate = [method for method in comparison.methods if not comparison.less_accurate(method)]
    baselines = [method for method in accurate if not METHODS[method].uses_layers]
    layered = [method for method in accurate if METHODS[method].uses_layers]
    simple = _not_worse_than_reference(comparison, _simplest_unbeaten(comparison, baselines))
    if not layered:
        return simple, _given_no_gain(comparison, None), None
    rivals = (comparison.lowest_loss(baselines), simple)
    helpful = [method for method in layered if all(comparison.gains(method, rival) for rival in rivals)]
    method = _simplest_unbeaten(comparison, helpful) if helpful else comparison.lowest_loss(layered)
    baseline = next((rival for rival in rivals if not comparison.gains(method, rival)), rivals[0])
    gain = LayerGain(
        method, baseline, comparison.saving(method, baseline), comparison.gains_in(method, baseline)
    )
    if helpful:
        layers = _given_a_gain(comparison, method, Layers.HELP)
        # Whether its gain is owed to depth may be open, but a held-out gain is a reason to use a method.
        return simple if layers is Layers.MAY_HAVE_SEEN_THE_ANSWERS else method, layers, gain
    if gain.languages and len(comparison.data.languages) > 1:
        return simple, _given_a_gain(comparison, method, Layers.HELP_IN_SOME_LANGUAGES), gain
    return simple, _given_no_gain(comparison, gain), gain


def recommended(comparison: Comparison) -> str:
    """Return the method to use."""
    return _choose(comparison)[0]


def _advice(comparison: Comparison, method: str) -> Advice:
    at_best_the_base_rate = method == REFERENCE and not comparison.gains(method, "base-rate")
    if method == "base-rate" or at_best_the_base_rate:
        return Advice.NO_USABLE_CONFIDENCE
    if method == "final":
        return Advice.OWN_CONFIDENCE
    return Advice.GAIN if comparison.gains(method, "final") else Advice.BEST_OF_THE_REST


def _promising(comparison: Comparison) -> str | None:
    closest = comparison.lowest_loss()
    lead = -comparison.change(closest, "base-rate", "loss").value
    return closest if lead > 5 * comparison.margin("base-rate", ALL) else None


def _guessing_pick(comparison: Comparison) -> GuessingPick | None:
    fitting = comparison.fits.fitting
    picks = [
        (code, choice)
        for fold in comparison.fits.choices
        for code, choice in fold.items()
        if choice.near_chance and (code == ANY) == (fitting.scope == "global")
    ]
    if fitting.rule != "paper" or not picks:
        return None
    [((code, best), _)] = Counter((code, choice.best) for code, choice in picks).most_common(1)
    accuracy = np.mean([choice.accuracy for at, choice in picks if (at, choice.best) == (code, best)])
    return GuessingPick(comparison.data.layer_numbers[best], float(accuracy), None if code == ANY else code)


def judge(comparison: Comparison) -> Verdict:
    """Return the verdict on a comparison."""
    method, layers, gain = _choose(comparison)
    data, advice = comparison.data, _advice(comparison, method)
    return Verdict(
        recommended=method,
        advice=advice,
        saving=comparison.saving(method, "final"),
        promising=_promising(comparison) if advice is Advice.NO_USABLE_CONFIDENCE else None,
        layers=layers,
        layer_gain=gain,
        layers_not_run=_not_run(comparison, uses_layers=True),
        baselines_not_run=_not_run(comparison, uses_layers=False),
        guessing_pick=_guessing_pick(comparison),
        temperature_at_bound=[
            code for code, part in data.by_language() if is_at_bound(final_temperature(part))
        ],
        fitted_apart=bool(data.grouping.apart) and not comparison.fits.fitting.fit_on,
        several_languages=len(data.languages) > 1,
    )
