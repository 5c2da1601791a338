"""One HTML file that opens offline."""

from collections.abc import Sequence

from markupsafe import Markup
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from depthcal.api import figures, method_figures, methods, story, studying, tables, thinking
from depthcal.api.exports.contents import ReportContents
from depthcal.api.exports.settings import Export
from depthcal.api.figures import Chart
from depthcal.api.viewed import ViewedRun
from depthcal.display import charts, columns, markup, paper
from depthcal.display.sentences import terms, verdict
from depthcal.display.sentences.thinking import basis, effect
from depthcal.display.story import question, step


class _Explainer:
    """Explains each term where the report first uses it."""

    def __init__(self) -> None:
        self._known: set[str] = set()

    def __call__(self, *texts: str) -> Markup:
        new = terms.found_in(" ".join(texts), self._known)
        self._known.update(new)
        return Markup(markup.TEMPLATES.get_template("terms.html").render(terms=new))


def _as_json(chart: Chart) -> Markup:
    """Return a chart for a script element, which report.js draws. Plotly escapes what could end one."""
    spec = chart.figure.to_dict()
    phone = charts.on_a_phone(chart.figure).to_dict()["layout"]
    for layout in (spec["layout"], phone):
        layout.pop("template", None)
    return Markup(to_json_plotly(spec | {"phone": phone, "config": charts.CONFIG}))


def report(runs: Sequence[ViewedRun], export: Export) -> bytes:
    """Return the page, with a section for each run."""
    study = studying.table(runs) if len(runs) > 1 else None
    page = markup.TEMPLATES.get_template("report.html").render(
        parts=ReportContents.of_each(runs, export),
        study=study,
        thinking=thinking.among(runs),
        effect=effect,
        basis=basis,
        story=story,
        question=question,
        title=step.TITLE,
        lead=step.LEAD,
        study_chart=studying.chart,
        across_runs=verdict.across_runs,
        plotly=Markup(get_plotlyjs()),
        citation=paper.CITATION,
        columns=columns,
        table=markup.table,
        as_json=_as_json,
        explain=_Explainer(),
        figures=figures,
        method_figures=method_figures,
        methods=methods,
        tables=tables,
    )
    return page.encode()
