"""Metrics per language and layer."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal import languages, metrics
from depthcal.errors import InputError
from depthcal.methods.selection import LEVEL, beats_chance, chance_level
from depthcal.metrics.bins import Binning
from depthcal.metrics.bootstrap import Estimate, mean_of
from depthcal.trajectories import Trajectories

MOST_BINS = 10_000
ALL = "all"  # the unweighted mean over languages


def by_layer(
    data: Trajectories, layers: Sequence[int] | None = None, *, n_bins: int = 10, binning: Binning = "width"
) -> pd.DataFrame:
    """One row per language and layer. `layers` are indices; all by default."""
    rows = []
    for code, part in data.by_language():
        for layer in range(data.layers) if layers is None else layers:
            confidence, correct = part.confidence[:, layer].copy(), part.correct[:, layer].copy()
            rows.append(
                {
                    "language": code,
                    "layer": data.layer_numbers[layer],
                    "n": len(part),
                    "accuracy": correct.mean(),
                    "ece": metrics.ece(confidence, correct, n_bins=n_bins, binning=binning),
                    "brier": metrics.brier(confidence, correct),
                    "auroc": metrics.auroc(confidence, correct),
                    "entropy": np.nan if part.entropy is None else part.entropy[:, layer].mean(dtype=float),
                    "confidence": confidence.mean(),
                    "gap": confidence.mean() - correct.mean(),
                    "floor": metrics.noise_floor(confidence, n_bins=n_bins, binning=binning),
                }
            )
    return pd.DataFrame(rows)


def by_group(table: pd.DataFrame) -> pd.DataFrame:
    """`by_layer` as unweighted means, named in `group`: English, the paper's groups, and all."""
    codes = list(table["language"].unique())
    members = ({"English": ["en"]} if "en" in codes else {}) | languages.groups(codes)
    means = (
        table[table["language"].isin(found)].groupby("layer").mean(numeric_only=True).assign(group=name)
        for name, found in (members | {"All languages": codes}).items()
    )
    return pd.concat(means).drop(columns="n").reset_index()


def at_layers(
    data: Trajectories, which: str, *, n_bins: int = 10, binning: Binning = "width"
) -> pd.DataFrame:
    """`by_layer` for a layer as a user names it: a number, "final" or "all"."""
    if which not in ("final", "all") and not which.isdecimal():
        raise InputError(f"{which!r} is not a layer. Give a number from 1, final or all.")
    if not 1 <= n_bins <= MOST_BINS:
        raise InputError(f"The number of bins must lie between 1 and {MOST_BINS:,}.")
    layers = None if which == "all" else [data.index_of(None if which == "final" else int(which))]
    return by_layer(data, layers, n_bins=n_bins, binning=binning)


def with_intervals(estimates: dict[str, Estimate], widen: float = 1.0) -> dict[str, float]:
    """Columns `name`, `name_low` and `name_high` for each estimate."""
    row: dict[str, float] = {}
    for name, estimate in estimates.items():
        low, high = estimate.interval(widen)
        row |= {name: estimate.value, f"{name}_low": low, f"{name}_high": high}
    return row


def estimates(
    data: Trajectories, confidence: NDArray, correct: NDArray, *, n_bins: int = 10, binning: Binning = "width"
) -> dict[str, dict[str, Estimate]]:
    """Per language, each metric with its resamples."""
    resampler = metrics.Resampler(data.question)
    return {
        code: resampler.scores(rows, confidence[rows], correct[rows], n_bins=n_bins, binning=binning)
        for code, rows in data.slices.items()
    }


def summary(
    data: Trajectories,
    layer: int = -1,
    *,
    n_bins: int = 10,
    binning: Binning = "width",
    paper_scripts: bool = False,
) -> pd.DataFrame:
    """The paper's Table 1 with 95% intervals: a row per language, then the groups' means."""
    confidence, correct = data.confidence[:, layer], data.correct[:, layer]
    found = estimates(data, confidence, correct, n_bins=n_bins, binning=binning)
    plain = {
        code: {
            "floor": metrics.noise_floor(confidence[rows], n_bins=n_bins, binning=binning),
            "smooth_ece": metrics.smooth_ece(confidence[rows], correct[rows]),
        }
        for code, rows in data.slices.items()
    }
    members = {code: [code] for code in data.languages}
    if len(members) > 1:
        members |= languages.groups(data.languages, paper_scripts=paper_scripts) | {ALL: data.languages}
    rows = []
    for label, codes in members.items():
        is_group = label not in found
        n = sum(data.slices[code].stop - data.slices[code].start for code in codes)
        row = with_intervals({name: mean_of([found[c][name] for c in codes]) for name in found[codes[0]]})
        if len(codes) == 1:  # a bootstrap claims certainty when all are right; Wilson does not
            row["accuracy_low"], row["accuracy_high"] = map(float, metrics.wilson(row["accuracy"], n))
        name = "All languages" if label == ALL else label if is_group else languages.name(label)
        means = {key: float(np.mean([plain[code][key] for code in codes])) for key in plain[codes[0]]}
        rows.append({"language": label, "name": name, "group": is_group, "n": n} | row | means)
    return pd.DataFrame(rows)


