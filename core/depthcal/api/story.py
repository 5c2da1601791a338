"""A run's story, as Home and the HTML report tell it."""

from dataclasses import fields, replace

import numpy as np

from depthcal.analysis import item_tables, story
from depthcal.analysis.story import Depth, Story
from depthcal.api import first_picture, items, methods, tables
from depthcal.api.persisting import Persisted
from depthcal.api.trace import ItemTrace
from depthcal.api.viewed import ViewedRun
from depthcal.display.story import advice, depth, question, trust, trying
from depthcal.display.story.step import Step
from depthcal.records.example import Example, QuotedExample
from depthcal.records.folds import question_ranks
from depthcal.records.languages import LOW_RESOURCE
from depthcal.records.settings import Fitting

MOST_EXAMPLES = 12
_MOST_OPTIONS = 5


def plainly_read(run: ViewedRun) -> ViewedRun:
    """Return the run without a chosen lens, fitting or bins. Only the story's advice depends on those."""
    left_out = ["preset", "lens", "bins", "binning", *(field.name for field in fields(Fitting))]
    return run.with_settings(**dict.fromkeys(left_out), readout=run.current_view.readout)


def _example(run: ViewedRun, trace: ItemTrace, *, striking: bool) -> Example:
    """Return a trace's numbers. Of many options, it keeps the right one and the last layer's likeliest."""
    one, middle = trace.data, tables.middle_layer(run)
    language, item, paths, options = one.languages[0], str(one.item[0]), one.confidence, []
    if one.has_options:
        probabilities = item_tables.option_probabilities(one)[0, :, : one.n_options[0]].T  # (options, layers)
        by_rank = dict.fromkeys([int(one.gold[0]), *np.argsort(-probabilities[:, -1]).tolist()])
        options = sorted(list(by_rank)[:_MOST_OPTIONS])
        paths = probabilities[options]
    is_lost = middle in tables.able_layers(run) and one.correct[0, one.index_of(middle)] > one.correct[0, -1]
    return Example(
        language=language,
        item=item,
        striking=striking,
        in_english=language != "en" and run.data.position_of("en", item) is not None,
        layers=tuple(one.layer_numbers),
        options=tuple(options),
        paths=tuple(map(tuple, paths.astype(float).round(4).tolist())),
        answer=int(one.answer[0, -1]),
        confidence=round(float(one.confidence[0, -1]), 4),
        correct=bool(one.correct[0, -1]),
        settled_at=trace.settled_at(),
        lost_from=middle if is_lost else None,
        guessing=tables.last_guessing_layer(run) if one.has_options else 0,
    )


def _surest_mistake(run: ViewedRun) -> ItemTrace:
    first = items.in_bin(run, None, None, None).iloc[0]
    return items.trace(run, first["language"], first["item"])


def _opening_example(run: ViewedRun) -> Example:
    trace = (items.featured_flip(run) or items.learnt_late(run)) if run.layers > 1 else _surest_mistake(run)
    return _example(run, trace, striking=True)


def _depth_in_the_mean(run: ViewedRun) -> Depth:
    """Look for a better calibrated middle layer as the paper reads it, and then with the final norm."""
    recorded = tables.through_lenses(run, ["raw", "normed"]).values()
    found: list[Depth] = []
    for read in [each for each in recorded if isinstance(each, ViewedRun)] or [run]:
        if not any(earlier.better for earlier in found):
            found.append(story.depth(read.data, tables.mean_by_layer(read), read.lens))
    return story.most_favourable(found)


def _depth(run: ViewedRun) -> Depth:
    """Look in all languages, and then in the low-resource ones, where the paper expects the most."""
    everywhere = _depth_in_the_mean(run)
    low_resource = tuple(code for code in run.data.languages if code in LOW_RESOURCE)
    if everywhere.better or len(low_resource) in (0, len(run.data.languages)):
        return everywhere
    there = _depth_in_the_mean(run.with_settings(languages=low_resource))
    return replace(there, only_in=low_resource) if there.better else everywhere


@Persisted
def _story(run: ViewedRun) -> Story:
    return Story(
        _opening_example(run.for_pictures()), story.trust(run.data), _depth(run) if run.layers > 1 else None
    )


def findings(run: ViewedRun) -> Story:
    """Return a run's story, from the store if it is there. No method is compared for it."""
    plain = plainly_read(run)
    found = _story.stored_or_computed(plain)
    if run.snapshot.scope.text and not plain.changed_settings:
        first_picture.put(run.snapshot, found.example)
    return found


def store(run: ViewedRun) -> None:
    """Compute and store all that Home shows of a run, so that it opens at once, here or from a bundle."""
    findings(run)
    if methods.can_compare(run):
        methods.method_summary(run)


def examples(run: ViewedRun) -> list[QuotedExample]:
    """Return the story's example, other striking ones, and then random ones from each language in turn."""
    pictures = plainly_read(run).for_pictures()
    data, ranks = pictures.data, question_ranks(pictures.data, seed=0)
    found = [findings(run).example]
    found += [
        _example(pictures, pick(pictures), striking=True) for pick in (items.learnt_late, _surest_mistake)
    ]
    for turn in range(MOST_EXAMPLES):
        code = data.languages[turn % len(data.languages)]
        shuffled = data.item[data.slices[code]][np.argsort(ranks[data.slices[code]])]
        found.append(
            _example(pictures, items.trace(pictures, code, shuffled[turn % len(shuffled)]), striking=False)
        )
    distinct: dict[tuple[str, str], Example] = {}
    for example in found:
        distinct.setdefault((example.language, example.item), example)
    return [first_picture.quoted(run.snapshot, example) for example in distinct.values()][:MOST_EXAMPLES]


def steps(run: ViewedRun, summary: methods.MethodSummary | None) -> list[Step]:
    """Return the five steps. `summary` is None while the methods have not been compared."""
    found = findings(run)
    return [
        question.step(first_picture.quoted(run.snapshot, found.example)),
        trust.step(found.trust),
        depth.step(found.depth),
        advice.step(summary.verdict, summary.rows, has_layers=found.depth is not None)
        if summary
        else advice.not_compared(),
        trying.step(),
    ]
