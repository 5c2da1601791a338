"""Step 4: which confidence to use, and what it gains."""

import pandas as pd

from depthcal.analysis.verdict import Advice, Verdict
from depthcal.calibration.methods import METHODS
from depthcal.display.story import drawing
from depthcal.display.story.step import Link, Step

_HEADING = "What should I use?"
_LINK = Link("See every method", "methods")
_IN_PLAIN_WORDS = {
    "final": "its own confidence",
    "base-rate": "one fixed confidence",
    "temperature": "one simple correction",
    "temperature-per-language": "a correction per language",
    "platt-per-language": "a correction per language",
    "platt-per-subject": "a correction per subject",
    "debiased": "a correction for favourite letters",
    "best-layer": "a middle layer's answer",
    "stack": "a blend of layers",
    "attention-heads": "a method that reads where the model looks",
}
_LOOKING_INSIDE = {
    "yes": "; looking inside helps",
    "no": "; looking inside shows no further gain",
    "unclear": "; whether looking inside helps is unclear",
}


def _plainly(method: str) -> str:
    family = "a method that reads middle layers" if METHODS[method].uses_layers else "a last-layer correction"
    return _IN_PLAIN_WORDS.get(method, family)


def _advice(verdict: Verdict) -> str:
    saving, method = verdict.saving, _plainly(verdict.recommended)
    if verdict.advice is Advice.NO_USABLE_CONFIDENCE:
        return "No confidence clearly beats always stating the model's accuracy"
    if verdict.advice is Advice.OWN_CONFIDENCE:
        return "Use the model's own confidence, which nothing clearly beats"
    share = f"{saving.share:z.0%} (95% interval {saving.low:z.0%} to {saving.high:z.0%})"
    if verdict.advice is Advice.GAIN:
        return f"Use {method}, which cuts the penalty for wrong answers and misplaced confidence by {share}"
    return f"Use {method}, though its gain of {share} is small or uncertain"


def _bars(verdict: Verdict, rows: pd.DataFrame) -> list[drawing.Bar]:
    """Return the losses of the model, a baseline and the best layer method, as shares of the first."""
    shown = ["final", verdict.recommended]
    if gain := verdict.layer_gain:
        shown = [
            "final",
            gain.baseline if gain.method == verdict.recommended else verdict.recommended,
            gain.method,
        ]
    by_method = rows.set_index("method")
    own, bars = by_method.loc["final", "loss"] or 1, []
    for method in dict.fromkeys(shown):
        value, low, high = (
            1 + by_method.loc[method, f"loss_change{end}"] / own for end in ("", "_low", "_high")
        )
        is_advised = method == verdict.recommended and verdict.advice is not Advice.NO_USABLE_CONFIDENCE
        bars.append(
            drawing.Bar(
                label=_plainly(method).capitalize(),
                value=value,
                low=low,
                high=high,
                colour=drawing.GREEN if is_advised else drawing.GREY,
                remark="use this" if is_advised else "",
                tooltip=f"95% interval {low:.0%} to {high:.0%}",
            )
        )
    return bars


def step(verdict: Verdict, rows: pd.DataFrame, *, has_layers: bool) -> Step:
    """Show the verdict on the methods. `rows` hold each method's means over the languages."""
    sentence = f"{_advice(verdict)}{_LOOKING_INSIDE[verdict.layers_help] if has_layers else ''}."
    picture = drawing.bars(_bars(verdict, rows), "The penalty on unseen questions.")
    return Step(4, _HEADING, sentence, picture, [_LINK])


def not_compared() -> Step:
    """Stand for the step until the methods have been compared."""
    return Step(4, _HEADING, "The ways to correct its confidence have not been compared here.", None, [_LINK])
