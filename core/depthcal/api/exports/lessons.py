"""What the lessons show of a real run, and the game's questions, as JSON for `display.lessons`.

A lesson that a run cannot feed shows the demo instead.
"""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from babel import Locale
from numpy.typing import ArrayLike

from depthcal.analysis import item_tables, scores
from depthcal.api import items, tables
from depthcal.api.exports import disclosure
from depthcal.api.exports.settings import Export
from depthcal.api.provenance import provenance
from depthcal.api.trace import ItemTrace
from depthcal.api.viewed import ViewedRun
from depthcal.calibration import metrics
from depthcal.display.sentences import runs
from depthcal.questions import atlas
from depthcal.records import languages, shipped
from depthcal.records.hashing import JsonObject, fingerprint
from depthcal.records.settings import Bins
from depthcal.records.trajectories import Outcomes
from depthcal.store import Store, bundles
from depthcal.store.snapshot import Snapshot

_GAME_QUESTIONS = 30  # three games of ten
_GAME_SEED = 12  # under which each game's right answers are spread over the four places
_MOST_OPTIONS = 5  # layers.js has a colour for each
_DIGITS = 6


@cache
def _game() -> JsonObject:
    """Return some atlas questions that spelling does not give away, in each of the atlas's languages."""
    fair = [at for at, question in enumerate(atlas.questions("en")) if question.subject != atlas.GIVEAWAY]
    chosen = random.Random(_GAME_SEED).sample(fair, _GAME_QUESTIONS)
    translations = []
    for code in atlas.languages():
        locale, questions = Locale.parse(code), atlas.questions(code)
        translations.append(
            {
                "code": code,
                "name": " · ".join(dict.fromkeys([languages.name(code), str(locale.display_name)])),
                "direction": locale.text_direction,
                "questions": [[questions[at].text, *questions[at].options] for at in chosen],
            }
        )
    plans = [atlas.plans()[at] for at in chosen]
    return {
        "edition": fingerprint([(plan.id, plan.options) for plan in plans])[:8],
        "golds": [plan.gold for plan in plans],
        "languages": translations,
    }


def _rounded(values: ArrayLike) -> list[float]:
    return np.asarray(values, dtype=float).round(_DIGITS).tolist()


def scored(outcomes: Outcomes, bins: Bins) -> JsonObject:
    """Return the metrics and the bins of some answers, as `score` in metrics.js does. NaN becomes None."""
    figures = {
        name: None if np.isnan(value) else round(float(value), _DIGITS)
        for name, value in scores.plain(*outcomes, bins).items()
        if name != "gap"
    }
    binned = pd.DataFrame(metrics.reliability(*outcomes, n_bins=bins.count, binning=bins.binning))
    return {"n": len(outcomes[0]), **figures, "bins": binned.round(_DIGITS).to_dict("records")}


def _by_language(run: ViewedRun) -> list[JsonObject]:
    return [
        {"code": code, "name": languages.name(code), **scored(tables.final_outcomes(run, code), run.bins)}
        for code in run.languages
    ]


def _rival(run: ViewedRun) -> JsonObject:
    return {"model": run.model.rpartition("/")[2], "languages": _by_language(run)}


def _first_language(run: ViewedRun) -> JsonObject:
    code = run.languages[0]
    return {
        "title": run.info.title,
        "language": "" if code == languages.UNDETERMINED else languages.name(code),
        "scores": scored(tables.final_outcomes(run, code), run.bins),
    }


def _languages(run: ViewedRun) -> JsonObject:
    verdict = runs.language_gap(tables.language_gap(run))
    return {"title": run.info.title, "verdict": verdict, "languages": _by_language(run)}


