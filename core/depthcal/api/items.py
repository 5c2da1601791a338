"""A run's single questions."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.analysis import flips, item_tables, short_answers
from depthcal.api.tables import Scores
from depthcal.api.viewed import Part, remembered
from depthcal.calibration import lenses
from depthcal.calibration.lenses import confidences
from depthcal.calibration.lenses.base import FittedLens, with_scores
from depthcal.questions.atlas import GIVEAWAY
from depthcal.records import measurements
from depthcal.records.errors import InputError, setting
from depthcal.records.questions import option_label
from depthcal.records.results import Generated, Item, LayerReadings, Scored
from depthcal.records.runs import Kind, Recording
from depthcal.records.settings import DEFAULT_BINS, Bins, Confidence, RecordedLens, View
from depthcal.records.trajectories import Trajectories
from depthcal.store import reading

LISTED_CONFIDENCES: tuple[Confidence, ...] = (
    "geometric-mean",
    "sequence",
    "p-true",
    "verbalized",
    "self-consistency",
)


@dataclass(frozen=True, slots=True)
class ItemTrace:
    """One question through the layers."""

    item: Item
    data: Trajectories  # of this item alone
    recorded_lens: RecordedLens

    @staticmethod
    def of_live(item: Item, view: View | None = None, recording: Recording | None = None) -> "ItemTrace":
        """A question that has just been asked, as it was recorded."""
        recording = recording or Recording()
        found = measurements.of_item(item, recording.recorded_lens)
        return ItemTrace(item, lenses.read(found, view or View(), recording), recording.recorded_lens)

    @property
    def reading(self) -> LayerReadings | None:
        """Each layer's top tokens and entropy, for a multiple-choice question that depthcal measured."""
        return self.item.result.readings[self.recorded_lens] if isinstance(self.item.result, Scored) else None

    @property
    def generated(self) -> Generated | None:
        """The short answer, if it is such a question."""
        return self.item.result if isinstance(self.item.result, Generated) else None

    def choice(self, layer: int | None = None) -> tuple[str, float]:
        """The option that a layer chose, or "" for none, and how sure it was."""
        at = self.data.index_of(layer)
        return option_label(int(self.data.answer[0, at])), float(self.data.confidence[0, at])

    def settled_at(self) -> int:
        """The first layer from which the answer no longer changes."""
        changed = np.flatnonzero(self.data.answer[0] != self.data.answer[0, -1])
        return self.data.layer_numbers[changed[-1] + 1 if len(changed) else 0]

    def path(self) -> pd.DataFrame:
        """Each option's probability at each layer."""
        return item_tables.path(self.data, self.item.question, self.reading)

    def tokens(self) -> pd.DataFrame:
        """The probability that each layer gives each token of the short answer."""
        assert self.generated is not None
        return item_tables.token_grid(self.generated)

    def top_tokens(self) -> pd.DataFrame:
        """Each layer's likeliest next tokens and its entropy, from the last layer down."""
        assert self.reading is not None
        layers = zip(self.reading.top_tokens, self.reading.top_probs, strict=True)
        tokens = ["  ·  ".join(f"{token!r} {p:.0%}" for token, p in zip(*top, strict=True)) for top in layers]
        return pd.DataFrame(
            {"layer": self.data.layer_numbers, "tokens": tokens, "entropy": self.reading.entropy}
        )[::-1]

    def confidences(self) -> dict[Confidence, float]:
        """Each confidence of the short answer, at the last layer. NaN where there is none."""
        found = measurements.of_item(self.item, self.recorded_lens)
        assert isinstance(found, measurements.ShortAnswers)
        return {kind: float(confidences.confidence_of(found, kind)[0, -1]) for kind in LISTED_CONFIDENCES}


