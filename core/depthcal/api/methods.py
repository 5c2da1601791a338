"""A run's calibration methods: their comparison, the verdict, closer looks, and abstention.

Methods are fitted on the whole run, and scored on the view's languages and subjects.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial

import pandas as pd

from depthcal.analysis import abstention, claims, scores, shortlist, stopping, studies
from depthcal.analysis.comparison import Comparison
from depthcal.analysis.crossfit import CrossFit, cross_fit
from depthcal.analysis.fit_context import FitContext, NeedsJobError
from depthcal.analysis.label_curve import label_curve as fit_label_curve
from depthcal.analysis.verdict import Verdict, judge
from depthcal.api import lensing, tables
from depthcal.api.persisting import Persisted, Table
from depthcal.api.trace import ItemTrace
from depthcal.api.viewed import ViewedRun
from depthcal.calibration.lenses.base import Parameters
from depthcal.calibration.methods import METHODS, CalibrationMethod, UnavailableError
from depthcal.calibration.methods.base import ANY
from depthcal.calibration.metrics.bootstrap import REFIT_WIDENING
from depthcal.records.caching import cached, cached_large
from depthcal.records.errors import InputError, Setting, setting, worded


def _context(run: ViewedRun) -> FitContext:
    return lensing.fit_context(run.snapshot, run.current_view, run.fitting.fit_on)


def can_compare(run: ViewedRun) -> bool:
    """Return whether there are enough questions to hold one out."""
    return run.whole.n_questions > 1


@cached_large
def _cross_fit(run: ViewedRun) -> CrossFit:
    context = _context(run)
    return cross_fit(context.data, run.fitting, context, listener=run.listener)


def scored(run: ViewedRun, fits: CrossFit) -> Comparison:
    """Return the comparison of these fits on the view's languages and subjects."""
    fits = fits.only(run.data)
    if not len(fits.data):
        raise InputError(
            f"None of the chosen questions is held out. Choose more, or use {setting('folds', 5)}."
        )
    return Comparison(fits)


@cached_large
def comparison(run: ViewedRun) -> Comparison:
    """Return the paired estimates behind the table and the verdict."""
    return scored(run, _cross_fit(run.unfiltered()))


def available(run: ViewedRun) -> list[str]:
    """Return the methods that could run, from simple to complex."""
    return comparison(run).methods


def check_available(run: ViewedRun, method: str) -> str:
    """Return a method's name, or refuse one that did not run."""
    if method not in available(run):
        raise InputError(f"Choose {setting('method')} from: {', '.join(available(run))}.")
    return method


def quick(run: ViewedRun) -> list[str]:
    """Return the available methods that can be fitted again while someone waits."""
    return [name for name in available(run) if not METHODS[name].slow]


def waiting_for_job(run: ViewedRun) -> list[str]:
    """Return the methods that a job would add."""
    return [name for name, why in comparison(run).fits.unavailable.items() if isinstance(why, NeedsJobError)]


@cached
def verdict(run: ViewedRun) -> Verdict:
    """Return which method to use, and whether the layers help."""
    return judge(comparison(run))


def tabulate(compared: Comparison, whole: Comparison, found: Verdict) -> pd.DataFrame:
    """Return a row per method and language, and for `all`. `whole` differs only for a model that is cut."""
    table = stopping.beside_whole(compared.table(found.recommended, found.layers_help), compared, whole)
    return shortlist.with_savings(table, compared, whole)


@cached
def _table(run: ViewedRun) -> pd.DataFrame:
    return tabulate(comparison(run), comparison(run.uncut()), verdict(run))


@cached
def shortlisted(run: ViewedRun) -> shortlist.Shortlist:
    """Return the few methods that sum up the comparison."""
    return shortlist.shortlist(comparison(run), verdict(run))


def with_worded_reasons(rows: pd.DataFrame, naming: Callable[[Setting], str]) -> pd.DataFrame:
    """Return a table of methods in which `naming` has worded the settings in the column `unavailable`."""
    return rows.assign(
        unavailable=rows["unavailable"].map(partial(worded, naming=naming), na_action="ignore")
    )


def table(run: ViewedRun, naming: Callable[[Setting], str]) -> pd.DataFrame:
    """Return a row per method and language, and for `all`."""
    return with_worded_reasons(_table(run), naming)


