"""What the sidebar says, and what every page tells about it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import streamlit as st

from depthcal.analysis.fit_context import NeedsJobError
from depthcal.api import opening
from depthcal.api.methods import Methods
from depthcal.api.provenance import changed_settings
from depthcal.api.run import Run
from depthcal.calibration.lenses import LENSES
from depthcal.dashboard import cache, job_buttons, show
from depthcal.dashboard.naming import WIDGETS
from depthcal.display.sentences import health, verdict
from depthcal.display.sentences.words import counted
from depthcal.records import commands
from depthcal.records.runs import Kind, RunInfo
from depthcal.records.settings import DEFAULT_BINS, Bins, Fitting, View
from depthcal.store import database


def show_health(run: Run) -> None:
    """One line that says why a run should not be trusted, if there is a reason, and opens to the details."""
    if findings := run.scores.findings():
        line = f"⚠ {counted(len(findings), 'caution')}: {'. '.join(map(health.headline, findings))}."
        show.folded(line, [health.warning(finding) for finding in findings], kind="warning")


@dataclass(frozen=True)
class Selection:
    """Verdicts read `run`, and so agree with the command line. It is read from the store on first use."""

    info: RunInfo
    view: View
    bins: Bins
    fitting: Fitting

    @cached_property
    def run(self) -> Run:
        """The run under the sidebar's view."""
        try:
            return cache.opened(self.info, self.view)
        except NeedsJobError as error:
            show.note(error.message)
            job_buttons.offer("Compute the lenses", self.info, View(), what="lenses")
            show.stop()

    @cached_property
    def pictures(self) -> Run:
        """The run for pictures of the layers: centred wherever that applies, until the user picks a lens."""
        return self.run if self.view.lens else self.run.for_pictures()

    @property
    def binning(self) -> dict[str, object]:
        """The settings that give these bins."""
        return {} if self.bins == DEFAULT_BINS else {"bins": self.bins.count, "binning": self.bins.binning}

    def methods(self) -> Methods:
        """The methods, fitted."""
        methods = self.run.methods(self.fitting)
        with st.spinner("Fitting every method on held-out questions"):
            methods.viewed.stored.small(
                ("headline kept", methods.key), lambda: opening.keep_headline(methods)
            )
        return methods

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
        """The page's answer, under the run's title and whatever settings differ from the usual ones."""
        changed = changed_settings(self.info, self.view, self.fitting)
        settings = (
            f"{WIDGETS.get(name, name).lower()}: {', '.join(value) if isinstance(value, tuple) else value}"
            for name, value in changed.items()
            if value is not None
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

    def show_caveats(self, found: opening.MethodSummary) -> None:
        """What to know of a verdict, and the way to the methods that are yet to run."""
        if warnings := verdict.warnings(found.verdict):
            show.folded(f"⚠ {counted(len(warnings), 'caution')}: {warnings[0]}", warnings, kind="warning")
        if waiting := found.waiting_for_job:
            show.small(f"This leaves out {', '.join(waiting)}, which have yet to be computed.")
            job_buttons.offer(f"Compute {len(waiting)} more", self.info, self.run.read_as, self.fitting)

    def show_code(
        self,
        run: Run,
        command: str,
        call: str,
        *,
        flags: Mapping[str, object] | None = None,
        fitted: bool = False,
        others: tuple[str, ...] = (),
    ) -> None:
        """The command and the Python lines that give the page's numbers.

        Args:
            run: As the page reads it.
            command: Of `depthcal`, with its own `flags` and any `others` of the runs that it names.
            call: The method of `Run`, with its arguments.
            fitted: Whether the command takes the sidebar's fitting.
        """
        view = changed_settings(self.info, run.read_as) | self.place
        settings = view | (self.fitted_as if fitted else {}) | dict(flags or {})
        opened = commands.python_call("depthcal.open_run", run.id, **view)
        code = [
            commands.command_line(command, run.id, *others, **settings),
            f"import depthcal\n\nrun = {opened}\nrun.{call}",
        ]
        show.folded("Get these numbers from the command line or from Python", code=code)

    @property
    def place(self) -> dict[str, object]:
        """The setting that names the store, unless it is the default one or another person's."""
        path = cache.store().path
        is_unnamed = cache.is_shared() or cache.read_only() or path == database.default_path().resolve()
        return {} if is_unnamed else {"store": str(path)}

    @property
    def fitted_as(self) -> dict[str, object]:
        """The settings that give this fitting."""
        return changed_settings(self.info, View(lens=self.info.lens), self.fitting)
