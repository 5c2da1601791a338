"""A run's charts, each with the table that it draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import pandas as pd
import plotly.graph_objects as go

from depthcal.analysis import scores
from depthcal.analysis.studies import ManualMix
from depthcal.api.items import ItemTrace, Questions
from depthcal.api.methods import Methods
from depthcal.api.tables import Scores
from depthcal.api.viewed import ViewedRun
from depthcal.display import charts
from depthcal.display.sentences.words import layer_name
from depthcal.records.errors import InputError, setting
from depthcal.records.runs import Kind
from depthcal.records.settings import DEFAULT_BINS, Bins, Lens, Metric, check_choice

Lines = Literal["language", "group"]
CURVES: tuple[Metric, ...] = ("ece", "accuracy", "brier", "auroc")


@dataclass(frozen=True, slots=True)
class Chart:
    """A figure, and its data."""

    figure: go.Figure
    table: pd.DataFrame


def case_chart(
    case: ItemTrace, *, layer: int | None = None, guessing: int = 0, animated: bool = False
) -> Chart | None:
    """One question through the layers; None if it has one layer, or only a confidence."""
    if case.data.has_options and case.data.layers > 1:
        path = case.path()
        return Chart(charts.option_paths(path, marked=layer, guessing=guessing, animated=animated), path)
    if case.generated:
        tokens = case.tokens()
        return Chart(charts.token_heatmap(tokens), tokens)
    return None


class Figures:
    """The charts of the layers and the languages. Layers are given by their numbers."""

    def __init__(self, viewed: ViewedRun) -> None:
        self._scores, self._questions, self._data = Scores(viewed), Questions(viewed), viewed.data
        self._kind = viewed.info.kind

    def _lines(self, lines: Lines | None) -> Lines:
        check_choice("lines", lines or "language", Lines)
        return lines or ("group" if len(self._data.languages) > charts.MOST_LINES else "language")

    def languages(self) -> Chart:
        """Per language, how sure the model says it is and how often it is right."""
        summary = self._scores.summary()
        return Chart(charts.confidence_against_accuracy(summary), summary)

    def reliability(
        self, layer: int | None = None, bins: Bins = DEFAULT_BINS, *, pooled: bool = True
    ) -> Chart:
        """The last layer beside another, by default the best before it."""
        numbers = (self._data.layer_numbers[-1], self._scores.middle_layer() if layer is None else layer)
        table = self._scores.reliability(tuple(dict.fromkeys(numbers)), bins, pooled=pooled)
        return Chart(charts.reliability_diagram(table) if pooled else charts.reliability_grid(table), table)

    def reliability_player(
        self, layer: int | None = None, bins: Bins = DEFAULT_BINS, *, pooled: bool = True
    ) -> Chart:
        """`reliability`, with a slider in the figure that moves through the layers before the last."""
        *earlier, last = self._data.layer_numbers
        if not earlier:
            return self.reliability(last, bins, pooled=pooled)
        table = self._scores.reliability((last, *earlier), bins, pooled=pooled)
        names = {number: layer_name(number, self._data.layer_numbers) for number in earlier}
        shown = layer if layer in names else self._scores.middle_layer()
        return Chart(charts.reliability_player(table, names, shown, pooled=pooled), table)

    def _curves(
        self, x: str, metrics: Sequence[Metric], layer: int | None, bins: Bins, lines: Lines | None
    ) -> Chart:
        for metric in metrics:
            check_choice("metric", metric, Metric)
        by = self._lines(lines)
        table = self._scores.by_group(bins) if by == "group" else self._scores.by_layer(bins)
        return Chart(
            charts.layer_curves(table, metrics, x, by=by, chance=self._scores.chance, marked=layer), table
        )

    def layers(
        self,
        metrics: Sequence[Metric] = CURVES,
        layer: int | None = None,
        bins: Bins = DEFAULT_BINS,
        lines: Lines | None = None,
    ) -> Chart:
        """Metrics against depth, with one layer marked."""
        return self._curves("layer", metrics, layer, bins, lines)

    def entropy(
        self,
        metrics: Sequence[Metric] = CURVES,
        layer: int | None = None,
        bins: Bins = DEFAULT_BINS,
        lines: Lines | None = None,
    ) -> Chart:
        """Metrics against entropy, a labelled point per layer."""
        if self._data.entropy is None:
            raise InputError("This run has no entropy. Measure the model's own weights with `depthcal run`.")
        return self._curves("entropy", metrics, layer, bins, lines)

    def heatmap(self, metric: Metric = "ece", bins: Bins = DEFAULT_BINS) -> Chart:
        """One metric, by language and layer."""
        check_choice("metric", metric, Metric)
        table = self._scores.by_layer(bins)
        return Chart(charts.heatmap(table, metric), table)

    def lenses(
        self, lenses: Sequence[Lens] = get_args(Lens), bins: Bins = DEFAULT_BINS, lines: Lines | None = None
    ) -> Chart:
        """Accuracy and ECE against depth, under each of these lenses that the run can give."""
        by, tables, best = self._lines(lines), [], {}
        for lens, found in self._scores.lenses(lenses).items():
            if isinstance(found, Scores):
                best[str(lens)] = found.best_calibrated_layer()
                for table, unbiased in ((found.by_layer(bins), False), (found.unbiased_final(bins), True)):
                    if table is not None:
                        drawn = scores.by_group(table) if by == "group" else table
                        tables.append(drawn.assign(lens=lens, unbiased=unbiased))
        if not tables:
            raise InputError(f"This run can give none of these lenses. Choose another {setting('lens')}.")
        table = pd.concat(tables, ignore_index=True)
        return Chart(charts.lens_grid(table, best, by=by, chance=self._scores.chance), table)

    def scale(self) -> Chart:
        """How much of each layer's calibration is scale, and how much is information."""
        table = self._scores.scale()
        return Chart(charts.scale_and_information(table), table)

    def heads(self) -> Chart:
        """Which attention heads find the answer, per language."""
        table = self._scores.heads()
        return Chart(charts.head_map(table, self._scores.chance), table)

    def question(self, case: ItemTrace, layer: int | None = None, *, animated: bool = False) -> Chart | None:
        """One of the run's questions, with a layer marked and the layers that only guess shaded."""
        return case_chart(case, layer=layer, guessing=self._scores.last_guessing_layer(), animated=animated)

    def flip(self, *, animated: bool = False) -> Chart | None:
        """The featured flip; None if the run has none."""
        case = self._questions.featured_flip()
        return self.question(case, self._scores.middle_layer(), animated=animated) if case else None

    def confidences(self) -> Chart:
        """For short answers: the AUROC and the ECE of each kind of confidence."""
        if self._kind is not Kind.SHORT_ANSWER:
            raise InputError(f"This run has no short answers. Choose another {setting('name')}.")
        table = self._scores.confidences().drop_duplicates("confidence", keep="last")
        return Chart(charts.confidence_kinds(table), table)

    def flip_counts(self) -> Chart:
        """How many answers the last layer lost and won, against each earlier one that beats chance."""
        table = self._scores.flips()
        return Chart(charts.flip_counts(table), table)

    def translations(self, item: str) -> Chart:
        """The right option's probability for one question, by language and layer."""
        table = self._questions.gold_paths(item)
        return Chart(charts.heatmap(table, "probability"), table)


