"""The verdict on the methods, in words."""

from collections.abc import Sequence

from depthcal.analysis.comparison import Saving
from depthcal.analysis.verdict import Advice, GuessingPick, Layers, Verdict
from depthcal.display.method_titles import quoted
from depthcal.display.sentences.words import counted, named

_TOLD = (Layers.HELP, Layers.HELP_IN_SOME_LANGUAGES, Layers.NO_GAIN)


def _share(saving: Saving) -> str:
    return f"{saving.share:z.1%} (95% interval {saving.low:z.1%} to {saving.high:z.1%})"


def advice(verdict: Verdict, *, opening: str = "Use") -> str:
    """Say which method to use, and why."""
    method = quoted(verdict.recommended)
    if verdict.advice is Advice.NO_USABLE_CONFIDENCE:
        sentence = (
            "There is no usable confidence in this data: no method shows a gain over always stating each "
            "language's accuracy."
        )
        if verdict.recommended != "base-rate":
            return f"{sentence} {method} does the least harm."
        if verdict.promising:
            return f"{sentence} {quoted(verdict.promising)} looks better, and more questions could show it."
        return sentence
    if verdict.advice is Advice.OWN_CONFIDENCE:
        return f"{opening} the model's own confidence: no method shows a gain over it."
    if verdict.advice is Advice.GAIN:
        return f"{opening} {method}: it lowers the model's own answer loss by {_share(verdict.saving)}."
    return (
        f"{opening} {method}: it is the simplest method that no other clearly beats, though its gain over "
        "the model's own confidence is small or uncertain."
    )


def _why_it_cannot_be_told(verdict: Verdict) -> str:
    gain, not_run = verdict.layer_gain, quoted(*verdict.layers_not_run)
    if gain is None:
        return (
            f"{not_run} could not run."
            if not_run
            else "no method that reads them can be tested on this data."
        )
    saves = f"{quoted(gain.method)} saves {_share(gain.saving)} of the answer loss of {quoted(gain.baseline)}"
    return {
        Layers.METHODS_NOT_RUN: f"{not_run} could not run. Among the others, at best {saves}.",
        Layers.BASELINES_NOT_RUN: f"{saves}, but that may be owed to its labels, and "
        f"{quoted(*verdict.baselines_not_run)} could not run.",
        Layers.MAY_HAVE_SEEN_THE_ANSWERS: f"{saves}, but it may have been fitted on translations of the "
        "questions that it was scored on. Give translations the same id.",
        Layers.TOO_FEW_QUESTIONS: f"there are too few questions. At best, {saves}.",
    }[verdict.layers]


def layers(verdict: Verdict) -> str:
    """Say whether intermediate layers beat the best baseline that uses the final layer alone."""
    gain = verdict.layer_gain
    if gain is None or verdict.layers not in _TOLD:
        return f"We cannot tell whether intermediate layers help: {_why_it_cannot_be_told(verdict)}"
    baseline, saving = f"the best final-layer baseline, {quoted(gain.baseline)}", _share(gain.saving)
    if verdict.layers is Layers.HELP:
        method = quoted(gain.method)
        sentence = f"Intermediate layers help: {method} lowers the answer loss of {baseline}, by {saving}."
        if gain.languages and verdict.several_languages:
            sentence += f" The gain holds in {named(gain.languages)}."
        elif verdict.several_languages:
            sentence += " No single language has enough questions to show it alone."
        if verdict.baselines_not_run:
            sentence += " The baselines that are trained on the last layer could not run here."
        return sentence
    if verdict.layers is Layers.HELP_IN_SOME_LANGUAGES:
        return (
            f"Intermediate layers help only in {named(gain.languages)}, where {quoted(gain.method)} beats "
            f"{baseline}. Over all languages it saves {saving}, too little to recommend it."
        )
    return (
        f"Intermediate layers show no gain over {baseline}: the best of them, {quoted(gain.method)}, saves "
        f"{saving} of its answer loss."
    )


def guessing_pick(pick: GuessingPick) -> str:
    """Warn that the paper's rule picked a layer that only guesses."""
    where = f" in {named([pick.language])}" if pick.language else ""
    how_often = f"right {pick.accuracy:.0%} of the time" if pick.accuracy else "never right"
    return (
        f"The paper's rule picked a layer that knows next to nothing: layer {pick.layer} is "
        f"{how_often}{where}. A layer that does not know, and says so, has a low ECE and no use. The guarded "
        "rule keeps it out."
    )


def warnings(verdict: Verdict) -> list[str]:
    """Return the warnings to read before trusting the table of methods."""
    messages = [guessing_pick(verdict.guessing_pick)] if verdict.guessing_pick else []
    if verdict.fitted_apart:
        messages.append(
            "Nothing shows which questions are translations of each other, so no language was fitted on "
            "another's labels. Give translations the same id to let them share."
        )
    if verdict.temperature_at_bound:
        where = f" in {named(verdict.temperature_at_bound)}" if verdict.several_languages else ""
        messages.append(
            f"The temperature is at the end of its range{where}. No temperature can match the accuracy "
            f"there, so {quoted('platt-per-language')} is the fairer baseline."
        )
    return messages


def across_runs(layers_help: Sequence[str]) -> str:
    """Sum up in how many runs the layers help."""
    said = f"The layers help in {layers_help.count('yes')} of {counted(len(layers_help), 'run')}"
    unclear = layers_help.count("unclear")
    return f"{said}, and {unclear} cannot tell." if unclear else f"{said}."
