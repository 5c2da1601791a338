"""The verdict on the methods, in words."""

from depthcal.analysis.comparison import Saving
from depthcal.analysis.verdict import Advice, Layers, Verdict
from depthcal.display.sentences.words import named


def _share(saving: Saving) -> str:
    return f"{saving.share:z.1%} (95% interval {saving.low:z.1%} to {saving.high:z.1%})"


def advice(verdict: Verdict, *, opening: str = "Use") -> str:
    """Say which method to use, and why."""
    method = verdict.recommended
    if verdict.advice is Advice.NO_USABLE_CONFIDENCE:
        sentence = (
            "There is no usable confidence in this data: no method shows a gain over always stating each "
            "language's accuracy."
        )
        if method != "base-rate":
            return f"{sentence} {method} does the least harm."
        hope = f" {verdict.promising} looks better, and more questions could show it."
        return sentence + hope if verdict.promising else sentence
    if verdict.advice is Advice.OWN_CONFIDENCE:
        return f"{opening} the model's own confidence: no method shows a gain over it."
    if verdict.advice is Advice.GAIN:
        return f"{opening} {method}: it lowers the model's own answer loss by {_share(verdict.saving)}."
    return (
        f"{opening} {method}: it is the simplest method that no other clearly beats, though its gain over "
        "the model's own confidence is small or uncertain."
    )


def layers(verdict: Verdict) -> str:
    """Say whether intermediate layers beat the best baseline that uses the final layer alone."""
    gain = verdict.layer_gain
    if gain is None:
        return "Whether intermediate layers help cannot be tested on this data."
    baseline, saving = f"the best final-layer baseline, {gain.baseline}", _share(gain.saving)
    if verdict.layers is Layers.HELP:
        sentence = (
            f"Intermediate layers help: {gain.method} lowers the answer loss of {baseline}, by {saving}."
        )
        if not verdict.several_languages:
            return sentence
        if gain.languages:
            return f"{sentence} The gain holds in {named(gain.languages)}."
        return f"{sentence} No single language has enough questions to show it alone."
    if verdict.layers is Layers.HELP_IN_SOME_LANGUAGES:
        return (
            f"Intermediate layers help only in {named(gain.languages)}, where {gain.method} beats "
            f"{baseline}. Over all languages it saves {saving}, too little to recommend it."
        )
    return (
        f"Intermediate layers show no gain over {baseline}: the best of them, {gain.method}, saves {saving} "
        "of its answer loss."
    )


def layers_in_brief(verdict: Verdict) -> str:
    """Say the same as `layers`, briefly enough for a table cell."""
    gain = verdict.layer_gain
    if gain is None:
        return "Untestable"
    if verdict.layers is Layers.HELP:
        return f"{gain.method} saves {gain.saving.share:.0%} of the answer loss"
    if verdict.layers is Layers.HELP_IN_SOME_LANGUAGES:
        return f"A gain only in {named(gain.languages)}"
    return "No gain"


def warnings(verdict: Verdict) -> list[str]:
    """Return the warnings to read before trusting the table of methods."""
    messages = []
    if pick := verdict.guessing_pick:
        where = f" in {named([pick.language])}" if pick.language else ""
        messages.append(
            f"The paper's rule picked a layer that knows next to nothing: layer {pick.layer} is right "
            f"{pick.accuracy:.0%} of the time{where}. A layer that does not know, and says so, has a low ECE "
            "and no use. The guarded rule keeps it out."
        )
    if verdict.temperature_at_bound:
        where = f" in {named(verdict.temperature_at_bound)}" if verdict.several_languages else ""
        messages.append(
            f"The temperature is at the end of its range{where}. No temperature can match the accuracy "
            "there, so `platt-per-language` is the fairer baseline."
        )
    return messages
