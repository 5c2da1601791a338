"""Several runs side by side."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict

import numpy as np
import pandas as pd

from depthcal import questions
from depthcal.analysis import pairing
from depthcal.api import items, lensing
from depthcal.api.figures import Chart
from depthcal.api.viewed import ViewedRun
from depthcal.display import charts
from depthcal.display.charts import intervals
from depthcal.records.caching import cached
from depthcal.records.errors import InputError, setting


def read_like(run: ViewedRun, reference: ViewedRun, *, filtered: bool = True) -> ViewedRun:
    """Return a run under as much of another's view as it can give.

    With `filtered`, it keeps those of the other's languages and subjects that it has, and raises InputError
    if it has none of them.
    """
    view = reference.current_view
    codes: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()
    if filtered:
        codes = tuple(code for code in view.languages if code in run.info.languages) or view.languages
        own = lensing.subjects(run.snapshot)
        subjects = tuple(name for name in view.subjects if name.removeprefix("-") in own)
        subjects = subjects or tuple(name for name in view.subjects if not name.startswith("-"))
    filters = {"languages": codes, "subjects": subjects}
    for attempt in (asdict(view), asdict(view) | {"lens": None}):
        with suppress(InputError):
            return run.with_settings(**attempt | filters).loaded()
    return run.with_settings(match=view.match if run.info.match else None, **filters).loaded()


def _side(run: ViewedRun) -> pairing.PairedSide:
    spec = run.info.spec
    published = spec.benchmark if spec and not spec.source and questions.is_named(spec.benchmark) else None
    return pairing.PairedSide(run.data, run.texts, published)


@cached
def _paired(_first: ViewedRun, runs: tuple[tuple[str, ViewedRun], ...], same_ids: bool) -> pairing.PairedRuns:
    return pairing.side_by_side({label: _side(run) for label, run in runs}, trust_ids=same_ids)


class RunComparison:
    """Runs by their labels, on those questions of the first that they are known to share.

    With `same_ids`, two questions that have one id count as the same.
    """

    def __init__(self, runs: Mapping[str, ViewedRun], *, same_ids: bool = False) -> None:
        self.runs, self._first = runs, next(iter(runs.values()))
        self.paired = _paired(self._first, tuple(runs.items()), same_ids)

    @staticmethod
    def against(run: ViewedRun, others: Sequence[ViewedRun], *, same_ids: bool = False) -> "RunComparison":
        """Return a run beside others, each under its own view, or refuse one that shares no question."""
        if (
            not isinstance(others, Sequence)
            or not others
            or not all(isinstance(other, ViewedRun) for other in others)
        ):
            raise InputError(f"Give {setting('against')} a list of the runs to set beside this one.")
        labelled = {f"{number}. {each.info.title}": each for number, each in enumerate([run, *others], 1)}
        comparison = RunComparison(labelled, same_ids=same_ids)
        if left_out := comparison.paired.left_out:
            raise InputError(
                f"The runs share no question that is known to be the same, once “{left_out[0]}” is among "
                "them. Choose others, or give "
                f"{setting('same_ids', True)} if an id means the same question in all of them."
            )
        return comparison

    def answers(self, item: str) -> pd.DataFrame:
        """Return each run's last answer to one question of the first, in every language where it has one."""
        asked, each = np.flatnonzero(self._first.data.item == item), []
        for label, run in self.runs.items():
            rows = self.paired.partners[label][asked]
            listed = items.with_option_texts(run, items.listing(run, rows[rows >= 0]))
            each.append(listed.assign(run=label).set_index(asked[rows >= 0]))
        return pd.concat(each).sort_index(kind="stable")

    def unshared_languages(self) -> dict[str, list[str]]:
        """Return the first run's languages that are not compared, each with the runs that lack it."""
        compared = {label: self.paired.partners[label] for label in self.paired.finals["run"]}
        return {
            code: [label for label, partner in compared.items() if (partner[rows] < 0).all()]
            for code, rows in self._first.data.slices.items()
            if code not in self.paired.languages
        }

    def finals_chart(self) -> Chart:
        """Draw each run's accuracy and ECE at its last layer."""
        finals = self.paired.finals
        return Chart(intervals.by_name(finals, finals["run"], ["accuracy", "ece"]), finals)

    def chart(self) -> Chart:
        """Draw each run's metrics against relative depth."""
        curves = self.paired.curves
        return Chart(
            charts.layer_curves(curves, ["ece", "accuracy", "brier", "auroc"], "depth", by="run"), curves
        )
