"""One HTML file that opens offline."""

import json
from collections.abc import Iterator, Sequence
from html import escape

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from depthcal import charts
from depthcal.analysis import scores
from depthcal.reports import columns, sentences
from depthcal.reports.study import Study

_AXIS = {"gridcolor": "#8883", "zerolinecolor": "#8886"}
_TEMPLATE = {
    "layout": {"plot_bgcolor": "white", "xaxis": _AXIS, "yaxis": _AXIS, "font": {"family": "system-ui"}}
}
_STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; color: #1c2430; max-width: 66rem;
  margin: 2rem auto; padding: 0 1rem; }
h1 { margin-bottom: 0; } h2 { margin-top: 3rem; border-bottom: 1px solid #8884; } h3 { margin: 2rem 0 .4rem; }
.warning { background: #e69f001f; border-left: 3px solid #e69f00; padding: .4rem .8rem; }
pre { background: #8881; padding: 1rem; white-space: pre-wrap; overflow-wrap: anywhere; font-size: .8rem; }
"""


def _figure(figure: go.Figure) -> str:
    return figure.update_layout(template=_TEMPLATE).to_html(
        full_html=False, include_plotlyjs=False, config=charts.CONFIG
    )


def _paragraph(text: str, style: str = "") -> str:
    return f'<p class="{style}" dir="auto">{escape(text)}</p>'


def _sections(study: Study) -> Iterator[str]:
    data = study.data
    yield f"<h2>{escape(study.info.title)}</h2>"
    yield _paragraph(f"{sentences.set_up(study.info, data)} {sentences.language_gap(study.summary)}")
    yield from (_paragraph(str(finding), "warning") for finding in study.findings)
    yield "<h3>The final layer</h3>"
    yield columns.to_html(study.summary, columns.SUMMARY, marked="group")
    layers = list(dict.fromkeys([data.layers - 1, scores.best_middle_layer(data)]))
    yield "<h3>Reliability</h3>"
    yield _figure(charts.reliability_grid(scores.reliability(data, scores.layer_series(data, layers))))
    if data.layers > 1:
        yield "<h3>Through the layers</h3>"
        by = "group" if len(data.languages) > charts.MOST_LINES else "language"
        drawn = scores.by_group(study.by_layer) if by == "group" else study.by_layer
        yield _figure(charts.layer_curves(drawn, ["ece", "accuracy"], by=by))
    if study.flip:
        stored, path = study.flip
        yield "<h3>The most confident flip</h3>"
        yield _paragraph(stored["question"] or stored["item"])
        yield _figure(charts.option_paths(path))
    if study.info.short_answer:
        yield "<h3>Kinds of confidence</h3>"
        table = study.confidences[study.confidences["language"] == scores.ALL]
        shown = (
            columns.text("confidence", "Confidence"),
            columns.N,
            columns.ECE,
            columns.FLOOR,
            columns.BRIER,
            columns.AUROC,
        )
        yield columns.to_html(table, shown, bold=True)
    if study.comparable:
        comparison = study.comparison
        overall = comparison.table[comparison.table["language"] == scores.ALL]
        yield "<h3>Calibration methods, on held-out questions</h3>"
        yield _paragraph(f"{comparison.advice} {comparison.layers_verdict}")
        yield from (_paragraph(warning, "warning") for warning in [comparison.warning] if warning)
        yield columns.to_html(overall, columns.METHODS, marked="recommended", bold=True)
        yield _figure(charts.forest(overall))
    yield "<h3>How to repeat this</h3>"
    yield f"<pre>{escape(json.dumps(study.provenance, indent=2, ensure_ascii=False))}</pre>"


def report(studies: Sequence[Study]) -> bytes:
    body = "\n".join(section for study in studies for section in _sections(study))
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><title>Calibration '
        "report</title>"
        f"<style>{_STYLE}{columns.TABLE_STYLE}</style><script>{get_plotlyjs()}</script></head><body>"
        "<h1>Calibration report</h1><p>Made with depthcal. Figures are in percent, with 95% intervals "
        f"from a bootstrap over questions.</p>{body}</body></html>"
    ).encode()
