"""What a report says about one run, whatever its format."""

from functools import cached_property

from depthcal.commands import as_flag
from depthcal.errors import worded
from depthcal.records.keys import JsonObject
from depthcal.records.runs import Kind
from depthcal.records.views import Fitting
from depthcal.run import Run
from depthcal.run.provenance import provenance
from depthcal.sentences import health, runs, verdict


class Contents:
    """A run's sentences. Its tables and figures come from `run` and `methods`."""

    def __init__(self, run: Run, fitting: Fitting) -> None:
        methods = run.methods(fitting)
        self.run, self.fitting = run, methods.fitting
        self.methods = methods if methods.comparable else None
        self.short_answer = run.info.kind is Kind.SHORT_ANSWER
        self.set_up = runs.set_up(run.info, run.read_as, run.counts)
        self.language_gap = runs.language_gap(run.scores.language_gap())
        self.health_facts = [health.fact(finding) for finding in run.scores.findings()]
        self.health_warnings = [worded(health.warning(finding), as_flag) for finding in run.scores.findings()]
        self.layers_verdict = verdict.layers(methods.verdict()) if self.methods else ""
        self.method_warnings = verdict.warnings(methods.verdict()) if self.methods else []
        self.flip = run.questions.featured_flip()

    def advice(self, opening: str = "Use") -> str:
        """Which method to use."""
        return verdict.advice(self.methods.verdict(), opening=opening) if self.methods else ""

    @cached_property
    def scale(self) -> str:
        """How much of the best-calibrated layer's lead is scale; nothing if no earlier layer beats chance."""
        layer = self.run.scores.best_calibrated_layer()
        return "" if layer is None else runs.scale(self.run.scores.scale(), layer)

    @cached_property
    def provenance(self) -> JsonObject:
        """What it takes to trust and to repeat the figures."""
        return provenance(self.run.viewed, self.fitting)
