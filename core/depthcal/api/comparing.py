"""Several runs at once."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from depthcal import questions
from depthcal.analysis import pairing
from depthcal.api.figures import Chart
from depthcal.api.run import Run
from depthcal.display import charts
from depthcal.records.errors import InputError, setting


def like(run: Run, model: Run, *, filtered: bool = True) -> Run:
    """A run, read as far as it can be in the way that another is, and in those of its languages and subjects.

    Raises InputError if it has none of them.
    """
    view = model.read_as
    codes: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()
    if filtered:
        codes = tuple(code for code in view.languages if code in run.info.languages) or view.languages
        subjects = tuple(name for name in view.subjects if name.removeprefix("-") in run.viewed.all_subjects)
        subjects = subjects or tuple(name for name in view.subjects if not name.startswith("-"))
    view = replace(view, languages=codes, subjects=subjects)
    for attempt in (view, replace(view, lens=None)):
        with suppress(InputError):
            return run.under(attempt)
    match = view.match if run.info.match else None
    return run.under(replace(run.viewed.stored.default_view, match=match, languages=codes, subjects=subjects))


def _side(run: Run) -> pairing.PairedSide:
    spec = run.info.spec
    published = spec.benchmark if spec and not spec.source and questions.is_named(spec.benchmark) else None
    return pairing.PairedSide(run.viewed.data, run.viewed.texts, published)


class RunComparison:
    """Runs by their labels, on the questions of the first that all are known to share."""

    def __init__(self, runs: Mapping[str, Run], *, trust_ids: bool = False) -> None:
        self.runs = runs
        key = (
            "beside",
            trust_ids,
            *((label, run.id, run.info.stamp, run.read_as) for label, run in runs.items()),
        )

        def pair() -> pairing.PairedRuns:
            return pairing.side_by_side(
                {label: _side(run) for label, run in runs.items()}, trust_ids=trust_ids
            )

        self.found = next(iter(runs.values())).viewed.stored.small(key, pair)

    def answers(self, item: str) -> pd.DataFrame:
        """Each run's last answer to one question of the first, in every language in which they share it."""
        first = next(iter(self.runs.values())).viewed.data
        positions = self.found.positions[:, first.item[self.found.positions[0]] == item]
        each = (
            run.questions.listing(rows).assign(run=label)
            for (label, run), rows in zip(self.runs.items(), positions, strict=True)
        )
        return pd.concat(each).sort_index(kind="stable")

    def chart(self) -> Chart:
        """Each run's figures against relative depth."""
        curves = self.found.curves
        return Chart(
            charts.layer_curves(curves, ["ece", "accuracy", "brier", "auroc"], "depth", by="run"), curves
        )


def chart_against(run: Run, others: Sequence[Run]) -> Chart:
    """A run beside others, each under its own view."""
    if not isinstance(others, Sequence) or not others or not all(isinstance(other, Run) for other in others):
        raise InputError(f"Give {setting('against')} a list of the runs to draw beside this one.")
    beside = RunComparison(
        {f"{number}. {each.info.title}": each for number, each in enumerate([run, *others], 1)}
    )
    if not beside.found.languages:
        raise InputError(
            "These runs share no question that is known to be the same. Choose others as "
            f"{setting('against')}."
        )
    return beside.chart()
