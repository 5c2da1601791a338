"""How a cut model compares with the whole one, in words."""

import pandas as pd

from depthcal.analysis.stopping import MARGIN, CutResult, LayerChoice
from depthcal.display.sentences.words import listed

_NO_WORSE = f"no worse than the whole model, by a margin of {MARGIN:.0%} of its answer loss"


def result(cut: CutResult) -> str:
    """Say what a cut model saves, and whether it is shown to be no worse."""
    saving = cut.saving
    judged = {
        True: f"So it is {_NO_WORSE}.",
        False: f"So it is worse than the whole model, by more than the margin of {MARGIN:.0%}.",
        None: f"We cannot tell whether it is {_NO_WORSE}.",
    }[cut.no_worse]
    return (
        f"Cut after layer {cut.layer}, {cut.method} saves {saving.share:z.1%} (95% interval {saving.low:z.1%} to "
        f"{saving.high:z.1%}) of the answer loss of the whole model's best method, {cut.whole_method}. {judged}"
    )


def choice(chosen: LayerChoice, last: int) -> str:
    """Say which layer was chosen, and on what evidence. `last` is the number of the model's last layer."""
    if confirmed := chosen.confirmed:
        return (
            f"The model can stop after layer {confirmed.layer} of {last}. Half of the questions proposed that "
            f"layer, and the other half tested it. {result(confirmed)}"
        )
    said = f"The model runs to its last layer, {last}: no earlier one is shown to be {_NO_WORSE}."
    if not chosen.tests:
        return said
    return f"{said} Half of the questions proposed a layer, and the other half did not confirm it. {result(chosen.tests[0])}"


def curve(table: pd.DataFrame) -> str:
    """Say where the curve over the layers first comes within the margin of the whole model."""
    last, early = table["max_layer"].iloc[-1], table[:-1]
    close = early[early["no_worse"].fillna(False) & early["beats_chance"]]
    if close.empty:
        return f"No layer before the last looks {_NO_WORSE}."
    return f"Cut after layer {close['max_layer'].iloc[0]} of {last}, the model looks {_NO_WORSE}."


def not_run(names: list[str]) -> str:
    """Say which methods the cut model had to do without, or return "" if none."""
    if not names:
        return ""
    return f"The cut model may be better than it seems: {listed(names)} could not be fitted on it."