def rows(run: ViewedRun, language: str = scores.ALL) -> pd.DataFrame:
    """Return a row per method, for one language or for the mean over all."""
    return _table(run)[_table(run)["language"] == language]


@dataclass(frozen=True, slots=True)
class MethodSummary:
    """The outcome of comparing a run's methods."""

    verdict: Verdict
    rows: Table  # each method's mean over the languages
    waiting_for_job: list[str]


@Persisted
def method_summary(run: ViewedRun) -> MethodSummary:
    """Return the verdict, with the figures behind it."""
    return MethodSummary(verdict(run), rows(run), waiting_for_job(run))


@cached
def with_intervals(run: ViewedRun) -> pd.DataFrame:
    """Return the mean rows of the methods that ran, with intervals for ECE, Brier score and AUROC.

    The final layer's are in `tables.summary`, so its row and those that equal it have none.
    """
    ran, compared = rows(run).dropna(subset="n").to_dict("records"), comparison(run)
    without = {"brier_low": None, "brier_high": None}
    return pd.DataFrame(
        row | (without if compared.equals_final(row["method"]) else compared.intervals(row["method"]))
        for row in ran
    )


@cached
def accuracies(run: ViewedRun, names: tuple[str, ...]) -> pd.DataFrame:
    """Return the paper's Table 3: a row per language, and a column for each of these methods that ran.

    `NAME_gain` is the method's paired gain over the final layer, with its interval.
    """
    compared = comparison(run)
    wide = compared.accuracies(names)
    gains = pd.DataFrame(
        scores.with_intervals(
            {
                f"{name}_gain": compared.change(name, "final", "accuracy", code)
                for name in names
                if name in wide
            },
            REFIT_WIDENING,
        )
        for code in wide["language"]
    )
    return wide.join(gains)


@cached
def tested_claims(run: ViewedRun) -> list[claims.ClaimTest]:
    """Return the paper's claims, each with its result on this run."""
    return claims.assess(run.data, comparison(run))


@cached
def before_and_after(run: ViewedRun, method: str) -> pd.DataFrame:
    """Return per language the reliability bins of the final layer and of a method."""
    fits, names = comparison(run).fits, ("final", check_available(run, method))
    return scores.reliability({name: fits.outcomes(name) for name in names}, fits.data.slices)


@cached
def chosen_layers(run: ViewedRun) -> pd.DataFrame:
    """Return per language and layer how often resampling picks it, and how many folds used it."""
    fits = _cross_fit(run.unfiltered())
    found = studies.chosen_layers(_context(run).data.only(run.fitting.fit_on), run.fitting, fits.choices)
    return found[found["language"].isin([*run.languages, scores.ALL])]


def starting_mix(run: ViewedRun) -> studies.ManualMix:
    """Return where a person's own mix starts: at the first fold's layers, or else at layers worth trying."""
    numbers, choice = run.layer_numbers, comparison(run).fits.choices[0][ANY]
    best = numbers[choice.best] if choice.best < len(numbers) - 1 else tables.middle_layer(run)
    good = tuple(numbers[index] for index in choice.good) or numbers[-3:-1]
    return studies.ManualMix(best=best, good=good, alpha=0.3, beta=0.5)


def _mixed(run: ViewedRun, mix: studies.ManualMix, method: str) -> CrossFit:
    context = lensing.fit_context(run.snapshot, run.current_view)
    return studies.by_hand(run.data, run.fitting, context, mix, method)


@cached
def _mixed_scores(run: ViewedRun, mix: studies.ManualMix, method: str) -> dict[str, float] | UnavailableError:
    tried = _mixed(run, mix, method)
    return tried.unavailable.get(method) or studies.plain_scores(tried, method)


def by_hand(run: ViewedRun, mix: studies.ManualMix) -> tuple[pd.DataFrame, dict[str, UnavailableError]]:
    """Return the figures of the paper's mixes at a person's settings, and why the others have none."""
    found = {name: _mixed_scores(run, mix.as_read_by(name), name) for name in ("final", *studies.mixes())}
    rows = pd.DataFrame({"method": name} | own for name, own in found.items() if isinstance(own, dict))
    unavailable = {name: why for name, why in found.items() if isinstance(why, UnavailableError)}
    return rows.assign(exploratory=True), unavailable