class Questions(Part):
    """An item is named by its language and its question's id. A list holds every item that belongs in it."""

    def predictions(self) -> pd.DataFrame:
        """One row per item and layer."""
        return item_tables.predictions(self.data, self.viewed.texts)

    def listing(self, rows: NDArray, layer: int | None = None) -> pd.DataFrame:
        """The items at these positions, at a layer and at the last."""
        return item_tables.listing(self.data, self.viewed.texts, rows, self.data.index_of(layer))

    def _position(self, language: str, item: str) -> int:
        if (position := self.data.position_of(language, item)) is None:
            raise InputError(f"This run has no question {item!r} in {language!r} under this view.")
        return position

    @remembered
    def stored(self, language: str, item: str) -> Item:
        """An item's text and result, whether or not the view has it."""
        return reading.item(self.viewed.stored.store, self.viewed.info, language, item)

    def in_english(self, item: str) -> Item | None:
        """A question's English version, if the run has its text."""
        if self.viewed.whole.position_of("en", item) is None:
            return None
        english = self.stored("en", item)
        return english if english.question.text else None

    def case(self, language: str, item: str) -> ItemTrace:
        """One item through the layers."""
        position, recorded_lens = (
            self._position(language, item),
            self.viewed.stored.recorded_lens(self.viewed.view),
        )
        return ItemTrace(
            self.stored(language, item), self.data.take(slice(position, position + 1)), recorded_lens
        )

    def live(self, item: Item) -> ItemTrace:
        """A new question that was asked as this run's were. Its lens is fitted on the whole run."""
        stored, view = self.viewed.stored, self.viewed.view
        if view.confidence == "scaled-mean":
            raise InputError(f"One question cannot be scaled. Choose another {setting('confidence')}.")
        case = ItemTrace.of_live(item, view, stored.info.recording(stored.recorded_lens(view)))
        lens = lenses.lens_of(stored.info, view)
        if not isinstance(lens, FittedLens):
            return case
        recorded = stored.recorded(view)
        if lens.slow or item.question.language not in recorded.slices:
            raise InputError(
                f"The {lens.id} lens cannot read this question: a new question needs a lens without side "
                f"files, and a language that the run has. Choose another {setting('lens')}."
            )
        parameters = stored.small(("live lens", lens.id), lambda: lens.fit(recorded, recorded.codes))
        return replace(case, data=with_scores(case.data, lens.apply(case.data, parameters)))

    @remembered
    def behind(
        self,
        layer: int | None = None,
        language: str | None = None,
        bin_: int | None = None,
        bins: Bins = DEFAULT_BINS,
    ) -> pd.DataFrame:
        """The items of a language and a bin, or all. The most confident wrong answers come first."""
        return self.listing(
            item_tables.behind(self.data, self.data.index_of(layer), language, bin_, bins), layer
        )

    @remembered
    def in_language(self, language: str) -> pd.DataFrame:
        """One language's items, by id."""
        return self.listing(np.arange(len(self.data))[self.data.slices[language]])

    @remembered
    def flips(self, layer: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The items that this layer had right and the last has wrong, and the reverse."""
        lost, won = flips.rows_of(self.data, self.data.index_of(layer))
        return self.listing(lost, layer), self.listing(won, layer)

    @remembered
    def featured_flip(self) -> ItemTrace | None:
        """The most confident answer that the best middle layer had and the last lost; None if no layer knows.

        It is outside English if it can be, no giveaway, and not lost to the last layer's letter bias alone.
        """
        data, scores = self.data, Scores(self.viewed)
        if not data.has_options or scores.flips().empty:
            return None
        lost, _ = flips.rows_of(data, data.index_of(scores.middle_layer()))
        lost = lost[data.subject[lost] != GIVEAWAY]
        for preferred in (scores.wrong_without_bias(), data.language_codes != "en"):
            if preferred is not None and preferred[lost].any():
                lost = lost[preferred[lost]]
        return self.case(data.language_codes[lost[0]], data.item[lost[0]]) if len(lost) else None

    def learnt_late(self) -> ItemTrace:
        """For the lessons: an answer that the middle layer had wrong, and the last has surely right."""
        data = self.data
        sureness = data.correct[:, -1] * data.confidence[:, -1] * (data.subject != GIVEAWAY)
        position = int(np.argmax(sureness * np.where(data.correct[:, data.layers // 2], 1, 2)))
        return self.case(data.language_codes[position], data.item[position])

    def translations(self, item: str) -> pd.DataFrame:
        """One question in each of its languages."""
        return self.listing(np.flatnonzero(self.data.item == item))

    def gold_paths(self, item: str) -> pd.DataFrame:
        """The right option's probability through the layers, in each language of one question."""
        return item_tables.gold_paths(self.data, np.flatnonzero(self.data.item == item))

    @remembered
    def answers(self, *, worst_first: bool = False) -> pd.DataFrame:
        """Every short answer with its verdict and confidences. The worst are sure and wrong."""
        if self.viewed.info.kind is not Kind.SHORT_ANSWER:
            raise InputError(
                f"The run {self.viewed.info.run} has no short answers. Use {setting('table', 'predictions')}."
            )
        found = self.viewed.stored.short_answers
        last = {kind: confidences.confidence_of(found, kind)[:, -1] for kind in LISTED_CONFIDENCES}
        table = short_answers.listing(self.data, self.viewed.texts, found, last)
        return (
            table.iloc[item_tables.behind(self.data, -1, None, None, DEFAULT_BINS)] if worst_first else table
        )

    def unstated_shares(self) -> dict[str, float]:
        """Per language, the share of stated confidences that held no number."""
        listed = self.answers()
        return listed["verbalized"].isna().groupby(listed["language"], sort=False).mean().to_dict()
