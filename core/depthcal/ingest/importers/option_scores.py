"""Interpretation of a prediction table's numbers: probabilities, logarithms, or scaled confidences."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from depthcal.files import cells
from depthcal.files.columns import squeezed
from depthcal.files.formats import cell_text
from depthcal.files.tables import Table
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions, ScoreKind
from depthcal.records.questions import LETTERS, MOST_OPTIONS
from depthcal.records.results import SMALLEST

_ODD_ROWS = 0.05  # a larger share of odd rows suggests another kind of number, not typos
_WELL_ABOVE_ONE, _ABOUT_100 = 1.25, (90, 110)
_ROUNDING = 1e-3  # how far a confidence may exceed 1


def parse_scores(texts: NDArray) -> NDArray:
    """Return each cell's score or NaN, in the shape of `texts`. Each distinct cell is parsed once."""
    codes, distinct = pd.factorize(texts.ravel())
    return np.array([cells.score(text) for text in distinct], dtype=float)[codes].reshape(texts.shape)


def _kind_by_name(header: str) -> ScoreKind:
    name = squeezed(header)
    if "logit" in name:
        return "logits"
    return "logprobs" if re.search("logp|loglik|^lp|^ll", name) else "probabilities"


def _unclear_numbers_error(table: Table, field: str, evidence: str, name: str = "scores") -> InputError:
    """Return the error that asks the user for the setting `name`: "scores" or "scale"."""
    way_out = f"what they are with {setting('scores')}: probabilities, logprobs or logits"
    if name == "scale":
        way_out = f"which of them means certainty with {setting('scale')}, such as 10, or 100 for percentages"
    return InputError(
        f"The numbers in {table.headers[field]} of {table.path.name} {evidence}. Say {way_out}."
    )


@dataclass(frozen=True, slots=True, kw_only=True)
class OptionScores:
    """The scores of each row's options, and the rows that cannot be used."""

    kind: ScoreKind
    logprobs: NDArray  # (rows, options); NaN past a row's last option
    counts: NDArray  # (rows,) the number of options
    names: list[str]  # of the options, where the file has classes in place of letters
    problems: dict[str, NDArray]  # a (rows,) mask for each problem


def _rows_from_objects(objects: list[dict[str, object]]) -> tuple[list[list[str]], list[str]]:
    """Return rows of scores, and any class names, from objects keyed by letter, number or class."""
    rows = [{key.strip(): cell_text(value) for key, value in reversed(scores.items())} for scores in objects]
    keys = sorted({key for row in rows for key in row})
    names: list[str] = []
    if letters := [key for key in keys if len(key) == 1 and key in LETTERS and {"A", "B"} & set(keys)]:
        last = max(
            index for index in map(LETTERS.index, letters) if index < 10 or LETTERS[index - 1] in letters
        )
        keys = list(LETTERS[: last + 1])  # a top token that is not an option letter is ignored
    elif all(key.isdecimal() for key in keys):
        keys = names = sorted(keys, key=int)
    else:
        names = keys
    return [[row.get(key, "") for key in keys] for row in rows], names


def _option_cells(table: Table) -> tuple[NDArray, NDArray | None, list[str]]:
    """Return the (rows, options) texts, the (rows,) option counts if cells are lists, and any names."""
    parts = table.parts("probabilities")
    if len(parts) > 1:
        return table.cells[parts].to_numpy(object), None, []
    column = table.cells[parts[0]]
    names: list[str] = []
    if table.mapped["probabilities"][0].shape == "flat object":
        structures = map(cells.structure, column)
        rows, names = _rows_from_objects([value if isinstance(value, dict) else {} for value in structures])
    else:
        rows = [cells.number_list(cell) for cell in column]
    counts = np.array([len(row) for row in rows])
    if not 2 <= counts.max() <= MOST_OPTIONS:
        raise InputError(
            f"{table.headers['probabilities']} of {table.path.name} does not hold a list of 2 to "
            f"{MOST_OPTIONS} scores. Name the columns with {setting('columns')}."
        )
    return np.array([row + [""] * (counts.max() - len(row)) for row in rows], dtype=object), counts, names


def _infer_kind(table: Table, values: NDArray) -> ScoreKind:
    """Return the kind of score that the column names suggest. Raise if the numbers clearly disagree."""
    kind, totals = _kind_by_name(table.headers["probabilities"]), np.nansum(values, axis=1)
    has_negative = (values < 0).any(axis=1)
    if kind != "probabilities":
        if not has_negative.any() and np.isclose(totals, 1, atol=0.01).all() and np.nanmax(values) < 1:
            raise _unclear_numbers_error(table, "probabilities", "are named as logarithms, but sum to 1")
        return kind
    if has_negative.mean() > _ODD_ROWS:
        raise _unclear_numbers_error(table, "probabilities", "are negative in many rows")
    are_votes = (np.nan_to_num(values) % 1 == 0).all(axis=1)
    has_gaps = np.isnan(values).any(axis=1)
    near_100 = (totals < _ABOUT_100[1]) & (
        (totals > _ABOUT_100[0]) | has_gaps & (np.nanmax(totals) > _ABOUT_100[0])
    )
    if ((totals > _WELL_ABOVE_ONE) & ~near_100 & ~are_votes).mean() > _ODD_ROWS:
        raise _unclear_numbers_error(table, "probabilities", "sum neither to 1 nor to 100")
    return kind


