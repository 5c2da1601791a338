"""One HTML file that opens offline."""

from collections.abc import Sequence

from markupsafe import Markup
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from depthcal.api.exports.contents import ReportContents
from depthcal.api.figures import Chart, MethodFigures
from depthcal.api.run import Run
from depthcal.display import charts, columns, markup, paper
from depthcal.display.sentences import terms
from depthcal.records.settings import Fitting


class _Explainer:
    """Explains each term where the report first uses it."""

    def __init__(self) -> None:
        self._known: set[str] = set()

    def __call__(self, *texts: str) -> Markup:
        new = terms.found_in(" ".join(texts), self._known)
        self._known.update(new)
        return Markup(markup.TEMPLATES.get_template("terms.html").render(terms=new))


def _as_json(chart: Chart) -> Markup:
    """For a script element, which report.js draws. Plotly's JSON escapes whatever could end one."""
    spec = chart.figure.to_dict()
    phone = charts.on_a_phone(chart.figure).to_dict()["layout"]
    for layout in (spec["layout"], phone):
        layout.pop("template", None)
    return Markup(to_json_plotly(spec | {"phone": phone, "config": charts.CONFIG}))


def report(runs: Sequence[Run], fitting: Fitting) -> bytes:
    """A section for each run."""
    page = markup.TEMPLATES.get_template("report.html").render(
        parts=ReportContents.of_each(runs, fitting),
        plotly=Markup(get_plotlyjs()),
        citation=paper.CITATION,
        columns=columns,
        table=markup.table,
        as_json=_as_json,
        explain=_Explainer(),
        method_figures=MethodFigures,
    )
    return page.encode()
