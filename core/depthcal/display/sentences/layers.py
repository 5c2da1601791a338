"""What the layers know, how far their confidence is off, and which answers flip, in words."""

import pandas as pd


def where_the_answer_forms(means: pd.DataFrame, able: list[int], formed: int | None) -> str:
    """Say by which layer the answer has `formed`. `means` are by layer, and `able` beat chance."""
    last, accuracy = means.index[-1], means["accuracy"]
    if not (earlier := [layer for layer in able if layer != last]):
        return "Read this way, no layer before the last does better than guessing."
    if formed is None:
        return (
            f"From layer {earlier[0]} of {last} the model does better than guessing, but no earlier "
            f"layer is shown to match the last, which is right {accuracy[last]:.0%} of the time."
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


def best_calibrated(means: pd.DataFrame, layer: int | None, lens: str) -> str:
    """Name the best calibrated layer before the last, beside the last. `means` are by layer."""
    if layer is None:
        return f"Through the {lens} lens, no layer before the last knows enough to be better calibrated."
    own, last = means.loc[layer], means.iloc[-1]
    if own["ece"] < last["ece"]:
        said = f"an informed layer has a lower ECE than the last. The lowest, at layer {layer},"
    else:
        said = f"no informed layer has a lower ECE than the last. The closest, at layer {layer},"
    return (
        f"Through the {lens} lens, {said} is {own['ece']:.1%} against the last layer's {last['ece']:.1%}. "
        f"That layer is right {own['accuracy']:.0%} of the time, and the last {last['accuracy']:.0%}."
    )


def _points(change: float) -> str:
    return f"{'gains' if change > -5e-4 else 'loses'} {abs(100 * change):.1f}"


def scale(table: pd.DataFrame, layer: int) -> str:
    """Say how much of a layer's calibration is only scale, from `layers.scale_and_information`."""
    own, last = table.set_index("layer").loc[layer], table.iloc[-1]
    said = ""
    if (temperature := own["implied_temperature"]) > 1.1:
        said = (
            f"Leaving out the norm divides this layer's scores by {temperature:.1f}, as a temperature would. "
        )
    elif temperature < 0.9:
        said = f"Leaving out the norm multiplies this layer's scores by {1 / temperature:,.1f}. "
    return (
        f"{said}With a fitted temperature each, layer {layer} has an ECE of {own['fitted_ece']:.1%} and the "
        f"last {last['fitted_ece']:.1%}. Against the last layer, it {_points(own['scale'])} points of answer "
        f"loss by its scale, and {_points(own['information'])} by what it knows."
    )


def flips_lost(table: pd.DataFrame, layer: int) -> str:
    """Say how many answers the last layer lost against this one, from `flips.counts`."""
    if layer not in table["layer"].tolist():
        return (
            f"Layer {layer} does not beat chance through this lens, so whatever it has right is luck, and "
            "no flip."
        )
    counts = table.set_index("layer").loc[layer]
    n, lost = int(counts["n"]), int(counts["lost"])
    return (
        f"Layer {layer} is right and the last layer wrong on {lost:,} of {n:,} questions ({lost / n:.1%}), "
        f"where luck alone would give about {counts['lost_by_luck']:,.0f}."
    )


def flips_in_perspective(table: pd.DataFrame, layer: int) -> str:
    """Say how many of those the letter bias explains, and how many answers were won."""
    if layer not in table["layer"].tolist():
        return ""
    counts = table.set_index("layer").loc[layer]
    won = (
        f"The last layer is right and layer {layer} wrong on {counts['won']:,.0f} questions "
        f"({counts['won'] / counts['n']:.1%})."
    )
    if pd.isna(counts["still_lost"]):
        return won
    return (
        f"With the last layer's own letter bias taken off, {counts['still_lost']:,.0f} of the lost answers "
        f"stay lost. {won}"
    )
