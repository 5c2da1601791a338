"""A run's calibration methods under one `Fitting`: their comparison, the verdict, and abstention."""

from collections.abc import Callable, Hashable
from dataclasses import asdict, replace
from functools import partial
from typing import TypeVar

import pandas as pd

from depthcal.analysis import abstention, claims, scores, studies, verdict
from depthcal.analysis.comparison import Comparison
from depthcal.analysis.crossfit import CrossFit, cross_fit
from depthcal.analysis.fit_context import FitContext, NeedsJobError
from depthcal.api.items import ItemTrace
from depthcal.api.tables import Scores
from depthcal.api.viewed import Part, ViewedRun, known_languages, remembered
from depthcal.calibration.lenses.base import Parameters
from depthcal.calibration.methods import METHODS, UnavailableError
from depthcal.calibration.methods.base import ANY
from depthcal.calibration.methods.registry import every_method
from depthcal.records.errors import InputError, Setting, setting, worded
from depthcal.records.listeners import Listener
from depthcal.records.settings import Fitting

T = TypeVar("T")


class Methods(Part):
    """Methods are fitted on the whole run, and scored on the view's languages and subjects."""

    def __init__(self, viewed: ViewedRun, fitting: Fitting, listener: Listener | None = None) -> None:
        super().__init__(viewed)
        self.fitting = replace(
            fitting, fit_on=known_languages("fit_on", fitting.fit_on, viewed.info.languages)
        )
        self._listener = listener

    @property
    def key(self) -> Hashable:
        """All that its results depend on, beside the run."""
        return self.viewed.view, self.fitting, self._on_offer

    @property
    def _on_offer(self) -> Hashable:
        """A job that caches a result makes more methods available, and so does a user who registers one."""
        return self.viewed.stored.results_seen, tuple(every_method().values())

    def _of_whole(self, name: Hashable, compute: Callable[[], T]) -> T:
        stored, view = self.viewed.stored, replace(self.viewed.view, languages=(), subjects=())
        return stored.large((name, view, self.fitting, self._on_offer), compute)

    @property
    def _bench(self) -> FitContext:
        return self.viewed.stored.workbench(self.viewed.view, self.fitting.fit_on)

    @property
    def comparable(self) -> bool:
        """Whether there are enough questions to hold one out."""
        return self.viewed.whole.n_questions > 1

    def _fits(self) -> CrossFit:
        context = self._bench
        return self._of_whole(
            "fits", lambda: cross_fit(context.data, self.fitting, context, listener=self._listener)
        )

    @property
    def comparison(self) -> Comparison:
        """The paired estimates behind the table and the verdict."""

        def compare() -> Comparison:
            fits = self._fits().only(self.data)
            if not len(fits.data):
                raise InputError(
                    f"None of the chosen questions is held out. Choose more, or use {setting('folds', 5)}."
                )
            return Comparison(fits)

        return self.viewed.stored.large(("comparison", self.key), compare)

    @property
    def available(self) -> list[str]:
        """The methods that could run, from simple to complex."""
        return self.comparison.methods

    @property
    def quick(self) -> list[str]:
        """Those of them that can be fitted again while someone waits."""
        return [name for name in self.available if not METHODS[name].slow]

    @property
    def unavailable(self) -> dict[str, UnavailableError]:
        """Why each of the others could not."""
        return self.comparison.fits.unavailable

    @property
    def waiting_for_job(self) -> list[str]:
        """The methods that a job would add."""
        return [name for name, error in self.unavailable.items() if isinstance(error, NeedsJobError)]

    @remembered
    def verdict(self) -> verdict.Verdict:
        """Which method to use, and whether the layers help."""
        return verdict.judge(self.comparison)

    @remembered
    def _table(self) -> pd.DataFrame:
        return self.comparison.table(self.verdict().recommended)

    def table(self, naming: Callable[[Setting], str] | None = None) -> pd.DataFrame:
        """A row per method and language, and for `all`. `naming` words the settings in `unavailable`."""
        table = self._table()
        if naming is None:
            return table
        return table.assign(
            unavailable=table["unavailable"].map(partial(worded, naming=naming), na_action="ignore")
        )

    def rows(self, language: str = scores.ALL) -> pd.DataFrame:
        """`table` for one language, or for the mean over all."""
        table = self.table()
        return table[table["language"] == language]

    @remembered
    def with_intervals(self) -> pd.DataFrame:
        """The mean rows of the methods that ran, with intervals for ECE and AUROC too."""
        ran = self.rows().dropna(subset="n").to_dict("records")
        return pd.DataFrame(row | self.comparison.intervals(row["method"]) for row in ran)

    def most_accurate(self) -> pd.Series:
        """The mean row of the method that gains most accuracy."""
        rows = self.rows()
        return rows.loc[rows["accuracy_change"].idxmax()]

    @remembered
    def accuracies(self, names: tuple[str, ...]) -> pd.DataFrame:
        """The paper's Table 3: a row per language, and a column for each of these methods that ran."""
        return self.comparison.accuracies(names)

    @remembered
    def claims(self) -> list[claims.ClaimTest]:
        """The paper's claims, under this view and this fitting."""
        return claims.assess(self.data, self.comparison)

    @remembered
    def before_and_after(self, method: str) -> pd.DataFrame:
        """Per language, the reliability bins of the final layer and of a method."""
        fits = self.comparison.fits
        return scores.reliability({name: fits.outcomes(name) for name in ("final", method)}, fits.data.slices)

    @remembered
    def chosen_layers(self) -> pd.DataFrame:
        """Per language: how often resampling picks each layer, and which are best and good."""
        return studies.chosen_layers(self.data, self.fitting)

    def picks(self) -> pd.DataFrame:
        """Per language: the best layer, how often it is picked, and the good layers."""
        shares = self.chosen_layers()
        good = (
            shares[shares["good"]].groupby("language")["layer"].agg(lambda found: ", ".join(map(str, found)))
        )
        return shares[shares["best"]].assign(good_layers=lambda rows: rows["language"].map(good))

    def starting_hand(self) -> studies.ManualMix:
        """Where a person's own choice starts: at the first fold's, or else at layers worth trying."""
        numbers, choice = self.data.layer_numbers, self.comparison.fits.choices[0][ANY]
        best = numbers[choice.best] if choice.best < len(numbers) - 1 else Scores(self.viewed).middle_layer()
        good = tuple(numbers[at] for at in choice.good) or numbers[-3:-1]
        return studies.ManualMix(best=best, good=good, alpha=0.3, beta=0.5)

    def _by_hand(self, hand: studies.ManualMix) -> CrossFit:
        def mix() -> CrossFit:
            return studies.by_hand(
                self.data, self.fitting, self.viewed.stored.workbench(self.viewed.view), hand
            )

        return self.viewed.stored.large(("by hand", self.key, hand), mix)

    def by_hand(self, hand: studies.ManualMix) -> tuple[pd.DataFrame, dict[str, UnavailableError]]:
        """The figures of the paper's mixes at a person's settings, and why the others have none."""
        tried = self._by_hand(hand)
        return studies.plain_scores(tried).assign(exploratory=True), tried.unavailable

    def by_hand_bins(self, hand: studies.ManualMix, method: str) -> pd.DataFrame:
        """The pooled reliability bins of the final layer and of one of those mixes."""
        tried = self._by_hand(hand)
        return scores.reliability({name: tried.outcomes(name) for name in ("final", method)})

    def one_question(self, language: str, item: str) -> pd.DataFrame | None:
        """Each method's held-out answer to one item; None if the item was only fitted on."""
        fits = self.comparison.fits
        position = fits.data.position_of(language, item)
        return None if position is None else studies.one_question(fits, position)

    def new_question(self, case: ItemTrace) -> pd.DataFrame:
        """Each quick method's answer to a live question, when it is fitted on the whole run."""
        fitted = self._of_whole("fitted on all", lambda: studies.fit_all(self._bench.data, self.fitting))
        return studies.new_question(fitted, case.data)

    @remembered
    def transfer(self, method: str) -> pd.DataFrame:
        """The change in answer loss when a method is fitted on one language and scored on another."""
        return studies.transfer(
            self.data, self.fitting, method, self.viewed.stored.workbench(self.viewed.view)
        )

    @remembered
    def label_curve(self, names: tuple[str, ...]) -> pd.DataFrame:
        """Each method's change in answer loss against the number of labelled questions."""
        context = self._bench
        return studies.label_curve(
            context.data.only(self.data.languages, self.viewed.subjects), self.fitting, names, context
        )

    @remembered
    def risk_coverage(self, names: tuple[str, ...]) -> pd.DataFrame:
        """The error rate among each method's most confident answers."""
        return abstention.risk_coverage(
            self.comparison.fits, [name for name in names if name in self.available]
        )

    def half_fit(self, method: str | None = None) -> tuple[abstention.HalfFit, Parameters]:
        """A method and its lens, fitted on half of the questions. By default, that half chooses it."""

        def fit() -> tuple[abstention.HalfFit, Parameters]:
            train, test, lens = self.viewed.stored.halves(self.viewed.view, self.fitting)
            return abstention.fit_half(train, test, self.fitting, self._bench, method), lens

        return self._of_whole(("half", method), fit)

    @remembered
    def _evidence(self, method: str | None) -> dict[str, abstention.Evidence | None]:
        return self.half_fit(method)[0].evidence(self.data)

    @remembered
    def certificates(self, target: float, method: str | None = None) -> list[abstention.Certificate]:
        """Per language, the threshold above which answers are wrong at most `target` of the time."""
        return abstention.certify(self._evidence(method), target)

    def thresholds(self, target: float, method: str | None = None) -> pd.DataFrame:
        """`certificates` as a table."""
        table = pd.DataFrame(map(asdict, self.certificates(target, method)))
        return table.astype({"status": "str", "labels_needed": "Int64"})