def _is_complete(texts: NDArray, values: NDArray, kind: ScoreKind) -> NDArray:
    """Return a (rows,) mask of the rows whose filled cells hold all the probability, up to rounding."""
    if kind != "probabilities":
        return np.isclose(np.nansum(np.exp(values.clip(max=1)), axis=1), 1, atol=2e-4) & (kind == "logprobs")
    totals, complete = np.nansum(values, axis=1), np.zeros(len(values), dtype=bool)
    for row in np.flatnonzero(texts[:, -1] == ""):
        filled = values[row][~np.isnan(values[row])]
        decimals = next((n for n in range(7) if np.allclose(filled, filled.round(n), rtol=0, atol=1e-12)), 6)
        whole, step = (100, 10.0**-decimals) if totals[row] > 50 else (1, 10.0 ** -max(decimals, 2))
        complete[row] = abs(totals[row] - whole) <= len(filled) * step / 2 + 1e-9
    return complete


def read_option_scores(table: Table, options: FileOptions) -> OptionScores:
    """Read each row's option scores as normalised log-probabilities."""
    texts, counts, names = _option_cells(table)
    values, width = parse_scores(texts), texts.shape[1]
    kind = options.scores or _infer_kind(table, values)
    if counts is None:
        # Empty last cells mean fewer options only if the row says so, or is complete without them.
        filled = width - (texts == "")[:, ::-1].cumprod(axis=1).sum(axis=1)
        stated = (
            parse_scores(table.cells["n_options"].to_numpy(object)) if "n_options" in table.cells else np.nan
        )
        is_complete = _is_complete(texts, values, kind) & (options.missing == "skip")
        counts = np.where((filled >= 2) & (is_complete | (stated == filled)), filled, width)
    exists = np.arange(width) < counts[:, None]
    is_gap = np.isin(texts, ["", "nan", "NaN", "NA", "None", "null"]) & exists

    problems = {"have a score that is not a number": (np.isnan(values) & exists & ~is_gap).any(axis=1)}
    problems["lack a probability"] = is_gap.any(axis=1) & (options.missing == "skip")
    problems["have fewer than two options"] = counts < 2
    with np.errstate(all="ignore"):
        if kind == "probabilities":
            problems["have a negative probability"] = (values < 0).any(axis=1)
        else:
            values = np.exp(values - np.where(np.isnan(values), -np.inf, values).max(axis=1, keepdims=True))
        total = np.nansum(values, axis=1, keepdims=True)
        problems["give no option any probability"] = ~(np.isfinite(total[:, 0]) & (total[:, 0] > 0))
        logprobs = np.log(np.maximum(np.nan_to_num(values / total), SMALLEST))
    return OptionScores(
        kind=kind, logprobs=np.where(exists, logprobs, np.nan), counts=counts, names=names, problems=problems
    )


def _infer_scale(table: Table, bare: NDArray) -> float:
    """Infer the number that means certainty from the confidences that have no percent sign."""
    above = bare[bare > 1 + _ROUNDING]
    if re.search("%|percent|pct", table.headers["confidence"].lower()):
        return 100
    is_a_typo = len(above) == 1 and len(bare) > 4 and (bare % 1 != 0).any()
    if not len(above) or is_a_typo:
        return 1
    if above.max() <= 10 or (bare > 100).mean() > _ODD_ROWS:
        raise _unclear_numbers_error(table, "confidence", f"go up to {above.max():g}", "scale")
    if len(above) > len(bare) / 2 or (bare % 1 == 0).all():
        return 100
    if len(above) > _ODD_ROWS * len(bare):
        raise _unclear_numbers_error(
            table, "confidence", "lie partly below 1 and partly far above it", "scale"
        )
    return 1


def read_confidences(table: Table, options: FileOptions) -> tuple[NDArray, str]:
    """Return the (rows,) confidences, which may be out of range or NaN, and a name for their format."""
    texts = table.cells["confidence"]
    values = parse_scores(texts.to_numpy(object))
    kind = options.scores or _kind_by_name(table.headers["confidence"])
    if not options.scores and kind == "probabilities" and (values < 0).mean() > _ODD_ROWS:
        raise _unclear_numbers_error(table, "confidence", "are negative in many rows")
    if not options.scores and kind == "logprobs" and (values > _ROUNDING).mean() > _ODD_ROWS:
        raise _unclear_numbers_error(table, "confidence", "are named as logarithms, but are positive")
    description = {"logprobs": "log-probabilities", "logits": "log-odds"}.get(kind, "probabilities")
    if kind != "probabilities":
        values = expit(values) if kind == "logits" else np.exp(values.clip(max=1))
    else:
        bare = ~texts.str.contains("[%٪％]").to_numpy(bool) & ~np.isnan(values)
        scale = options.scale or _infer_scale(table, values[bare])
        if scale == 100:  # parse as text, so that 70 is exactly 0.7 and stays in its bin
            values[bare] = parse_scores((texts[bare] + "%").to_numpy(object))
        else:
            values[bare] /= scale
        description = {1: description, 100: "percentages"}.get(scale, f"marks out of {scale:g}")  # type: ignore[call-overload]
    return np.where((values > 1) & (values <= 1 + _ROUNDING), 1, values), description
