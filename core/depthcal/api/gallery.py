"""Every chart and table of a run, by its name. Methods are fitted only for those that show them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from depthcal.analysis.scores import ALL
from depthcal.analysis.studies import ManualMix
from depthcal.api import figures, items, method_figures, methods, stopping, tables, thinking
from depthcal.api.comparing import RunComparison
from depthcal.api.figures import CURVES, Chart
from depthcal.api.viewed import ViewedRun, known_languages
from depthcal.records.errors import InputError, Setting, setting
from depthcal.records.names import FigureName, TableName
from depthcal.records.settings import Metric, Names, as_names, check_choice, normalise_fields


@dataclass(frozen=True, slots=True, kw_only=True)
class ChartOptions:
    """What a caller may choose. Each chart or table takes what applies to it."""

    layer: int | None = None
    metric: Metric | None = None
    language: str | None = None
    item: str | None = None
    method: Names | None = None
    target: float = 0.2
    good: str | Sequence[int] | None = None  # with `alpha` and `beta`, a mix of a person's own
    alpha: float | None = None
    beta: float | None = None
    against: Sequence[ViewedRun] = ()
    same_ids: bool = False

    def __post_init__(self) -> None:
        normalise_fields(self)


def _methods(run: ViewedRun, options: ChartOptions) -> tuple[str, ...]:
    return as_names(options.method, "method") or (methods.verdict(run).recommended,)


def _method(run: ViewedRun, options: ChartOptions) -> str:
    return methods.check_available(run, ",".join(_methods(run, options)))


def _item(run: ViewedRun, options: ChartOptions) -> str:
    if options.item is None or str(options.item) not in run.data.item:
        raise InputError(
            f"This figure shows one question. Give {setting('item')} an id from `predictions()`."
        )
    return str(options.item)


def manual_mix(run: ViewedRun, options: ChartOptions) -> ManualMix:
    """Return the mix that the options describe. What they leave out is where the By hand view starts."""
    start = methods.starting_mix(run)
    good = start.good if options.good is None else as_names(options.good, "good")
    if not all(str(number).isdecimal() for number in good):
        raise InputError(f"{setting('good')} takes the numbers of layers, such as 20,21.")
    for name, strength in (("alpha", options.alpha), ("beta", options.beta)):
        if strength is not None and not 0 <= strength <= 1:
            raise InputError(f"{setting(name)} must be between 0 and 1, and {strength!r} is not.")
    return ManualMix(
        best=options.layer or start.best,
        good=tuple(map(int, good)),
        alpha=start.alpha if options.alpha is None else options.alpha,
        beta=start.beta if options.beta is None else options.beta,
    )


def _check_applies(name: str, run: ViewedRun, options: ChartOptions) -> None:
    run.data.index_of(options.layer)
    if name in ("scale", "flip", "question", "chosen-layers", "by-hand", "stop-early") and run.layers < 2:
        raise InputError(
            f"{name!r} needs several layers, and this run has one. Choose another {setting('name')}."
        )
    if name == "translations" and not run.data.has_options:
        raise InputError(f"{name!r} needs options, and this run has none. Choose another {setting('name')}.")


def chart(name: FigureName, run: ViewedRun, options: ChartOptions) -> Chart:
    """Return the chart of this name."""
    check_choice("name", name, FigureName)
    _check_applies(name, run, options)
    layer, metrics = options.layer, [options.metric] if options.metric else CURVES
    codes = known_languages("language", [options.language] if options.language else [], run.languages)
    drawers: dict[FigureName, Callable[[], Chart | None]] = {
        "languages": lambda: figures.languages(run),
        "reliability": lambda: figures.reliability(run, layer),
        "reliability-by-language": lambda: figures.reliability(run, layer, pooled=False),
        "layers": lambda: figures.curves(run, metrics, layer),
        "entropy": lambda: figures.entropy(run, metrics),
        "heatmap": lambda: figures.heatmap(run, options.metric or "ece"),
        "lenses": lambda: figures.lenses(run),
        "scale": lambda: figures.scale(run),
        "heads": lambda: figures.heads(run),
        "flip": lambda: figures.flip(run),
        "confidences": lambda: figures.confidences(run),
        "flip-counts": lambda: figures.flip_counts(run),
        "question": lambda: figures.question(
            run, items.trace(run, (codes or run.languages)[0], _item(run, options)), layer
        ),
        "translations": lambda: figures.translations(run, _item(run, options)),
        "runs": lambda: RunComparison.against(run, options.against, same_ids=options.same_ids).chart(),
        "methods": lambda: method_figures.forest(run, codes[0] if codes else ALL),
        "before-and-after": lambda: method_figures.before_and_after(run, _method(run, options)),
        "chosen-layers": lambda: method_figures.chosen_layers(run),
        "by-hand": lambda: method_figures.by_hand(
            run, manual_mix(run, options), str(options.method or "best-last-prob")
        ),
        "transfer": lambda: method_figures.transfer(run, _method(run, options)),
        "labels": lambda: method_figures.labels(run, _methods(run, options)),
        "risk-coverage": lambda: method_figures.risk_coverage(
            run, _method(run, options), options.target, *codes
        ),
        "stop-early": lambda: method_figures.stop_early(run),
        "thinking": lambda: thinking.Budgets.of(run).chart(),
        "thought": lambda: thinking.question_chart(
            thinking.Budgets.of(run).traces((codes or run.languages)[0], _item(run, options))
        ),
    }
    if (drawn := drawers[name]()) is None:
        raise InputError(
            f"This run has no such {name} to draw: that takes options, and for a flip a layer before the "
            f"last that beats chance. Try another {setting('lens')}."
        )
    return drawn


def table(
    name: TableName, run: ViewedRun, options: ChartOptions, naming: Callable[[Setting], str]
) -> pd.DataFrame:
    """Return a copy of the table of this name. `naming` words the settings that a cell mentions."""
    check_choice("table", name, TableName)
    _check_applies(name, run, options)
    last = run.layer_numbers[-1]
    shown = tuple(dict.fromkeys([last, *(run.layer_numbers if options.layer is None else [options.layer])]))
    makers: dict[TableName, Callable[[], pd.DataFrame]] = {
        "predictions": lambda: items.predictions(run),
        "metrics": lambda: tables.at_layers(run, options.layer or "all"),
        "methods": lambda: methods.table(run, naming),
        "flips": lambda: tables.flip_counts(run),
        "answers": lambda: items.answers(run),
        "languages": lambda: tables.summary(run, options.layer),
        "reliability": lambda: tables.reliability(run, shown, pooled=True),
        "reliability-by-language": lambda: tables.reliability(run, shown, pooled=False),
        "confidences": lambda: tables.confidences(run),
        "runs": lambda: RunComparison.against(run, options.against, same_ids=options.same_ids).paired.finals,
        "before-and-after": lambda: methods.before_and_after(run, _method(run, options)),
        "chosen-layers": lambda: methods.chosen_layers(run),
        "by-hand": lambda: methods.by_hand(run, manual_mix(run, options))[0],
        "transfer": lambda: methods.transfer(run, _method(run, options)),
        "labels": lambda: methods.label_curve(run, _methods(run, options)),
        "risk-coverage": lambda: methods.risk_coverage(run, _method(run, options)),
        "stop-early": lambda: stopping.curve(run),
        "thinking": lambda: thinking.Budgets.of(run).table,
        "thoughts": lambda: thinking.thoughts(run),
    }
    return makers[name]().copy()
