"""One HTML file that opens offline."""

from collections.abc import Sequence

from markupsafe import Markup
from plotly.offline import get_plotlyjs

from depthcal import charts
from depthcal.records.views import Fitting
from depthcal.reports import columns, markup
from depthcal.reports.contents import Contents
from depthcal.run import Run
from depthcal.run.figures import Chart, MethodFigures

_AXIS = {"gridcolor": "#8883", "zerolinecolor": "#8886"}
_LOOK = {"layout": {"plot_bgcolor": "white", "xaxis": _AXIS, "yaxis": _AXIS, "font": {"family": "system-ui"}}}


def _drawn(chart: Chart) -> Markup:
    figure = chart.figure.update_layout(template=_LOOK)
    return Markup(figure.to_html(full_html=False, include_plotlyjs=False, config=charts.CONFIG))


def report(runs: Sequence[Run], fitting: Fitting) -> bytes:
    """A section for each run."""
    page = markup.TEMPLATES.get_template("report.html").render(
        parts=[Contents(run, fitting) for run in runs],
        plotly=Markup(get_plotlyjs()),
        columns=columns,
        table=markup.table,
        drawn=_drawn,
        method_figures=MethodFigures,
    )
    return page.encode()
