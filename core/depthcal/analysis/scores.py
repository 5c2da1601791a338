"""Metrics per language and layer."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.calibration import metrics
from depthcal.calibration.metrics.bootstrap import Estimate, mean_of
from depthcal.records import languages
from depthcal.records.settings import DEFAULT_BINS, Bins
from depthcal.records.trajectories import Outcomes, Trajectories

ALL = "all"  # the unweighted mean over languages


def plain(confidence: NDArray, correct: NDArray, bins: Bins = DEFAULT_BINS) -> dict[str, float]:
    """Return the usual metrics of (items,) confidences and outcomes, without intervals."""
    confidence, correct = np.ascontiguousarray(confidence), np.ascontiguousarray(correct)
    return {
        "accuracy": correct.mean(),
        "ece": metrics.ece(confidence, correct, n_bins=bins.count, binning=bins.binning),
        "brier": metrics.brier(confidence, correct),
        "auroc": metrics.auroc(confidence, correct),
        "confidence": confidence.mean(),
        "gap": confidence.mean() - correct.mean(),
        "floor": metrics.noise_floor(confidence, n_bins=bins.count, binning=bins.binning),
    }


def means_of(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Return each figure's unweighted mean over the rows in which it is not NaN."""
    defined = {key: [row[key] for row in rows if not math.isnan(row[key])] for key in rows[0]}
    return {key: float(np.mean(values)) if values else math.nan for key, values in defined.items()}


def by_layer(
    data: Trajectories, layers: Sequence[int] | None = None, bins: Bins = DEFAULT_BINS
) -> pd.DataFrame:
    """Return the metrics, a row per language and layer. `layers` are indices, and default to all."""
    rows = []
    for code, part in data.by_language():
        for layer in range(data.layers) if layers is None else layers:
            entropy = np.nan if part.entropy is None else part.entropy[:, layer].mean(dtype=float)
            row = {"language": code, "layer": data.layer_numbers[layer], "n": len(part), "entropy": entropy}
            rows.append(row | plain(*part.outcomes(layer), bins))
    order = "language layer n accuracy ece brier auroc entropy confidence gap floor"
    return pd.DataFrame(rows, columns=order.split())


def mean_by_layer(table: pd.DataFrame) -> pd.DataFrame:
    """Average a `by_layer` table over its languages, unweighted."""
    return table.groupby("layer", as_index=False).mean(numeric_only=True).drop(columns="n")


def groups(codes: list[str]) -> dict[str, list[str]]:
    """Return the languages of each group that a chart draws: English, the paper's groups, and all."""
    english = {"English": ["en"]} if "en" in codes else {}
    return english | languages.groups(codes) | {"All languages": codes}


def by_group(table: pd.DataFrame) -> pd.DataFrame:
    """Average a `by_layer` table within each `group`."""
    members = groups(list(table["language"].unique()))
    pairs = [(name, code) for name, codes in members.items() for code in codes]
    rows = pd.DataFrame(pairs, columns=["group", "language"]).merge(table).drop(columns="n")
    means = rows.groupby(["group", "layer"], sort=False).mean(numeric_only=True)
    return means.reset_index()[["layer", *means.columns, "group"]]


def with_intervals(estimates: Mapping[str, Estimate], widen: float = 1.0) -> dict[str, float]:
    """Return the columns `name`, `name_low` and `name_high` for each estimate."""
    row: dict[str, float] = {}
    for name, estimate in estimates.items():
        low, high = estimate.interval(widen)
        row |= {name: estimate.value, f"{name}_low": low, f"{name}_high": high}
    return row


def estimates(
    data: Trajectories, layer: int = -1, bins: Bins = DEFAULT_BINS
) -> dict[str, dict[str, Estimate]]:
    """Return one layer's bootstrap estimates, by language and metric."""
    resampler = metrics.Resampler(data.question)
    confidence, correct = data.outcomes(layer)
    return {
        code: resampler.scores(rows, confidence[rows], correct[rows], n_bins=bins.count, binning=bins.binning)
        for code, rows in data.slices.items()
    }


