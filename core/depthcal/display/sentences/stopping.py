"""How a cut model compares with the whole one, in words."""

from collections.abc import Sequence

import pandas as pd

from depthcal.analysis.stopping import MARGIN, CutResult, LayerChoice
from depthcal.display.method_titles import quoted

_NO_WORSE = f"no worse than the whole model, by a margin of {MARGIN:.0%} of its answer loss"


def result(cut: CutResult) -> str:
    """Say how a cut model's answer loss differs, and whether it is shown to be no worse."""
    saving = cut.saving
    judged = {
        True: f"So it is {_NO_WORSE}.",
        False: f"So it is worse than the whole model, by more than the margin of {MARGIN:.0%}.",
        None: f"We cannot tell whether it is {_NO_WORSE}.",
    }[cut.no_worse]
    return (
        f"Cut after layer {cut.layer}, the model with {quoted(cut.method)} saves {saving.share:+z.1%} (95% "
        f"interval {saving.low:+z.1%} to {saving.high:+z.1%}) of the answer loss of the whole model's best "
        f"method, {quoted(cut.whole_method)}. {judged}"
    )


def choice(chosen: LayerChoice, last: int) -> str:
    """Say which layer was chosen, and on what evidence. `last` is the number of the model's last layer."""
    if confirmed := chosen.confirmed:
        return (
            f"The model can stop after layer {confirmed.layer} of {last}. Half of the questions proposed "
            f"that layer, and the other half tested it. {result(confirmed)}"
        )
    said = f"The model runs to its last layer, {last}: no earlier one is shown to be {_NO_WORSE}."
    if chosen.tests:
        said += " Half of the questions proposed a layer, and the other half did not confirm it. "
        said += result(chosen.tests[0])
    return f"{said} {not_run(chosen.not_run)}".rstrip()


def stops_at(layer: int, last: int) -> str:
    """Say at which layer a calibrator stops."""
    return f"It stops at layer {layer} of {last}, and reads no later one."


def curve(table: pd.DataFrame) -> str:
    """Say where the curve over the layers first comes within the margin of the whole model."""
    last, early = table["max_layer"].iloc[-1], table[:-1]
    close = early[early["no_worse"].fillna(False) & early["beats_chance"]]
    if close.empty:
        said = f"No earlier layer clearly comes within {MARGIN:.0%} of the whole model's answer loss."
    else:
        said = (
            f"By layer {close['max_layer'].iloc[0]} of {last}, the answer loss is within {MARGIN:.0%} of the "
            "whole model's."
        )
    if left_out := table["left_out"].iloc[0]:
        said += (
            f" Both are without {quoted(*left_out.split(', '))}, which cannot be fitted on a cut model here."
        )
    return said


def not_run(names: Sequence[str]) -> str:
    """Say which methods the cut model had to do without, or return "" if none."""
    if not names:
        return ""
    return f"The cut model may be better than it seems: {quoted(*names)} could not be fitted on it."
