"""A run as if its model ended early: choosing the layer, and the answer loss at every layer."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from depthcal.analysis import stopping
from depthcal.analysis.comparison import Comparison
from depthcal.analysis.crossfit import CrossFit, applicable, cross_fit
from depthcal.analysis.gaps import FEWEST_QUESTIONS
from depthcal.analysis.stopping import CutResult, LayerChoice
from depthcal.api import lensing, methods, tables
from depthcal.api.persisting import Persisted, Table
from depthcal.api.viewed import AnyRun, ViewedRun
from depthcal.calibration.methods import METHODS
from depthcal.records.caching import cached
from depthcal.records.folds import sample

_FOR_A_GUESSER = "platt-per-language"  # it can state the base rate, which is the best that a guesser can do


def _on_fitting_half(run: ViewedRun, names: Sequence[str] | None = None) -> Comparison:
    """Return the methods' comparison within the half of the questions that fits a calibrator."""
    fitting = replace(run.fitting, folds=max(run.fitting.folds, 2))
    train = sample(lensing.halves(run.snapshot, run.current_view, fitting)[0], fitting.seed)
    names = names or [name for name in applicable(train) if not METHODS[name].needs_subject]
    context = lensing.fit_context(run.snapshot, run.current_view, fitting.fit_on)
    return _on_labelled(cross_fit(train, fitting, context, names))


def _on_labelled(fits: CrossFit) -> Comparison:
    """Return the comparison in the languages whose labels may be used."""
    return Comparison(fits.only(fits.data.only(fits.fitting.fit_on)))


def _candidates(run: ViewedRun, whole: Comparison, method: str | None) -> LayerChoice:
    """Return the lowest few layers at which the fitting half finds the cut model to be no worse."""
    names, found = [method] if method else stopping.scanned_methods(whole), []
    lacking: set[str] = set()
    for done, layer in enumerate(run.layer_numbers[:-1], 1):
        cut = _on_fitting_half(run.with_settings(max_layer=layer), [*dict.fromkeys(["final", *names])])
        lacking.update(stopping.lacking(cut, whole))
        if ran := [name for name in names if name in cut.methods]:
            result = stopping.against_whole(cut, cut.lowest_loss(ran), whole, whole.lowest_loss())
            found += [layer] if result.no_worse and result.beats_chance else []
        if len(found) == stopping.MOST_CANDIDATES:
            break
        if run.listener:
            run.listener.progress(done, run.layers)
    return LayerChoice(tuple(found), not_run=tuple(sorted(lacking)))


def _test(run: ViewedRun, layer: int, method: str | None, whole_method: str) -> CutResult:
    """Test the very fit that a calibrator would hold, on the half that neither fitted nor proposed it."""
    cut = methods.half_fit(run.with_settings(max_layer=layer), method)[0]
    whole = methods.half_fit(run, whole_method)[0]
    return stopping.against_whole(
        _on_labelled(cut.test), cut.method.id, _on_labelled(whole.test), whole_method
    )


@cached
def _choose(run: ViewedRun, method: str | None) -> LayerChoice:
    if run.layers < 2 or run.whole.n_questions < 2 * FEWEST_QUESTIONS:
        return LayerChoice()
    if method:
        methods.half_fit(run, method)  # refuses one that is unknown, or cannot run
    whole = _on_fitting_half(run)
    proposed, tests = _candidates(run, whole, method), []
    for layer in reversed(proposed.candidates):
        tests.append(_test(run, layer, method, whole.lowest_loss()))
        if not tests[-1].no_worse:
            break
    return replace(proposed, tests=tuple(tests))


def cut(run: AnyRun, max_layer: int | str | None, method: str | None = None) -> AnyRun:
    """Return the run as if its model ended at a layer. "auto" chooses one for `method`, or for any."""
    if max_layer != "auto":
        return run.with_settings(max_layer=max_layer)
    lensing.check_can_stop(run.info)
    choice = _choose(run.unfiltered(), method)
    return replace(run.with_settings(max_layer=choice.confirmed and choice.confirmed.layer), choice=choice)


def _ending_at(run: ViewedRun, layer: int, names: Sequence[str]) -> Comparison:
    """Return the comparison of some methods on a model that ends at this layer."""
    view = run.with_settings(max_layer=layer).current_view
    context = lensing.fit_context(run.snapshot, view, run.fitting.fit_on)
    return methods.scored(run, cross_fit(sample(context.data, run.fitting.seed), run.fitting, context, names))


@cached
def left_out(run: ViewedRun) -> list[str]:
    """Return the methods that the curve does without, since only the whole model's results are stored."""
    whole = methods.comparison(run)
    slow = [name for name in stopping.scanned_methods(whole) if METHODS[name].slow]
    return stopping.lacking(_ending_at(run, run.layer_numbers[-2], ["final", *slow]), whole)


@Persisted
def _curve(run: ViewedRun) -> Table:
    """Fit from the last layer down. Below two layers at which no method beats chance, one method will do."""
    names = [name for name in stopping.scanned_methods(methods.comparison(run)) if name not in left_out(run)]
    whole = _ending_at(run, run.layer_numbers[-1], names)
    rows = [stopping.curve_row(whole, whole)]
    for layer in reversed(run.layer_numbers[:-1]):
        above = [row["beats_chance"] for row in rows]
        only_guesses = any(above) and not any(above[-2:]) and layer not in tables.able_layers(run)
        cut = _ending_at(run, layer, [_FOR_A_GUESSER] if only_guesses else names)
        rows.append(stopping.curve_row(cut, whole))
    return pd.DataFrame(reversed(rows)).assign(left_out=", ".join(left_out(run)))


@cached
def curve(run: ViewedRun) -> pd.DataFrame:
    """Return per layer the held-out answer loss of the model that ends there, beside the whole model's."""
    lensing.check_can_stop(run.info)
    table, without = _curve.stored(run), ", ".join(left_out(run))
    if table is None or table["left_out"].iloc[0] != without:
        table = _curve(run)
    return table.astype({"no_worse": "boolean"}).assign(left_out=without or None)
