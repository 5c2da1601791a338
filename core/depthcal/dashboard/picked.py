"""What the sidebar says, and what every page tells about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import streamlit as st

from depthcal.analysis.fit_context import NeedsJobError
from depthcal.api import methods, tables
from depthcal.api.viewed import ViewedRun
from depthcal.calibration.lenses import LENSES
from depthcal.dashboard import cache, job_buttons, show, url
from depthcal.dashboard.naming import WIDGETS
from depthcal.display.method_titles import quoted
from depthcal.display.sentences import health, verdict
from depthcal.display.sentences.words import counted
from depthcal.records import languages
from depthcal.records.runs import Kind, RunInfo


def show_health(run: ViewedRun) -> None:
    """Say in one line why a run should not be trusted, if there is a reason. It opens to the details."""
    if findings := tables.findings(run):
        line = f"⚠ {counted(len(findings), 'caution')}: {'. '.join(map(health.headline, findings))}."
        show.folded(line, [health.warning(finding) for finding in findings], kind="warning")


def pick_language(codes: Sequence[str], others: Mapping[str, str], default: str | None = None) -> str:
    """Draw a menu of `others` and then these languages. A lone language needs none, and is returned."""
    if len(codes) == 1:
        return codes[0]
    offered = {**others, **{code: languages.label(code) for code in codes}}
    return url.choice("Language", "language", offered, default, menu=True, width=320)


@dataclass(frozen=True)
class Selection:
    """The run that the sidebar picked. Verdicts read `run`, and so agree with the command line."""

    unread: ViewedRun  # the same run, for what the store has kept and so needs no measurements

    @property
    def info(self) -> RunInfo:
        """The run's description."""
        return self.unread.info

    @cached_property
    def run(self) -> ViewedRun:
        """The run under the sidebar's settings. The page ends here if a job must compute its lens first."""
        try:
            return self.unread.loaded()
        except NeedsJobError as error:
            show.note(error.message)
            job_buttons.offer("Compute the lenses", cache.opened(self.info), what="lenses")
            show.stop()

    @cached_property
    def pictures(self) -> ViewedRun:
        """The run for pictures of the layers: centred wherever that applies, until the user picks a lens."""
        return self.run if self.run.settings.lens else self.run.for_pictures()

    def fit(self) -> methods.MethodSummary:
        """Fit the methods, under a spinner."""
        run = self.run
        with st.spinner("Fitting every method on held-out questions"):
            return methods.method_summary(run)

    def need_layers(self) -> None:
        """End the page if the run has one layer."""
        if self.run.layers > 1:
            return
        if self.info.layers > 1:
            way_out = "Pick another confidence."
        elif self.info.served:
            way_out = "A server shows its final layer alone, so measure the model's own weights."
        else:
            way_out = "Import a table with a `layer` column, or measure the model."
        show.stop(f"This page needs several layers, and this data has one. {way_out}")

    def answer(self, sentence: str) -> None:
        """Show the page's answer, under the run's title, its rule, and the settings that were changed."""
        named = self.unread.changed_settings | ({"match": self.unread.match} if self.unread.match else {})
        settings = (
            f"{WIDGETS.get(name, name).lower()}: {', '.join(value) if isinstance(value, tuple) else value}"
            for name, value in named.items()
        )
        show.answer(sentence, " · ".join([cache.labels()[self.info.run], *settings]))

    def show_health(self) -> None:
        """Say why the run should not be trusted, if there is a reason."""
        show_health(self.run)

    def show_lens(self) -> None:
        """Say through which lens the pictures show the layers."""
        if self.run.layers > 1 and self.info.kind is Kind.CHOICE:
            lens = LENSES[self.pictures.lens]
            show.small(
                f"Layers are shown through the {lens.id} lens. {lens.summary} The last layer is the model's "
                "real output."
            )

    def show_caveats(self, found: methods.MethodSummary) -> None:
        """Show a verdict's warnings, and offer to compute the methods that are yet to run."""
        if warnings := verdict.warnings(found.verdict):
            show.folded(f"⚠ {counted(len(warnings), 'caution')}: {warnings[0]}", warnings, kind="warning")
        if waiting := found.waiting_for_job:
            show.small(f"This leaves out {quoted(*waiting)}, which have yet to be computed.")
            job_buttons.offer(f"Compute {len(waiting)} more", self.run)
