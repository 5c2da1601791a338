"""Step 3: where the answer forms, and whether a middle layer is better calibrated."""

from markupsafe import Markup

from depthcal.analysis.gaps import FEWEST_QUESTIONS
from depthcal.analysis.story import BetterLayer, Cause, Depth
from depthcal.display import markup
from depthcal.display.sentences.words import counted, named
from depthcal.display.story import drawing
from depthcal.display.story.drawing import Line
from depthcal.display.story.step import Link, Step

_HEADING = "Is a middle layer better calibrated?"


def _forming(found: Depth) -> str:
    if found.same_answer:
        return "Every layer scores the same answer"
    if found.forms_at is None:
        return "No earlier layer is shown to match the last one's accuracy"
    return f"The answer has formed by layer {found.forms_at} of {found.layers[-1]}"


def _cause(better: BetterLayer) -> str:
    scale = "less sure" if better.less_sure else "surer"
    return {
        Cause.SCALE: f"but only because it is {scale}",
        Cause.INFORMATION: f"and not only because it is {scale}",
        Cause.UNCLEAR: f"perhaps only because it is {scale}",
    }[better.cause]


def _sentence(found: Depth) -> str:
    if found.questions < FEWEST_QUESTIONS:
        return f"With only {counted(found.questions, 'question')}, we cannot tell."
    if not found.informed:
        return "No layer clearly beats guessing, so we cannot tell."
    if better := found.better:
        reading = "read as in the paper, " if found.lens == "raw" else ""
        where = " in low-resource languages" if found.only_in else ""
        return (
            f"{_forming(found)}; {reading}layer {better.layer} is better calibrated than the last{where} "
            f"({better.ece:.0%} error against {found.ece[-1]:.0%}), {_cause(better)}."
        )
    return (
        f"{_forming(found)}, and no middle layer that knows enough is "
        f"{'' if found.better_ruled_out else 'clearly '}better calibrated than the last."
    )


def _picture(found: Depth) -> Markup:
    drawn = [
        Line("How sure", found.confidence, drawing.BLUE),
        Line("How often right", found.accuracy, drawing.GREEN),
        Line("Calibration error", found.ece, drawing.RED),
    ]
    marked = found.better.layer if found.better else None if found.same_answer else found.forms_at
    first_informed = min(found.informed, default=found.layers[-1] + 1)
    shaded = max((layer for layer in found.layers if layer < first_informed), default=0), "knows little"
    plot = drawing.lines(drawn, found.layers, shaded, {} if marked is None else {marked: f"layer {marked}"})
    return markup.render("story/depth.html", lines=drawn, plot=plot, only_in=named(found.only_in))


def step(found: Depth | None) -> Step:
    """Show accuracy, confidence and ECE by layer. `found` is None for a run of one layer."""
    if found is None:
        sentence = "This data holds the last layer alone, so we cannot tell."
        return Step(3, _HEADING, sentence, None, [Link("Measure every layer", "runs")])
    layer = found.better.layer if found.better else found.forms_at or found.layers[-1]
    settings = {"lens": found.lens, "layer": str(layer)}
    if found.only_in:
        settings["languages"] = ",".join(found.only_in)
    link = Link("Explore the layers", "layers", settings)
    return Step(3, _HEADING, _sentence(found), _picture(found), [link])
