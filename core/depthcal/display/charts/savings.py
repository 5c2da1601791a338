"""What each method saves of the final layer's answer loss."""

import pandas as pd
import plotly.graph_objects as go

from depthcal.display.charts import theme
from depthcal.display.method_titles import title


def savings(rows: pd.DataFrame) -> go.Figure:
    """Plot a bar per method, from one language's rows. Its name stands above it, where a phone has room."""
    places = list(range(len(rows)))
    roles = [f" · {role.lower()}" for role in rows["role"]] if "role" in rows else [""] * len(rows)
    names = [theme.plain(title(method)) for method in rows["method"]]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": rows["saving"].tolist(),
        "y": places,
        "width": 0.3,
        "marker": {"color": [theme.GREEN if star else theme.SKY for star in rows["recommended"]]},
        "error_x": {
            "array": (rows["saving_high"] - rows["saving"]).tolist(),
            "arrayminus": (rows["saving"] - rows["saving_low"]).tolist(),
            "color": theme.GREY,
            "width": 3,
        },
        "customdata": names,
        "hovertemplate": "%{customdata} saves %{x:.1%}<extra></extra>",
    }
    y_axis = {
        "range": [len(rows) - 0.6, -0.75],
        "tickvals": [place - 0.17 for place in places],
        "ticktext": [f"<b>{name}</b>{role}" for name, role in zip(names, roles, strict=True)],
        "ticklabelposition": "inside top",
        "ticklabeloverflow": "allow",
        "showgrid": False,
        "zeroline": False,
    }
    low, high = min(rows["saving_low"].min(), 0), max(rows["saving_high"].max(), 0.05)
    x_axis = theme.percent(
        "Answer loss saved (more is better)",
        range=[low - 0.002, 1.05 * high],
        showgrid=False,
        zeroline=True,
        zerolinecolor=theme.translucent(theme.GREY, 0.25),  # faint, because it runs through the names
    )
    height = 70 + (52 if len(rows) < 6 else 40) * len(rows)
    margin = theme.margins(10) | {"l": 16}
    return theme.figure([bars], height, xaxis=x_axis, yaxis=y_axis, showlegend=False, margin=margin)
