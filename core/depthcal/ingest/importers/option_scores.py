"""Interpretation of a prediction table's numbers: probabilities, logarithms, or scaled confidences."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from depthcal.files import cells, separators
from depthcal.files.columns import squeezed
from depthcal.files.formats import cell_text
from depthcal.files.tables import Table
from depthcal.ingest.importers import classes
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions, ScoreKind
from depthcal.records.questions import LETTERS, MOST_OPTIONS
from depthcal.records.results import SMALLEST

_ODD_ROWS = 0.05  # a larger share of odd rows suggests another kind of number, not typos
_WELL_ABOVE_ONE, _ABOUT_100 = 1.25, (90, 110)
_ROUNDING = 1e-3  # how far a confidence may exceed 1
_LEAST_TOP_PERCENTAGE = 50  # confidences that never exceed it may be marks out of 5, 20 or 50
_GAPS = ["", "nan", "NaN", "NA", "None", "null"]


def _parse_scores(texts: NDArray, table: Table, options: FileOptions) -> NDArray:
    """Return each cell's score or NaN, in the shape of `texts`. Each distinct cell is parsed once."""
    codes, distinct = pd.factorize(texts.ravel())
    plain = separators.without_thousands_marks(distinct.tolist(), options.decimal, table.name)
    return np.array([cells.score(text) for text in plain], dtype=float)[codes].reshape(texts.shape)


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
    return InputError(f"The numbers in {table.headers[field]} of {table.name} {evidence}. Say {way_out}.")


@dataclass(frozen=True, slots=True, kw_only=True)
class OptionScores:
    """The scores of each row's options, and the rows that cannot be used."""

    kind: ScoreKind
    logprobs: NDArray  # (rows, options); NaN past a row's last option
    counts: NDArray  # (rows,) the number of options
    names: list[str]  # of the options, if columns or keys name them otherwise than by letter
    problems: dict[str, NDArray]  # a (rows,) mask for each problem


def _keyed_scores(cell: str) -> list[tuple[str, str]]:
    """Return the (token or class, score) pairs of an object, or of a list of objects with those two."""
    value = cells.structure(cell)
    if isinstance(value, dict):
        return [(key, cell_text(score)) for key, score in value.items()]
    pairs = []
    for entry in value or ():
        keys = list(entry) if isinstance(entry, dict) else []
        scores = [key for key in keys if re.fullmatch(classes.SCORE_WORDS, squeezed(key))]
        names = [key for key in keys if squeezed(key) in ("token", "label", "class", "name", "text")]
        if isinstance(entry, dict) and scores and names:
            pairs.append((cell_text(entry[names[0]]), cell_text(entry[scores[0]])))
    return pairs


def bare_token(token: str) -> str:
    """Return a token without the space or word-start mark before it, and a letter without its punctuation."""
    text = unicodedata.normalize("NFKC", token).lstrip("▁Ġ").strip()
    return letter[1] if (letter := re.fullmatch(r"[:(\[*]*([A-Z])[)\].:*]*", text)) else text


def _options_of_tokens(tokens: Collection[str], golds: Collection[str]) -> tuple[list[str], dict[str, int]]:
    """Return the options' names, which are none for letters, and the option that each token spells."""
    bare = {token: bare_token(token) for token in tokens}
    spelt = sorted(set(bare.values()))
    letters = [text for text in spelt if len(text) == 1 and text in LETTERS]
    if {"A", "B"} & set(letters) and not any(len(gold) > 1 and gold in spelt for gold in golds):
        last = max(i for i in map(LETTERS.index, letters) if i < 10 or LETTERS[i - 1] in letters)
        options = {letter: index for index, letter in enumerate(LETTERS[: last + 1])}
        # A top token that is not an option letter is ignored.
        return [], {token: options[text] for token, text in bare.items() if text in options}
    if all(text.isdecimal() for text in spelt):
        spelt.sort(key=int)
    by_case = defaultdict(list)
    for text in spelt:
        by_case[text.casefold()].append(text)
    names = [next((text for text in cases if text in golds), cases[0]) for cases in by_case.values()]
    options = {key: index for index, key in enumerate(by_case)}
    return names, {token: options[text.casefold()] for token, text in bare.items()}


def _check_count(table: Table, count: int) -> None:
    if not 2 <= count <= MOST_OPTIONS:
        raise InputError(
            f"{table.headers['probabilities']} of {table.name} does not hold 2 to {MOST_OPTIONS} scores in a "
            f"row. Name other columns with {setting('columns')}."
        )


def _cells_of_objects(table: Table) -> tuple[NDArray, list[str]]:
    """Return the (rows, options, spellings) texts of scores keyed by token or class, and any names."""
    rows = [_keyed_scores(cell) for cell in table.cells["probabilities"]]
    names, option_of = _options_of_tokens(
        {key for row in rows for key, _ in row}, set(table.cells.get("answer", ()))
    )
    count = max(option_of.values(), default=0) + 1
    _check_count(table, count)
    found = defaultdict(list)
    for number, row in enumerate(rows):
        for key, score in row:
            if key in option_of and score not in _GAPS:
                found[number, option_of[key]].append(score)
    texts = np.full((len(rows), count, max(map(len, found.values()), default=1)), "", dtype=object)
    for (number, option), scores in found.items():
        texts[number, option, : len(scores)] = scores
    return texts, names


