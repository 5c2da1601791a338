"""One question's numbers through the layers. They hold no text, so they can be stored and shared."""

from dataclasses import dataclass

from depthcal.records.results import Item


@dataclass(frozen=True, slots=True, kw_only=True)
class Example:
    """What each layer made of one question. Layers are given by their numbers."""

    language: str
    item: str
    striking: bool  # picked for being so, and not drawn at random
    in_english: bool  # whether the view holds an English version beside this one
    layers: tuple[int, ...]
    options: tuple[int, ...]  # the indices of those that are drawn; empty if there is only a confidence
    paths: tuple[tuple[float, ...], ...]  # by layer: each of those options' probability, or the confidence
    answer: int  # the last layer's option, or -1
    confidence: float  # the last layer's
    correct: bool
    settled_at: int  # the layer from which the answer no longer changes
    lost_from: int | None  # the best middle layer, if it is right and the last is wrong
    guessing: int  # the layer up to which none beats chance on the whole run, or 0


@dataclass(frozen=True, slots=True)
class QuotedExample:
    """An example with as much of its text as may be shown."""

    example: Example
    item: Item
    english: str
    classes: tuple[str, ...]  # an imported classifier's, which stand in the place of letters