@cached
def _mixed_bins(run: ViewedRun, mix: studies.ManualMix, method: str) -> pd.DataFrame:
    tried = _mixed(run, mix, method)
    return scores.reliability({name: tried.outcomes(name) for name in ("final", method)})


def by_hand_bins(run: ViewedRun, mix: studies.ManualMix, method: str) -> pd.DataFrame:
    """Return the pooled reliability bins of the final layer and of one of those mixes."""
    if method not in (offered := by_hand(run, mix)[0]["method"].tolist()):
        raise InputError(f"Choose {setting('method')} from: {', '.join(offered)}.")
    return _mixed_bins(run, mix.as_read_by(method), method)


def one_question(run: ViewedRun, language: str, item: str) -> pd.DataFrame | None:
    """Return each method's held-out answer to one item, or None if the item was only fitted on."""
    fits = comparison(run).fits
    position = fits.data.position_of(language, item)
    return None if position is None else studies.one_question(fits, position, run.info.classes)


@cached_large
def _fitted_on_all(run: ViewedRun) -> list[CalibrationMethod]:
    return studies.fit_all(_context(run).data, run.fitting)


def new_question(run: ViewedRun, trace: ItemTrace) -> pd.DataFrame:
    """Return each quick method's answer to a live question, when it is fitted on the whole run."""
    return studies.new_question(_fitted_on_all(run.unfiltered()), trace.data)


def _final_loss(run: ViewedRun, language: str = scores.ALL) -> float:
    held_out = comparison(run).data.languages
    return comparison(run).estimate("final", "loss", language if language in held_out else scores.ALL).value


@cached
def transfer(run: ViewedRun, method: str) -> pd.DataFrame:
    """Return the change in answer loss when a method is fitted on one language and scored on another.

    `saving` is its drop as a share of the final layer's answer loss.
    """
    context = lensing.fit_context(run.snapshot, run.current_view)
    found = studies.transfer(run.data, run.fitting, check_available(run, method), context)
    return found.assign(saving=-found["change"] / found["scored_on"].map(partial(_final_loss, run)))


@cached
def label_curve(run: ViewedRun, names: tuple[str, ...]) -> pd.DataFrame:
    """Return each method's change in answer loss, and its `saving`, against the labels per language."""
    context, checked = _context(run), [check_available(run, name) for name in names]
    found = fit_label_curve(context.data, run.data, run.fitting, checked, context)
    shares = -found[["change", "change_high", "change_low"]] / _final_loss(run)
    return found.join(shares.set_axis(["saving", "saving_low", "saving_high"], axis=1))


@cached
def risk_coverage(run: ViewedRun, method: str) -> pd.DataFrame:
    """Return the error rate among the most confident answers, for the final layer and for a method."""
    names = [name for name in dict.fromkeys(["final", method]) if name in available(run)]
    return abstention.risk_coverage(comparison(run).fits, names)


@cached_large
def _half_fit(run: ViewedRun, method: str | None) -> tuple[abstention.HalfFit, Parameters]:
    train, test, lens = lensing.halves(run.snapshot, run.current_view, run.fitting)
    return abstention.fit_half(train, test, run.fitting, _context(run), method), lens


def half_fit(run: ViewedRun, method: str | None = None) -> tuple[abstention.HalfFit, Parameters]:
    """Return a method and its lens, fitted on half of the questions. By default, that half chooses it."""
    return _half_fit(run.unfiltered(), method)


@cached
def _evidence(run: ViewedRun, method: str | None) -> dict[str, abstention.Evidence | None]:
    calibrators = 1 + len(run.choice.candidates) if run.choice else 1
    found = half_fit(run, method)[0].evidence(run.data)
    return {code: evidence and evidence.among(calibrators) for code, evidence in found.items()}


@cached
def certificates(run: ViewedRun, target: float, method: str | None = None) -> list[abstention.Certificate]:
    """Return per language the threshold above which answers are wrong at most `target` of the time."""
    return abstention.certify(_evidence(run, method), target)


def thresholds(run: ViewedRun, target: float, method: str | None = None) -> pd.DataFrame:
    """Return `certificates` as a table."""
    found = pd.DataFrame(map(asdict, certificates(run, target, method)))
    return found.astype({"status": "str", "labels_needed": "Int64"})
