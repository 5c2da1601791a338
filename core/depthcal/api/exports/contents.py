"""What a report says about one run, whatever its format."""

from collections.abc import Sequence

from depthcal.analysis.claims import Result
from depthcal.api import items, methods, tables
from depthcal.api.exports.settings import Export
from depthcal.api.provenance import provenance
from depthcal.api.viewed import ViewedRun
from depthcal.display.sentences import claims, health, layers, reliability, runs, verdict
from depthcal.display.sentences.titles import titles
from depthcal.records.commands import as_flag
from depthcal.records.errors import worded
from depthcal.records.hashing import JsonObject
from depthcal.records.runs import Kind


class ReportContents:
    """The sentences of a report about one run."""

    def __init__(self, run: ViewedRun, title: str, export: Export) -> None:
        findings = tables.findings(run)
        self.run, self.title, self.pictures = run, title, run.for_pictures()
        self.summary = methods.method_summary(run) if methods.can_compare(run) else None
        self.verdict = self.summary.verdict if self.summary else None
        self.short_answer = run.info.kind is Kind.SHORT_ANSWER
        self.set_up = runs.set_up(run.info, run.current_view, run.counts)
        self.language_gap = runs.language_gap(tables.language_gap(run))
        self.health_headlines = [health.headline(finding) for finding in findings]
        self.health_facts = [health.fact(finding) for finding in findings]
        self.health_warnings = [worded(health.warning(finding), as_flag) for finding in findings]
        self.layers_verdict = verdict.layers(self.verdict) if self.verdict else ""
        self.method_warnings = verdict.warnings(self.verdict) if self.verdict else []
        self.flip = items.featured_flip(self.pictures)
        self.provenance = provenance(run, **export.flags)

    @staticmethod
    def of_each(runs: Sequence[ViewedRun], export: Export) -> list["ReportContents"]:
        """Return the contents for several runs, under titles that tell them apart."""
        named = titles([run.info for run in runs])
        return [ReportContents(run, named[run.id], export) for run in runs]

    def advice(self, opening: str = "Use") -> str:
        """Say which method to use."""
        return verdict.advice(self.verdict, opening=opening) if self.verdict else ""

    @property
    def reliability(self) -> str:
        """How often the last layer is right when it is sure, and its ECE."""
        last = self.run.layer_numbers[-1:]
        pooled, each = (tables.reliability(self.run, last, pooled=pooled) for pooled in (True, False))
        return f"{reliability.when_it_is_sure(pooled)}. {reliability.ece(pooled, each)}"

    @property
    def where_the_answer_forms(self) -> str:
        """Where the answer forms. It is empty if the layers only re-score one answer."""
        run = self.pictures
        if run.data.same_answer:
            return ""
        means, able, formed = tables.mean_by_layer(run), tables.able_layers(run), tables.answer_layer(run)
        said = layers.where_the_answer_forms(means, able, formed)
        return f"The layers are read through the {run.lens} lens. {said}"

    @property
    def scale(self) -> str:
        """The best calibrated layer before the last, and how much of its lead is scale."""
        layer = tables.best_calibrated_layer(self.run)
        best = layers.best_calibrated(tables.mean_by_layer(self.run), layer, self.run.lens)
        return best if layer is None else f"{best} {layers.scale(tables.scale(self.run), layer)}"

    @property
    def flips(self) -> str:
        """How typical the featured flip is."""
        counts, layer = tables.flip_counts(self.pictures), tables.middle_layer(self.pictures)
        return f"{layers.flips_lost(counts, layer)} {layers.flips_in_perspective(counts, layer)}"

    @property
    def claims(self) -> list[JsonObject]:
        """The paper's claims that this run can test, each with its result and evidence."""
        tested = methods.tested_claims(self.run) if self.verdict else []
        return claims.table([each for each in tested if each.result is not Result.UNTESTABLE]).to_dict(
            "records"
        )