def _summary_rows(
    data: Trajectories, *, paper_scripts: bool
) -> Iterator[tuple[dict[str, object], list[str]]]:
    """Yield how each row of a summary starts, with its languages: each language alone, then the groups."""
    members = {code: [code] for code in data.languages}
    if len(members) > 1:
        members |= languages.groups(data.languages, paper_scripts=paper_scripts) | {ALL: data.languages}
    for label, codes in members.items():
        is_group = label not in data.slices
        name = label if is_group and label != ALL else languages.label(label)
        if list(members) == [languages.UNDETERMINED]:
            name = "All questions"
        n = sum(data.slices[code].stop - data.slices[code].start for code in codes)
        yield {"language": label, "name": name, "group": is_group, "n": n}, codes


def plain_summary(data: Trajectories, layer: int, bins: Bins, *, paper_scripts: bool) -> pd.DataFrame:
    """Return `summary` without its intervals, which take most of its time."""
    confidence, correct = data.outcomes(layer)
    points = {
        code: plain(confidence[rows], correct[rows], bins)
        | {"smooth_ece": metrics.smooth_ece(confidence[rows], correct[rows])}
        for code, rows in data.slices.items()
    }
    rows = _summary_rows(data, paper_scripts=paper_scripts)
    return pd.DataFrame(start | means_of([points[code] for code in codes]) for start, codes in rows)


def summary(
    data: Trajectories, layer: int = -1, bins: Bins = DEFAULT_BINS, *, paper_scripts: bool = False
) -> pd.DataFrame:
    """Return the paper's Table 1 with 95% intervals: a row per language, then the groups' means."""
    confidence, correct = data.outcomes(layer)
    estimated = estimates(data, layer, bins)
    points = {
        code: {
            "floor": metrics.noise_floor(confidence[rows], n_bins=bins.count, binning=bins.binning),
            "smooth_ece": metrics.smooth_ece(confidence[rows], correct[rows]),
            "confidence": confidence[rows].mean(),
        }
        for code, rows in data.slices.items()
    }
    rows = []
    for start, codes in _summary_rows(data, paper_scripts=paper_scripts):
        row = with_intervals(
            {name: mean_of([estimated[c][name] for c in codes]) for name in estimated[codes[0]]}
        )
        if len(codes) == 1:  # a bootstrap claims certainty when all are right; Wilson does not
            questions = len(np.unique(data.question[data.slices[codes[0]]]))
            row["accuracy_low"], row["accuracy_high"] = map(float, metrics.wilson(row["accuracy"], questions))
        rows.append(start | row | means_of([points[code] for code in codes]))
    return pd.DataFrame(rows)


def reliability(
    series: Mapping[str, Outcomes], slices: Mapping[str, slice] | None = None, bins: Bins = DEFAULT_BINS
) -> pd.DataFrame:
    """Return the reliability bins of each series: per language if `slices` is given, or else pooled."""
    parts = []
    for code, rows in (slices or {ALL: slice(None)}).items():
        for name, outcomes in series.items():
            confidence, correct = (np.ascontiguousarray(array[rows]) for array in outcomes)
            binned = metrics.reliability(confidence, correct, n_bins=bins.count, binning=bins.binning)
            overall = {
                "language": code,
                "series": name,
                "ece": np.average(np.abs(binned["confidence"] - binned["accuracy"]), weights=binned["n"]),
                "floor": metrics.noise_floor(confidence, n_bins=bins.count, binning=bins.binning),
                "overall_accuracy": correct.mean(),
            }
            parts.append(binned | {key: np.repeat(value, len(binned["n"])) for key, value in overall.items()})
    order = "language series bin n confidence accuracy low high ece floor overall_accuracy"
    return pd.DataFrame({key: np.concatenate([part[key] for part in parts]) for key in order.split()})


def order_dependence(data: Trajectories, layer: int) -> pd.DataFrame:
    """Return per language how often the answer depends on the options' order, and the accuracy either way."""
    assert data.order_matters is not None
    items = pd.DataFrame(
        {
            "language": data.language_codes,
            "changes": data.order_matters[:, layer],
            "correct": data.correct[:, layer],
        }
    )
    return pd.DataFrame(
        {
            "language": code,
            "n": len(rows),
            "changes": rows["changes"].mean(),
            "accuracy_if_stable": rows.loc[~rows["changes"], "correct"].mean(),
            "accuracy_if_changing": rows.loc[rows["changes"], "correct"].mean(),
        }
        for code, rows in items.groupby("language", sort=False)
    )