def _example(trace: ItemTrace) -> JsonObject:
    """Return one question through the layers. Of many options, it has the right one and the likeliest."""
    question, gold = trace.item.question, int(trace.data.gold[0])
    probabilities = item_tables.option_probabilities(trace.data)[0, :, : trace.data.n_options[0]].T
    names = item_tables.labels(np.arange(len(probabilities)), trace.classes)
    ranked = sorted(range(len(names)), key=lambda option: (option != gold, -probabilities[option].max()))
    return {
        "language": question.language,
        "text": question.text,
        "context": question.context,
        "options": [
            {
                "name": names[option],
                "text": question.options[option],
                "isGold": option == gold,
                "probabilities": _rounded(probabilities[option]),
            }
            for option in sorted(ranked[:_MOST_OPTIONS])
        ],
        "tokens": [top[0] for top in trace.reading.top_tokens] if trace.reading and question.text else [],
        "settled": trace.settled_at(),
    }


def _surest_mistake(run: ViewedRun, trace: ItemTrace) -> JsonObject | None:
    """Return the earlier layer that is surest of a wrong option.

    `picked` is the share of all questions on which it picks that option, and `deserved` the share on which
    that option is right.
    """
    answer, confidence = trace.data.answer[0, :-1], trace.data.confidence[0, :-1]
    is_wrong = (answer >= 0) & ~trace.data.correct[0, :-1]
    if not is_wrong.any():
        return None
    at = int(np.argmax(confidence * is_wrong))
    option, probability = trace.choice(run.layer_numbers[at])
    return {
        "layer": run.layer_numbers[at],
        "option": option,
        "probability": probability,
        "picked": float(np.mean(run.data.answer[:, at] == answer[at])),
        "deserved": float(np.mean(run.data.gold == answer[at])),
    }


def _layers(run: ViewedRun) -> JsonObject:
    trace = items.learnt_late(run.with_settings(languages=run.languages[:1]))
    means = tables.mean_by_layer(run)
    return {
        "title": run.info.title,
        "numbers": list(run.layer_numbers),
        "example": _example(trace),
        "mistake": _surest_mistake(run, trace),
        "accuracy": _rounded(means["accuracy"]),
        "confidence": _rounded(means["confidence"]),
        "chance": tables.chance(run),
    }


@dataclass(frozen=True, slots=True)
class _Part:
    """What one lesson takes from a run."""

    lesson: int
    read: Callable[[ViewedRun], JsonObject]
    needs: str = ""
    fits: Callable[[ViewedRun], bool] = lambda run: True


_PARTS = {
    "rival": _Part(
        1,
        _rival,
        "a run on the atlas, whose questions the game asks",
        lambda run: run.benchmark == "atlas" and disclosure.is_published(run.info),
    ),
    "real": _Part(2, _first_language),
    "layers": _Part(
        5,
        _layers,
        "each option's probability at several layers",
        lambda run: run.data.has_options and run.layers > 1,
    ),
    "languages": _Part(6, _languages, "at least two languages", lambda run: len(run.languages) > 1),
}


@contextmanager
def demo_snapshot() -> Iterator[Snapshot]:
    """Yield the run on which the demo opens, as it was shipped. No store of the user's is touched."""
    with TemporaryDirectory() as folder:
        store = Store(Path(folder, "demo.duckdb"))
        yield Snapshot(store, bundles.read(store, min(shipped.DEMO.glob(f"*{bundles.SUFFIX}"))).run)


def _read(run: ViewedRun, export: Export) -> JsonObject:
    parts = {name: part.read(run) for name, part in _PARTS.items() if part.fits(run)}
    return parts | {"game": _game(), "sources": [provenance(run, **export.flags)]}


@cache
def demo_content() -> JsonObject:
    """Return the content of the lessons on the demo. It must not be changed."""
    with demo_snapshot() as snapshot:
        return _read(ViewedRun.of(snapshot), Export(format="lessons"))


def content(run: ViewedRun, export: Export) -> JsonObject:
    """Return the content of the lessons on a run, which must be within the export's scope."""
    own = _read(run, export)
    if own.keys() >= _PARTS.keys():
        return own
    return demo_content() | own | {"sources": own["sources"] + demo_content()["sources"]}


def stand_ins(run: ViewedRun) -> list[str]:
    """Say which lessons show the demo in place of this run, and why."""
    return [
        f"Lesson {part.lesson} shows the demo, because it needs {part.needs}."
        for part in _PARTS.values()
        if not part.fits(run)
    ]
