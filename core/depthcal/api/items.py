"""A run's single questions. An item is named by its language and its question's id."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.analysis import flips, item_tables, short_answers
from depthcal.api import lensing, tables
from depthcal.api.trace import LISTED_CONFIDENCES, ItemTrace
from depthcal.api.viewed import ViewedRun
from depthcal.calibration import lenses
from depthcal.calibration.lenses import confidences
from depthcal.calibration.lenses.base import FittedLens, with_scores
from depthcal.questions.atlas import GIVEAWAY
from depthcal.records.caching import cached
from depthcal.records.errors import InputError, setting
from depthcal.records.questions import option_label
from depthcal.records.results import Item
from depthcal.records.runs import Kind
from depthcal.store import options, reading

_option_texts = cached(options.texts)


def predictions(run: ViewedRun) -> pd.DataFrame:
    """Return a row per item and layer."""
    return item_tables.predictions(run.data, run.texts)


def listing(run: ViewedRun, rows: NDArray, layer: int | None = None) -> pd.DataFrame:
    """Return the items at these positions, with their answers at a layer and at the last."""
    return item_tables.listing(run.data, run.texts, rows, run.data.index_of(layer))


def with_option_texts(run: ViewedRun, listed: pd.DataFrame) -> pd.DataFrame:
    """Return a `listing` with each letter followed by its option, as in "B. Paris", if the run has that."""
    if listed.empty or not run.data.has_options or run.texts.option_texts is not None:
        return listed
    spelled = {
        (*key, option_label(index)): f"{option_label(index)}. {text}"
        for key, texts in _option_texts(run.snapshot, tuple(listed["item"])).items()
        for index, text in enumerate(texts)
        if text
    }

    def in_full(column: str) -> list[str | None]:
        rows = zip(listed["language"], listed["item"], listed[column], strict=True)
        return [spelled.get((code, item, letter), letter) for code, item, letter in rows]

    return listed.assign(**{column: in_full(column) for column in ("gold", "answer", "final_answer")})


def in_english(run: ViewedRun, item: str) -> Item | None:
    """Return a question's English version, if the run has its text. The view need not hold it."""
    if run.whole.position_of("en", item) is None:
        return None
    english = reading.item(run.snapshot, "en", item)
    return english if english.question.text else None


def _trace_at(run: ViewedRun, position: int) -> ItemTrace:
    one = run.data.take(slice(position, position + 1))
    item = reading.item(run.snapshot, one.languages[0], one.item[0])
    return ItemTrace(item, one, lensing.recorded_lens(run.snapshot, run.current_view), run.info.classes)


def trace(run: ViewedRun, language: str, item: str) -> ItemTrace:
    """Return one item through the layers."""
    if (position := run.data.position_of(language, item)) is None:
        raise InputError(f"This run has no question {item!r} in {language!r} under this view.")
    return _trace_at(run, position)


def live_trace(run: ViewedRun, item: Item) -> ItemTrace:
    """Return the trace of a new question that was asked as the run's were, through the run's lens."""
    snapshot, view = run.snapshot, run.current_view
    if view.confidence == "scaled-mean":
        raise InputError(f"One question cannot be scaled. Choose another {setting('confidence')}.")
    recorded = ItemTrace.of_live(item, view, run.info.recording(lensing.recorded_lens(snapshot, view)))
    lens = lenses.lens_of(run.info, view)
    if not isinstance(lens, FittedLens):
        return recorded
    if lens.slow or item.question.language not in run.info.languages:
        raise InputError(
            f"The {lens.id} lens cannot read this question: a new question needs a lens without side "
            f"files, and a language that the run has. Choose another {setting('lens')}."
        )
    scores = lens.apply(recorded.data, lensing.lens_fitted_on_all(snapshot, view))
    return replace(recorded, data=with_scores(recorded.data, scores))


@cached
def in_bin(run: ViewedRun, layer: int | None, language: str | None, bin_: int | None) -> pd.DataFrame:
    """Return the items of a language and a bin, where None is all. Sure and wrong answers come first."""
    rows = item_tables.behind(run.data, run.data.index_of(layer), language, bin_, run.bins)
    return listing(run, rows, layer)


@cached
def in_language(run: ViewedRun, language: str) -> pd.DataFrame:
    """Return one language's items, by id."""
    return listing(run, np.arange(len(run.data))[run.data.slices[language]])


@cached
def flipped(run: ViewedRun, layer: int, *, won: bool = False) -> pd.DataFrame:
    """Return the items that this layer had right and the last has wrong, or with `won` the reverse."""
    lost_rows, won_rows = flips.rows_of(run.data, run.data.index_of(layer))
    return listing(run, won_rows if won else lost_rows, layer)


@cached
def featured_flip(run: ViewedRun) -> ItemTrace | None:
    """Return the most confident answer that the best middle layer had and the last lost, if there is one.

    If possible it is outside English, and not lost to the last layer's letter bias alone.
    """
    data = run.data
    if not data.has_options or tables.flip_counts(run).empty:
        return None
    lost, _ = flips.rows_of(data, data.index_of(tables.middle_layer(run)))
    lost = lost[data.subject[lost] != GIVEAWAY]
    for preferred in (tables.wrong_without_bias(run), data.language_codes != "en"):
        if preferred is not None and preferred[lost].any():
            lost = lost[preferred[lost]]
    return _trace_at(run, int(lost[0])) if len(lost) else None


def learnt_late(run: ViewedRun) -> ItemTrace:
    """Return an item that the middle layer had wrong, and the last has right with high confidence."""
    data = run.data
    sureness = data.correct[:, -1] * data.confidence[:, -1] * (data.subject != GIVEAWAY)
    return _trace_at(run, int(np.argmax(sureness * np.where(data.correct[:, data.layers // 2], 1, 2))))


def gold_paths(run: ViewedRun, item: str) -> pd.DataFrame:
    """Return the right option's probability through the layers, in each language of one question."""
    return item_tables.gold_paths(run.data, np.flatnonzero(run.data.item == item))


@cached
def answers(run: ViewedRun) -> pd.DataFrame:
    """Return every short answer with its verdict and confidences."""
    if run.info.kind is not Kind.SHORT_ANSWER:
        raise InputError(f"The run {run.id} has no short answers. Use {setting('table', 'predictions')}.")
    found = lensing.short_answers(run.snapshot)
    last = {kind: confidences.confidence_of(found, kind)[:, -1] for kind in LISTED_CONFIDENCES}
    return short_answers.listing(run.data, run.texts, found, last)


@cached
def worst_answers(run: ViewedRun) -> pd.DataFrame:
    """Return the `answers` with the view's kind of confidence among their columns, sure and wrong first."""
    table = answers(run).assign(**{run.current_view.confidence: run.data.confidence[:, -1]})
    return table.iloc[item_tables.behind(run.data, -1, None, None, run.bins)]


def answer_count(run: ViewedRun) -> int:
    """Return how many short answers the view has, with those that its kind of confidence leaves out."""
    found = lensing.short_answers(run.snapshot)
    codes, subjects = run.current_view.languages or run.info.languages, run.kept_subjects
    kept = np.isin(found.language, codes) & (np.isin(found.subject, subjects) if subjects else True)
    return int(kept.sum())
