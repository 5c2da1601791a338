"""Vector figures at an ACL column's width, drawn with Matplotlib.

Questions are drawn into the figure, so any script renders under plain pdfLaTeX.
"""

import io
import logging
import math
import textwrap
import unicodedata
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import cycle

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.ticker import MaxNLocator

from depthcal.analysis.scores import ALL
from depthcal.display.charts import theme
from depthcal.display.columns import METRICS
from depthcal.records import languages
from depthcal.records.settings import Metric

WIDTH = 3.03  # inches
_BASE_FONT = "DejaVu Sans"
_DASHES = {"solid": "-", "dash": "--", "dot": ":", "dashdot": "-."}


@cache
def _family_with(character: str) -> str | None:
    """Return an installed font family that has this character, or None."""
    fonts = sorted(
        font_manager.fontManager.ttflist, key=lambda f: (f.name != _BASE_FONT, "Sans" not in f.name, f.name)
    )
    for font in fonts:
        regular = font.style == "normal" and font.weight in (400, "normal") and "Last Resort" not in font.name
        try:
            if regular and FT2Font(font.fname).get_char_index(ord(character)):
                return font.name
        except (OSError, RuntimeError):  # a bitmap font, or one that has been removed
            continue
    return None


@contextmanager
def _drawing(text: str = "") -> Iterator[None]:
    """Set Matplotlib up with installed fonts that cover the text, and with `$` as a plain sign."""
    # One character of each block of 128 stands for its script.
    samples = {ord(c) // 128: c for c in text if not c.isascii() and c.isprintable()}
    families = dict.fromkeys([_BASE_FONT, *filter(None, map(_family_with, samples.values()))])
    settings = {
        "font.family": list(families),
        "font.size": 7,
        "text.parse_math": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "lines.linewidth": 1,
        "legend.frameon": False,
    }
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    with mpl.rc_context(settings), warnings.catch_warnings(action="ignore"):
        yield


def _pdf(figure: Figure, **settings: object) -> bytes:
    figure.savefig(file := io.BytesIO(), format="pdf", metadata={"CreationDate": None}, **settings)
    return file.getvalue()


def _wrapped(text: str, width: int, lines: int) -> str:
    """Wrap and shorten a text, with fewer characters per line for wide East Asian scripts."""
    wide = any(unicodedata.east_asian_width(character) in "WF" for character in text)
    return textwrap.fill(text, width * 3 // 5 if wide else width, max_lines=lines, placeholder=" …")


def word(text: str) -> bytes:
    """Return a PDF of a few characters that pdfLaTeX cannot set."""
    with _drawing(text):
        figure = Figure()
        figure.text(0, 0, text, fontsize=10)
        return _pdf(figure, bbox_inches="tight", pad_inches=0.005, transparent=True)


def flip(question: str, path: pd.DataFrame) -> bytes:
    """Return a PDF of one question's option probabilities through the layers."""
    with _drawing(question + "".join(path["text"])):
        figure = Figure((WIDTH, 2.9), layout="constrained")
        axes = figure.subplots()
        for index, (letter, rows) in enumerate(path.groupby("option")):
            gold = rows["is_gold"].iloc[0]
            label = _wrapped(f"{letter}. {rows['text'].iloc[0]}", 44, 1)
            axes.plot(
                rows["layer"],
                rows["probability"],
                color=theme.option_colour(index),
                lw=2 if gold else 1,
                label=f"{label} (right)" if gold else label,
            )
        axes.locator_params("x", integer=True)
        axes.set(xlabel="Layer", ylabel="Probability", ylim=(0, 1.02))
        figure.suptitle(_wrapped(question, 52, 4), fontsize=7)
        figure.legend(loc="outside lower left")
        return _pdf(figure)


def _by_language(
    table: pd.DataFrame, x: str, x_title: str, titles: Mapping[str, str], marker: str = ""
) -> bytes:
    """Return a PDF with a panel for each column in `titles`, and a line per language."""
    with _drawing():
        count = table["language"].nunique()
        figure = Figure(
            (WIDTH, 0.45 + 1.25 * len(titles) + 0.14 * math.ceil(count / 3)), layout="constrained"
        )
        panels = figure.subplots(len(titles), sharex=True, squeeze=False)[:, 0]
        for axes, (column, title) in zip(panels, titles.items(), strict=True):
            for code, rows in table.groupby("language", sort=False):
                colour, dash = theme.language_style(str(code))
                label = languages.name(str(code)) if axes is panels[0] else None
                axes.plot(rows[x], 100 * rows[column], marker + _DASHES[dash], color=colour, label=label)
            axes.set_ylabel(f"{title} (%)")
        panels[-1].locator_params("x", integer=True)
        panels[-1].set_xlabel(x_title)
        if count > 1:
            figure.legend(loc="outside lower center", ncols=3)
        return _pdf(figure)


def curves(table: pd.DataFrame, metrics: list[Metric]) -> bytes:
    """Return a PDF of metrics against the layer, a line per language."""
    return _by_language(table, "layer", "Layer", {metric: METRICS[metric].title for metric in metrics})


def by_budget(table: pd.DataFrame) -> bytes:
    """Return a PDF of accuracy, confidence and ECE against the budget of thought, a line per language."""
    titles = {"accuracy": "Accuracy", "confidence": "Confidence", "ece": "ECE"}
    return _by_language(table[table["language"] != ALL], "think", "Tokens of thought", titles, marker=".")


def runs_by_depth(means: Mapping[str, pd.DataFrame], metrics: list[Metric]) -> bytes:
    """Return a PDF of metrics against relative depth, with a line for each run's means by layer."""
    with _drawing("".join(means)):
        figure = Figure((WIDTH, 0.45 + 1.25 * len(metrics) + 0.16 * len(means)), layout="constrained")
        panels = figure.subplots(len(metrics), sharex=True, squeeze=False)[:, 0]
        for axes, metric in zip(panels, metrics, strict=True):
            for rows, colour in zip(means.values(), cycle(theme.PALETTE), strict=False):
                axes.plot(100 * rows.index / rows.index[-1], 100 * rows[metric], color=colour)
            axes.set_ylabel(f"{METRICS[metric].title} (%)")
        panels[-1].set_xlabel("Depth (%)")
        figure.legend(panels[0].lines, [_wrapped(title, 48, 1) for title in means], loc="outside lower left")
        return _pdf(figure)


def _layer_labels(rows: pd.DataFrame, metric: str) -> list[str]:
    """Return each point's layer as a label, or "" where a later layer's label is too near."""
    points = rows[["entropy", metric]].to_numpy()
    points = points / (np.nanmax(points, axis=0) - np.nanmin(points, axis=0) + 1e-9)
    labelled: list[int] = []
    for index in reversed(range(len(rows))):
        if all(np.hypot(*(points[index] - points[other])) > 0.13 for other in labelled):
            labelled.append(index)
    return [str(layer) if index in labelled else "" for index, layer in enumerate(rows["layer"])]


def against_entropy(means: pd.DataFrame, metrics: list[Metric], informed: list[int]) -> bytes:
    """Return a PDF of metrics against entropy. The `informed` layers are shaded by depth, the others grey.

    Entropy does not fall steadily, so lines between the points would tangle.
    """
    layers, knows = means["layer"].to_numpy(), means["layer"].isin(informed).to_numpy()
    with _drawing():
        figure = Figure((WIDTH, 0.55 + 1.25 * len(metrics)), layout="constrained")
        panels = figure.subplots(len(metrics), sharex=True, squeeze=False)[:, 0]
        for axes, metric in zip(panels, metrics, strict=True):
            x, y = means["entropy"].to_numpy(), 100 * means[metric].to_numpy()
            axes.scatter(x[~knows], y[~knows], color="lightgrey", s=8)
            points = axes.scatter(x[knows], y[knows], c=layers[knows], s=14, cmap="viridis_r")
            points.set_clim(layers[0], layers[-1])
            axes.plot(x[-1], y[-1], "o", color="black", mfc="none", ms=7)
            for label, *place in zip(_layer_labels(means, metric), x, y, strict=True):
                axes.annotate(label, tuple(place), (3, 3), textcoords="offset points", fontsize=6)
            axes.margins(0.12)
            axes.set_ylabel(f"{METRICS[metric].title} (%)")
        panels[-1].set_xlabel("Entropy (bits)")
        figure.colorbar(
            points, ax=panels, label="Layer", aspect=15 * len(metrics), ticks=MaxNLocator(integer=True)
        )
        return _pdf(figure)