def _option_cells(table: Table) -> tuple[NDArray, NDArray | None, list[str]]:
    """Return the (rows, options, spellings) texts, the (rows,) counts if cells are lists, and any names."""
    parts, columns = table.parts("probabilities"), table.mapped["probabilities"]
    if len(parts) > 1:
        _check_count(table, len(parts))
        names = classes.names(columns) if len(columns) == len(parts) else []
        are_letters = [name.upper() for name in names] == list(LETTERS[: len(names)])
        return table.cells[parts].to_numpy(object)[..., None], None, [] if are_letters else names
    if columns[0].shape != "plain":
        texts, names = _cells_of_objects(table)
        return texts, np.full(len(texts), texts.shape[1]), names
    rows = [cells.number_list(cell) for cell in table.cells[parts[0]]]
    counts = np.array([len(row) for row in rows])
    _check_count(table, counts.max())
    padded = [row + [""] * (counts.max() - len(row)) for row in rows]
    return np.array(padded, dtype=object)[..., None], counts, []


def _summed(scores: NDArray, kind: ScoreKind) -> NDArray:
    """Add up the probabilities of each option's spellings: (rows, options, spellings) to (rows, options)."""
    if scores.shape[2] == 1:
        return scores[..., 0]
    if kind == "probabilities":
        total = np.nansum(scores, axis=2)
    else:
        total = np.logaddexp.reduce(np.where(np.isnan(scores), -np.inf, scores), axis=2)
    return np.where(np.isnan(scores[..., 0]), np.nan, total)


def _have_a_gold(table: Table) -> NDArray:
    """Return a (rows,) mask without the rows that are surely no items, such as a last one with totals."""
    has_gold = (table.cells.get("answer", pd.Series("", table.cells.index)) != "").to_numpy(bool)
    return has_gold if has_gold.any() else ~has_gold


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
    spelt, counts, names = _option_cells(table)
    each = _parse_scores(spelt, table, options)
    kind = options.scores or _infer_kind(table, each.reshape(len(each), -1)[_have_a_gold(table)])
    texts, values = spelt[..., 0], _summed(each, kind)
    width = texts.shape[1]
    if counts is None:
        # Empty last cells mean fewer options only if the row says so, or is complete without them.
        filled = width - (texts == "")[:, ::-1].cumprod(axis=1).sum(axis=1)
        stated = table.cells["n_options"].map(cells.number) if "n_options" in table.cells else np.nan
        is_complete = _is_complete(texts, values, kind) & (options.missing == "skip")
        counts = np.where((filled >= 2) & (is_complete | (filled == np.asarray(stated))), filled, width)
    exists = np.arange(width) < counts[:, None]
    is_gap = np.isin(texts, _GAPS) & exists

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


def _has_both_scales(values: NDArray) -> bool:
    """Return whether numbers between 0.5 and 1 are too many to be percentages like the others."""
    return ((values > 0.5) & (values < 1)).sum() > max(
        _ODD_ROWS * len(values), ((values > 1) & (values < 5)).sum()
    )


def _infer_scale(table: Table, bare: NDArray) -> float:
    """Infer the number that means certainty from the confidences that have no percent sign."""
    above = bare[bare > 1 + _ROUNDING]
    if re.search("%|percent|pct", table.headers["confidence"].lower()):
        return 100
    is_a_typo = len(above) == 1 and len(bare) > 4 and (bare % 1 != 0).any()
    if not len(above) or is_a_typo:
        return 1
    if above.max() <= _LEAST_TOP_PERCENTAGE or (bare > 100).mean() > _ODD_ROWS:
        raise _unclear_numbers_error(table, "confidence", f"go up to {above.max():g}", "scale")
    if (bare % 1 == 0).all() or (len(above) > len(bare) / 2 and not _has_both_scales(bare)):
        return 100
    if len(above) > _ODD_ROWS * len(bare):
        raise _unclear_numbers_error(
            table, "confidence", "lie partly below 1 and partly far above it", "scale"
        )
    return 1


def read_confidences(table: Table, options: FileOptions) -> tuple[NDArray, str]:
    """Return the (rows,) confidences, which may be out of range or NaN, and a name for their format."""
    texts = table.cells["confidence"]
    values = _parse_scores(texts.to_numpy(object), table, options)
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
            values[bare] = _parse_scores((texts[bare] + "%").to_numpy(object), table, options)
        else:
            values[bare] /= scale
        description = {1: description, 100: "percentages"}.get(scale, f"marks out of {scale:g}")  # type: ignore[call-overload]
    return np.where((values > 1) & (values <= 1 + _ROUNDING), 1, values), description
