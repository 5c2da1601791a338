"""What the layers know and how far their confidence is off, in words that need no picture before them."""

import pandas as pd

from depthcal.analysis.layers import answer_forms_at


def where_the_answer_forms(means: pd.DataFrame, able: list[int]) -> str:
    """Say by which layer the model knows its answer. `means` are by layer, and `able` beat chance."""
    last, accuracy = means.index[-1], means["accuracy"]
    if not (earlier := [layer for layer in able if layer != last]):
        return "Read this way, no layer before the last does better than guessing."
    if (formed := answer_forms_at(means, earlier)) is None:
        return (
            f"From layer {earlier[0]} of {last} the model does better than guessing, but only the last "
            f"layer is right {accuracy[last]:.0%} of the time."
        )
    return (
        f"The model knows its answer by layer {formed} of {last}: it is right {accuracy[formed]:.0%} of the "
        f"time there, and {accuracy[last]:.0%} at the end."
    )


def how_far_off(means: pd.DataFrame, best: int | None) -> str:
    """Set the calibration of `best`, the best layer before the last that knows enough, beside the last's."""
    last = f"{100 * means['ece'].iloc[-1]:.1f}"
    if best is None:
        return f"The last layer's confidence is off by {last} points on average."
    own = f"{100 * means.loc[best, 'ece']:.1f}"
    if means.loc[best, "ece"] < means["ece"].iloc[-1]:
        return f"Its confidence is off by {last} points at the end, and by {own} at layer {best}."
    return f"Its confidence is off by {last} points at the end, and by more at each earlier layer that knows."
