"""A run beside its other budgets of thought."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.analysis import thinking
from depthcal.api import items
from depthcal.api.comparing import read_like
from depthcal.api.figures import Chart
from depthcal.api.trace import ItemTrace
from depthcal.api.viewed import ViewedRun
from depthcal.display.charts.thinking import budget_curves, budget_map
from depthcal.display.sentences.titles import titles
from depthcal.records.caching import cached
from depthcal.records.errors import InputError, setting
from depthcal.records.runs import RunInfo
from depthcal.store import reading
from depthcal.store.snapshot import Snapshot


def other_budgets(info: RunInfo, among: Sequence[RunInfo]) -> list[RunInfo]:
    """Return the runs that differ from this one in their budget alone: the first for each budget."""
    found: dict[int, RunInfo] = {}
    for other in among:
        if (
            info.spec
            and other.spec
            and other.think != info.think
            and other.benchmark == info.benchmark
            and other.spec.without_thinking.measures_like(info.spec.without_thinking)
            and (other.spec.sampling == info.spec.sampling or 0 in (other.think, info.think))
            and set(other.languages) & set(info.languages)
        ):
            found.setdefault(other.think, other)
    return list(found.values())


def grouped(infos: Sequence[RunInfo]) -> list[list[RunInfo]]:
    """Return the runs in groups that differ in their budget alone, each from the smallest budget up."""
    groups, left = [], list(infos)
    while left:
        groups.append(sorted([left[0], *other_budgets(left[0], left)], key=lambda info: info.think))
        left = [info for info in left if info not in groups[-1]]
    return groups


def thoughts(run: ViewedRun) -> pd.DataFrame:
    """Return a row for each item, with its thought and how the answer after it fared."""
    if not run.info.think:
        raise InputError(f"The model did not think in this run. Measure it with {setting('think', 256)}.")
    data = run.data
    listed = pd.DataFrame({"language": data.language_codes, "item": data.item})
    found = listed.merge(reading.thoughts(run.snapshot, with_text=True).to_pandas(), how="left")
    return found.assign(correct=data.correct[:, -1], confidence=data.confidence[:, -1])


@cached
def _keys(run: ViewedRun) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([run.data.language_codes, run.data.item, run.texts.digest])


def _at_budget(run: ViewedRun, shared: pd.MultiIndex, groups: NDArray) -> thinking.AtBudget:
    """Return a run's last layer and thoughts on the shared items, which every run lists in one order."""
    data = replace(run.data.last_layer().take(_keys(run).isin(shared)), question=groups)
    stored = reading.thoughts(run.snapshot).to_pandas().set_index(["language", "item"])
    stored = stored.loc[shared.droplevel(2)].astype(float)
    return thinking.AtBudget(data, stored["length"].to_numpy(), stored["cut"].to_numpy())


@cached
def _table(first: ViewedRun, runs: tuple[ViewedRun, ...]) -> pd.DataFrame:
    is_shared = np.all([_keys(first).isin(_keys(run)) for run in runs], axis=0)
    shared, groups = _keys(first)[is_shared], first.data.question[is_shared]
    return thinking.by_budget({run.info.think: _at_budget(run, shared, groups) for run in runs}, first.bins)


class Budgets:
    """A run and its other budgets of thought, all under its view, on the questions that they share.

    A budget that would leave no shared question is left out.
    """

    def __init__(self, run: ViewedRun, others: Iterable[ViewedRun]) -> None:
        self._run = run = run.uncut()
        runs, self._shared = [run], _keys(run)
        for other in others:
            with suppress(InputError):  # it has none of the view's languages or subjects
                alike = read_like(other, run)
                shared = self._shared[self._shared.isin(_keys(alike))]
                if len(shared) and alike.current_view.confidence == run.current_view.confidence:
                    runs, self._shared = [*runs, alike], shared
        if len(runs) < 2:
            raise InputError(
                "No other budget of thought shares a question with this run under this view. Measure it with "
                f"{setting('think', '0,64,256')}."
            )
        self.runs = {each.info.think: each for each in sorted(runs, key=lambda each: each.info.think)}

    @staticmethod
    def of(run: ViewedRun) -> "Budgets":
        """Return a run with the other budgets that its store has."""
        store = run.snapshot.store
        return Budgets(
            run, (ViewedRun.of(Snapshot(store, info.run)) for info in other_budgets(run.info, store.runs()))
        )

    @property
    def name(self) -> str:
        """A name for files and links, from the id of the run with the smallest budget."""
        return f"{self.runs[min(self.runs)].id}-thinking"

    @property
    def table(self) -> pd.DataFrame:
        """A row for each language and budget, after those of the mean over languages."""
        return _table(self._run, tuple(self.runs.values()))

    @property
    def verdict(self) -> thinking.ThinkingVerdict:
        """What the largest budget changes against the smallest."""
        return thinking.verdict(self.table)

    def chart(self) -> Chart:
        """Draw accuracy, confidence and ECE against the budget."""
        return Chart(budget_curves(self.table), self.table)

    @property
    def languages(self) -> list[str]:
        """The languages of the shared questions."""
        return self._shared.unique(0).tolist()

    def questions(self) -> pd.DataFrame:
        """Return the shared items with their questions, and whether each was right `before` and `after`.

        Those whose answer thinking has made right or wrong come first.
        """
        before, *_, after = (
            run.data.correct[_keys(run).isin(self._shared), -1] for run in self.runs.values()
        )
        listed = self._shared.droplevel(2).to_frame(index=False, name=["language", "item"])
        texts = self._run.texts.question[_keys(self._run).isin(self._shared)]
        listed = listed.assign(question=texts, before=before, after=after)
        return listed.fillna({"question": listed["item"]}).iloc[np.argsort(before == after, kind="stable")]

    def traces(self, language: str, item: str) -> dict[int, ItemTrace]:
        """Return one question through the layers, under each budget."""
        return {budget: items.trace(run, language, item) for budget, run in self.runs.items()}


def among(runs: Sequence[ViewedRun]) -> dict[str, Budgets]:
    """Return each set of budgets that these runs hold, under the title of its smallest."""
    by_id, named, found = {run.id: run for run in runs}, titles([run.info for run in runs]), {}
    for first, *others in grouped([run.info for run in runs]):
        with suppress(InputError):  # it is alone, or shares no question with the others
            found[named[first.run]] = Budgets(by_id[first.run], [by_id[info.run] for info in others])
    return found


def question_chart(traces: Mapping[int, ItemTrace], *, letters: bool = True) -> Chart:
    """Draw one question as a map of budget by layer."""
    table = thinking.question_map({budget: trace.data for budget, trace in traces.items()})
    return Chart(budget_map(table, letters=letters), table)
