"""A run's figures per language, layer and lens."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np
import pandas as pd

from depthcal.analysis import flips, gaps, health, layers, scores, short_answers
from depthcal.api.viewed import Part, remembered
from depthcal.calibration.lenses.base import with_scores
from depthcal.calibration.methods.selection import chance_level
from depthcal.display.sentences.words import layer_name
from depthcal.records.errors import InputError, setting
from depthcal.records.settings import DEFAULT_BINS, Bins, Confidence, Lens
from depthcal.records.trajectories import Outcomes, Trajectories


class Scores(Part):
    """Layers are given by their numbers, and None is the last."""

    @property
    def chance(self) -> float:
        """The accuracy of guessing; 0 where there are no options."""
        return chance_level(self.data)

    @remembered
    def summary(
        self, layer: int | None = None, bins: Bins = DEFAULT_BINS, *, paper_scripts: bool = False
    ) -> pd.DataFrame:
        """One layer with intervals: a row per language, then the groups' means."""
        return scores.summary(self.data, self.data.index_of(layer), bins, paper_scripts=paper_scripts)

    def order_dependence(self, layer: int | None = None) -> pd.DataFrame | None:
        """Per language, how often an answer changes with the options' order; None if there was one order."""
        if self.data.order_matters is None:
            return None
        return scores.order_dependence(self.data, self.data.index_of(layer))

    def final_outcomes(self, language: str) -> Outcomes:
        """The last layer's confidences in one language, and whether its answers are right."""
        return self.data.take(self.data.slices[language]).outcomes()

    def language_gap(self, layer: int | None = None) -> gaps.LanguageGap:
        """How the languages differ at one layer."""
        return gaps.language_gap(self.summary(layer))

    @remembered
    def by_layer(self, bins: Bins = DEFAULT_BINS) -> pd.DataFrame:
        """A row per language and layer. Each language is computed once, whichever others are chosen."""
        every_language = replace(self.viewed.view, languages=())
        each = (
            self.viewed.stored.small(
                ("by layer", every_language, code, bins), partial(scores.by_layer, part, None, bins)
            )
            for code, part in self.data.by_language()
        )
        return pd.concat(each, ignore_index=True)

    def at_layers(self, which: int | str, bins: Bins = DEFAULT_BINS) -> pd.DataFrame:
        """`by_layer` for a layer as a user names it: a number, "final" or "all"."""
        if which == "all":
            return self.by_layer(bins)
        if which != "final" and not str(which).isdecimal():
            raise InputError(
                f"{which!r} is not a layer. Give {setting('layer')} a number from 1, final or all."
            )
        return scores.by_layer(
            self.data, [self.data.index_of(None if which == "final" else int(which))], bins
        )

    def by_group(self, bins: Bins = DEFAULT_BINS) -> pd.DataFrame:
        """`by_layer` as means over groups of languages."""
        return scores.by_group(self.by_layer(bins))

    def mean_by_layer(self) -> pd.DataFrame:
        """`by_layer` as the mean over the languages, indexed by layer."""
        return scores.mean_by_layer(self.by_layer()).set_index("layer")

    @remembered
    def reliability(
        self, numbers: tuple[int, ...], bins: Bins = DEFAULT_BINS, *, pooled: bool
    ) -> pd.DataFrame:
        """The bins of these layers, for all items together or per language."""
        data = self.data
        series = {
            layer_name(number, data.layer_numbers): data.outcomes(data.index_of(number)) for number in numbers
        }
        return scores.reliability(series, None if pooled else data.slices, bins)

    @remembered
    def middle_layer(self) -> int:
        """The best layer before the last."""
        return self.data.layer_numbers[layers.best_middle_layer(self.data)]

    @remembered
    def able_layers(self) -> list[int]:
        """The layers that beat chance."""
        return np.array(self.data.layer_numbers)[layers.able_layers(self.data)].tolist()

    def last_guessing_layer(self) -> int:
        """The layer up to which none beats chance; 0 if the first does."""
        able = self.able_layers()
        return max((number for number in self.data.layer_numbers if not able or number < able[0]), default=0)

    def _unbiased(self) -> Trajectories | None:
        """Under the centred lens: the items with the last layer's own letter bias taken off too."""
        viewed = self.viewed
        if viewed.view.lens != "centred":
            return None

        def read() -> Trajectories:
            return with_scores(viewed.whole, viewed.stored.lens_scores(viewed.view), final_too=True)

        return viewed.stored.large("unbiased", read).only(viewed.view.languages, viewed.subjects)

    @remembered
    def unbiased_final(self, bins: Bins = DEFAULT_BINS) -> pd.DataFrame | None:
        """The centred lens's fair reference: `by_layer` of the last layer without its letter bias."""
        unbiased = self._unbiased()
        return None if unbiased is None else scores.by_layer(unbiased, [unbiased.layers - 1], bins)

    @remembered
    def wrong_without_bias(self) -> np.ndarray | None:
        """Under the centred lens: which items the last layer has wrong once its letter bias is off."""
        unbiased = self._unbiased()
        return None if unbiased is None else ~unbiased.correct[:, -1]

    @remembered
    def flips(self) -> pd.DataFrame:
        """How many answers the last layer lost and won, against each earlier one that beats chance."""
        return flips.counts(self.data, self.wrong_without_bias())

    def through(self, lens: Lens) -> "Scores":
        """The same items through another lens."""
        return Scores(self.viewed.under(replace(self.viewed.view, lens=lens)))

    def lenses(self, wanted: Sequence[Lens] = get_args(Lens)) -> dict[Lens, "Scores | InputError"]:
        """`through` for several lenses, or why the run cannot give one."""
        found: dict[Lens, Scores | InputError] = {}
        for lens in wanted:
            try:
                found[lens] = self.through(lens)
            except InputError as error:
                found[lens] = error
        return found

    def compute_lenses(self) -> None:
        """Cache all that the lenses can read from the side files."""
        self.lenses()
        with suppress(InputError):
            self.heads()

    @remembered
    def scale(self) -> pd.DataFrame:
        """Per layer, how much of its calibration is scale and how much is information."""
        normed = self.lenses(["normed"])["normed"] if self.viewed.view.lens == "raw" else None
        return layers.scale_and_information(self.data, normed.data if isinstance(normed, Scores) else None)

    def as_the_paper_reads(self) -> "Scores":
        """These items through the raw lens, where the run has it."""
        raw = self.lenses(["raw"])["raw"]
        return raw if isinstance(raw, Scores) else self

    @remembered
    def best_calibrated_layer(self) -> int | None:
        """The layer before the last with the lowest mean ECE, among the informed ones."""
        earlier = np.array(self.data.layer_numbers[:-1])[layers.informed_layers(self.data)[:-1]]
        return int(self.mean_by_layer().loc[earlier, "ece"].idxmin()) if len(earlier) else None

    @remembered
    def heads(self) -> pd.DataFrame:
        """Per language, layer and attention head: how often it looks most at the right option."""
        return layers.head_accuracies(self.data, self.viewed.stored.head_answers()[self.data.row])

    def best_heads(self) -> pd.DataFrame:
        """Per language: its best head, and how many of its ten best the other languages share."""
        return layers.best_heads(self.heads())

    @remembered
    def confidences(self) -> pd.DataFrame:
        """For short answers: the last layer per language, under each kind of confidence that the run has."""
        readings = {}
        for confidence in get_args(Confidence):
            with suppress(InputError):  # no samples were drawn, or no reply held a number
                readings[confidence] = self.viewed.under(
                    replace(self.viewed.view, confidence=confidence)
                ).data
        return short_answers.by_confidence(readings)

    def confidence_kinds(self) -> list[Confidence]:
        """The kinds of confidence that these short answers have."""
        return self.confidences()["confidence"].unique().tolist()

    def confidences_by(self, metric: str) -> pd.DataFrame:
        """One metric of `confidences`, with a column for each kind."""
        return short_answers.wide(self.confidences(), metric)

    @remembered
    def findings(self) -> list[health.Finding]:
        """Reasons to distrust these figures."""
        viewed, view = self.viewed, self.viewed.view
        item_counts = [
            tally
            for tally in viewed.stored.item_counts
            if (not view.languages or tally.language in view.languages)
            and (not viewed.subjects or tally.subject in viewed.subjects)
        ]
        return health.check(self.data, item_counts, None if viewed.info.imported else viewed.info.counts)