def reliability(
    data: Trajectories,
    series: dict[str, tuple[NDArray, NDArray]],
    *,
    n_bins: int = 10,
    binning: Binning = "width",
    pooled: bool = False,
) -> pd.DataFrame:
    """The bins of each named (confidence, correct) pair, per language or for all items together."""
    frames = []
    for code, rows in ({ALL: slice(None)} if pooled else data.slices).items():
        for name, (confidence, correct) in series.items():
            outcomes = confidence[rows], correct[rows]
            whole = {
                "ece": metrics.ece(*outcomes, n_bins=n_bins, binning=binning),
                "floor": metrics.noise_floor(outcomes[0], n_bins=n_bins, binning=binning),
                "overall_accuracy": outcomes[1].mean(),
            }
            bins = metrics.reliability(*outcomes, n_bins=n_bins, binning=binning)
            frames.append(pd.DataFrame({"language": code, "series": name} | bins | whole))
    return pd.concat(frames, ignore_index=True)


def layer_series(data: Trajectories, layers: Sequence[int]) -> dict[str, tuple[NDArray, NDArray]]:
    """Outcomes by layer name, for `reliability`."""
    return {layer_name(data, layer): (data.confidence[:, layer], data.correct[:, layer]) for layer in layers}


def layer_name(data: Trajectories, layer: int) -> str:
    return "Final layer" if layer in (-1, data.layers - 1) else f"Layer {data.layer_numbers[layer]}"


def best_middle_layer(data: Trajectories) -> int:
    """The layer before the last with the lowest answer loss, among those that beat chance if any do.

    A humble guess can have a lower loss than a layer that knows a little and is far too sure.
    """
    if data.layers == 1:
        return 0
    correct = data.correct[:, :-1]
    loss = metrics.item_losses(data.confidence[:, :-1], correct).mean(axis=0)
    able = able_layers(data)[:-1]
    return int(np.where(able | ~able.any(), loss, np.inf).argmin())


def able_layers(data: Trajectories) -> NDArray:
    """Which layers beat chance. A question's translations count as one trial."""
    questions, level = len(np.unique(data.question)), LEVEL / data.layers
    return beats_chance(data.correct.mean(axis=0), questions, chance_level(data), level)


def guessing_layers(data: Trajectories) -> int:
    """The number of the last layer up to which none beats chance; 0 if the first does."""
    able = able_layers(data)
    count = int(able.argmax()) if able.any() else data.layers
    return data.layer_numbers[count - 1] if count else 0


def side_by_side(runs: dict[str, Trajectories]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Several runs on the (language, question) pairs that all have. Both are empty if none.

    Returns each run's mean curves over relative depth, and its final-layer figures with their
    paired change from the first run's.
    """
    keys = {
        name: pd.Index(np.array(data.codes, dtype=object)[data.language] + "\0" + data.item)
        for name, data in runs.items()
    }
    shared = set.intersection(*map(set, keys.values()))
    if not shared:
        return pd.DataFrame(), pd.DataFrame()
    curves, finals = [], []
    first: dict[str, Estimate] = {}
    for name, whole in runs.items():
        data = whole.take(keys[name].isin(shared))
        curve = by_layer(data).drop(columns="language").groupby("layer", as_index=False).mean()
        curves.append(curve.assign(run=name, depth=curve["layer"] / data.layer_numbers[-1]))
        each = estimates(data, data.confidence[:, -1], data.correct[:, -1]).values()
        means = {
            metric: mean_of([found[metric] for found in each])
            for metric in ("accuracy", "ece", "brier", "auroc")
        }
        first = first or means
        changes = {f"{metric}_change": means[metric] - first[metric] for metric in ("accuracy", "brier")}
        finals.append(
            {"run": name, "n": len(data), "floor": curve["floor"].iloc[-1]} | with_intervals(means | changes)
        )
    return pd.concat(curves, ignore_index=True), pd.DataFrame(finals)
