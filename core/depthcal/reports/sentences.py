"""Sentences computed from a run. Each claims only what its intervals support."""

import pandas as pd

from depthcal import languages
from depthcal.records import RunInfo, counted
from depthcal.trajectories import Trajectories


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]])) if names else ""


def _some(names: list[str], among: list[str]) -> str:
    """A long list is put the shorter way round."""
    others = [name for name in among if name not in names]
    if len(names) < 5 or 3 * len(others) > len(names):
        return listed(names)
    return f"every language but {listed(others)}" if others else "every language"


def set_up(info: RunInfo, data: Trajectories) -> str:
    sizes = sorted(at.stop - at.start for at in data.slices.values())
    size = f"{sizes[0]:,}" if sizes[0] == sizes[-1] else f"{sizes[0]:,} to {sizes[-1]:,}"
    names = listed([languages.name(code) for code in data.languages])
    scope = f"{size} questions {'each ' * (len(sizes) > 1)}in {names}"
    if info.imported:
        layers = counted(info.layers, "layer")
        return f"The predictions were imported from {info.benchmark}: {scope}, with {layers}."
    shots = f"{info.spec['shots']}-shot" if info.spec["shots"] else "zero-shot"
    view = data.view
    reading = (
        f"Answers are decoded greedily and scored by the {view.rule or info.details['rule']} rule; the "
        f"confidence is {view.confidence}."
        if info.short_answer
        else "Confidence is the chosen answer's probability among the "
        f"{'option letters' if view.readout == 'options' else 'whole vocabulary'}."
    )
    return (
        f"We measure all {info.layers} layers of {info.model} on {info.benchmark}, {shots}, in "
        f"{info.spec['dtype']} and through the {info.spec['lens']} lens: {scope}. {reading}"
    )


def language_gap(summary: pd.DataFrame) -> str:
    """How accuracy and calibration differ between languages, from `scores.summary`."""
    rows = summary[~summary["group"]]
    best, worst = rows.loc[rows["accuracy"].idxmax()], rows.loc[rows["accuracy"].idxmin()]
    if f"{best['accuracy']:.0%}" == f"{worst['accuracy']:.0%}":
        said = f"The model is right {best['accuracy']:.0%} of the time."
    elif best["accuracy_low"] > worst["accuracy_high"]:
        said = (
            f"The model is right {best['accuracy']:.0%} of the time in {best['name']}, but "
            f"{worst['accuracy']:.0%} in {worst['name']}."
        )
    else:
        said = f"Accuracy runs from {worst['accuracy']:.0%} to {best['accuracy']:.0%}, a spread within noise."
    leanings = [
        f"{leaning} in {_some(names, rows['name'].tolist())}"
        for leaning, sure in (
            ("overconfident", rows["gap_low"] > 0),
            ("underconfident", rows["gap_high"] < 0),
        )
        if (names := rows["name"][sure].tolist())
    ]
    if not leanings:
        return f"{said} Its mean confidence is within noise of its accuracy in every language."
    return f"{said} It is {', and '.join(leanings)}."


def flip_counts(data: Trajectories, layer: int, lost: int, won: int) -> str:
    return (
        f"Layer {data.layer_numbers[layer]} is right and the last layer wrong on {lost:,} of "
        f"{len(data):,} questions ({lost / len(data):.1%}). The reverse happens on {won:,} "
        f"({won / len(data):.1%})."
    )
