"""What a report says about one run, whatever its format."""

from collections.abc import Sequence
from functools import cached_property

from depthcal.analysis.claims import Result
from depthcal.api.provenance import provenance
from depthcal.api.run import Run
from depthcal.display.sentences import answers, claims, health, runs, verdict
from depthcal.display.sentences.titles import titles
from depthcal.records.commands import as_flag
from depthcal.records.errors import worded
from depthcal.records.hashing import JsonObject
from depthcal.records.runs import Kind
from depthcal.records.settings import Fitting


class ReportContents:
    """A run's sentences. Its tables and figures come from `run` and `methods`."""

    def __init__(self, run: Run, fitting: Fitting, title: str) -> None:
        methods = run.methods(fitting)
        self.run, self.fitting, self.title = run, methods.fitting, title
        self.pictures = run.for_pictures()
        self.methods = methods if methods.comparable else None
        self.short_answer = run.info.kind is Kind.SHORT_ANSWER
        self.set_up = runs.set_up(run.info, run.read_as, run.counts)
        self.language_gap = runs.language_gap(run.scores.language_gap())
        self.health_headlines = [health.headline(finding) for finding in run.scores.findings()]
        self.health_facts = [health.fact(finding) for finding in run.scores.findings()]
        self.health_warnings = [worded(health.warning(finding), as_flag) for finding in run.scores.findings()]
        self.layers_verdict = verdict.layers(methods.verdict()) if self.methods else ""
        self.method_warnings = verdict.warnings(methods.verdict()) if self.methods else []
        self.flip = self.pictures.questions.featured_flip()

    @staticmethod
    def of_each(runs: Sequence[Run], fitting: Fitting) -> list["ReportContents"]:
        """For several runs, under titles that tell them apart."""
        named = titles([run.info for run in runs])
        return [ReportContents(run, fitting, named[run.id]) for run in runs]

    def advice(self, opening: str = "Use") -> str:
        """Which method to use."""
        return verdict.advice(self.methods.verdict(), opening=opening) if self.methods else ""

    @property
    def reliability(self) -> str:
        """What the last layer's word is worth."""
        return answers.reliability(self.run.scores.reliability((self.run.layer_numbers[-1],), pooled=True))

    @property
    def where_it_knows(self) -> str:
        """Where the answer forms; nothing if the layers only re-score one answer."""
        scores = self.pictures.scores
        if self.run.same_answer:
            return ""
        return runs.where_it_knows(scores.mean_by_layer(), scores.able_layers(), self.pictures.lens)

    @cached_property
    def scale(self) -> str:
        """The best calibrated layer before the last, and how much of its lead is scale."""
        scores = self.run.scores
        layer = scores.best_calibrated_layer()
        best = runs.best_calibrated(scores.mean_by_layer(), layer, self.run.lens)
        return best if layer is None else f"{best} {runs.scale(scores.scale(), layer)}"

    @property
    def flips(self) -> str:
        """How typical the featured flip is."""
        counts, layer = self.pictures.flips(), self.pictures.scores.middle_layer()
        return f"{runs.flips_lost(counts, layer)} {runs.flips_in_perspective(counts, layer)}"

    @property
    def claims(self) -> list[JsonObject]:
        """The paper's claims that this run can test, each with its result and evidence."""
        tested = self.methods.claims() if self.methods else []
        return claims.table([each for each in tested if each.result is not Result.UNTESTABLE]).to_dict(
            "records"
        )

    @cached_property
    def provenance(self) -> JsonObject:
        """What it takes to trust and to repeat the figures."""
        return provenance(self.run.viewed, self.fitting)
