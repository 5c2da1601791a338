"""Every chart of a run, by its name."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from depthcal.analysis.scores import ALL
from depthcal.api.figures import CURVES, Chart, Figures, MethodFigures
from depthcal.api.items import Questions
from depthcal.api.methods import Methods
from depthcal.api.viewed import known_languages
from depthcal.records.errors import InputError, setting
from depthcal.records.settings import Bins, Metric, check_choice

FigureName = Literal[
    "languages", "reliability", "reliability-by-language", "layers", "entropy", "heatmap", "lenses", "scale",
    "heads", "flip", "flip-counts", "question", "translations", "runs", "methods", "before-and-after",
    "chosen-layers", "by-hand", "confidences", "transfer", "labels", "risk-coverage",
]  # fmt: skip


@dataclass(frozen=True, slots=True, kw_only=True)
class Choices:
    """What a caller may choose. Each chart takes what applies to it."""

    layer: int | None
    metric: Metric | None
    bins: Bins
    language: str | None
    item: str | None
    method: str | None
    target: float


def draw(name: FigureName, methods: Methods, chosen: Choices) -> Chart:
    """Any chart but that of several runs. Methods are fitted only for the charts that show them."""
    check_choice("name", name, FigureName)
    viewed, layer, bins = methods.viewed, chosen.layer, chosen.bins
    figures, of_methods = Figures(viewed), MethodFigures(methods)
    metrics = [chosen.metric] if chosen.metric else CURVES
    viewed.data.index_of(layer)
    codes = known_languages("language", [chosen.language] if chosen.language else [], viewed.data.languages)

    def method() -> str:
        return chosen.method or methods.verdict().recommended

    def item() -> str:
        if chosen.item is None or str(chosen.item) not in viewed.data.item:
            raise InputError(
                f"The figure {name!r} shows one question. Give {setting('item')} an id from `predictions()`."
            )
        return str(chosen.item)

    def by_hand() -> Chart:
        start = methods.starting_hand()
        return of_methods.by_hand(replace(start, best=layer or start.best), chosen.method or "best-last-prob")

    drawers: dict[str, Callable[[], Chart | None]] = {
        "languages": figures.languages,
        "reliability": lambda: figures.reliability_player(layer, bins),
        "reliability-by-language": lambda: figures.reliability_player(layer, bins, pooled=False),
        "layers": lambda: figures.layers(metrics, layer, bins),
        "entropy": lambda: figures.entropy(metrics, layer, bins),
        "heatmap": lambda: figures.heatmap(chosen.metric or "ece", bins),
        "lenses": lambda: figures.lenses(bins=bins),
        "scale": figures.scale,
        "heads": figures.heads,
        "flip": lambda: figures.flip(animated=True),
        "confidences": figures.confidences,
        "flip-counts": figures.flip_counts,
        "question": lambda: figures.question(
            Questions(viewed).case((codes or viewed.data.languages)[0], item()), layer, animated=True
        ),
        "translations": lambda: figures.translations(item()),
        "methods": lambda: of_methods.methods(codes[0] if codes else ALL),
        "before-and-after": lambda: of_methods.before_and_after(method()),
        "chosen-layers": of_methods.chosen_layers,
        "by-hand": by_hand,
        "transfer": lambda: of_methods.transfer(method()),
        "labels": lambda: of_methods.labels([method()]),
        "risk-coverage": lambda: of_methods.risk_coverage(method(), chosen.target),
    }
    needs_layers = name in ("scale", "flip", "question", "chosen-layers", "by-hand")
    if needs_layers and viewed.data.layers < 2:
        raise InputError(
            f"The figure {name!r} needs several layers, and this run has one. Choose another "
            f"{setting('name')}."
        )
    if name == "translations" and not viewed.data.has_options:
        raise InputError(
            f"The figure {name!r} needs options, and this run has none. Choose another {setting('name')}."
        )
    if (chart := drawers[name]()) is None:
        raise InputError(
            f"This run has no such {name} to draw: that takes options, and for a flip a layer before the "
            f"last that beats chance. Try another {setting('lens')}."
        )
    return chart