class MethodFigures:
    """The charts of the methods."""

    def __init__(self, methods: Methods) -> None:
        self._methods = methods

    def methods(self, language: str = scores.ALL) -> Chart:
        """Each method's change in answer loss, with its interval."""
        rows = self._methods.rows(language)
        if rows.empty:
            raise InputError(f"No question in {language!r} is scored. Choose another {setting('language')}.")
        return Chart(charts.forest(rows), rows)

    def _ran(self, method: str) -> str:
        if method not in self._methods.available:
            raise InputError(f"Choose {setting('method')} from: {', '.join(self._methods.available)}.")
        return method

    def before_and_after(self, method: str) -> Chart:
        """Reliability diagrams of the final layer and of a method."""
        table = self._methods.before_and_after(self._ran(method))
        draw = charts.reliability_grid if table["language"].nunique() > 1 else charts.reliability_diagram
        return Chart(draw(table), table)

    def chosen_layers(self) -> Chart:
        """How often each layer is picked as the best."""
        table = self._methods.chosen_layers()
        return Chart(charts.heatmap(table, "share"), table)

    def by_hand(self, hand: ManualMix, method: str) -> Chart:
        """The reliability diagram of one of the paper's mixes, at a person's settings."""
        table = self._methods.by_hand_bins(hand, method)
        return Chart(charts.reliability_diagram(table, 380), table)

    def transfer(self, method: str) -> Chart:
        """A method fitted on one language and scored on another."""
        table = self._methods.transfer(self._ran(method))
        return Chart(charts.transfer(table), table)

    def labels(self, methods: Sequence[str]) -> Chart:
        """What more labelled questions buy."""
        table = self._methods.label_curve(tuple(map(self._ran, methods)))
        return Chart(charts.label_curve(table), table)

    def risk_coverage(self, method: str, target: float) -> Chart:
        """The error rate against the share answered, for the final layer and a method."""
        table = self._methods.risk_coverage(tuple(dict.fromkeys(["final", method])))
        return Chart(charts.risk_coverage(table, target), table)
