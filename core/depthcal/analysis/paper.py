"""The paper's published figures, and its claims tested on a run."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from depthcal import languages, metrics, shipped
from depthcal.analysis import scores
from depthcal.analysis.comparison import Comparison
from depthcal.methods import METHODS
from depthcal.methods.selection import LEVEL
from depthcal.metrics.bootstrap import REFIT_WIDENING, Estimate, mean_of
from depthcal.trajectories import Trajectories

CITATION = (
    "“Beyond the Final Layer: Intermediate Representations Improve Multilingual Calibration” "
    "(anonymous submission)"
)
HOLDS, FAILS, UNKNOWN = "holds", "does not hold", "too little data"
SMALLEST_GAP = 0.01  # an ECE difference below this is taken for none
PEAK = (0.65, 0.85)  # "about 70 to 80% of the depth"
_MODELS = {
    "Llama 3": "meta-llama/Llama-3.1-8B-Instruct",
    "Mistral": "mistralai/Mistral-7B-Instruct-v0.3",
    "Qwen": "Qwen/Qwen2.5-7B-Instruct",
    "Babel": "Tower-Babel/Babel-9B-Chat",
}
_ENSEMBLES = ("best-last-prob", "best-last-hidden", "good-layers-prob", "good-layers-hidden")


def published() -> pd.DataFrame:
    """The paper's Tables 1 to 11, a row per figure. `value` is a fraction."""
    table = pd.read_csv(shipped.PUBLISHED, keep_default_na=False)
    return table.assign(value=table["percent"] / 100)


def arranged(rows: pd.DataFrame) -> pd.DataFrame:
    """One published table's figures of one metric, with a `row` and a `series` for each."""
    names = rows["language"].map(
        lambda code: (
            "Average"
            if code == "all"
            else code
            if " " in code or "resource" in code
            else languages.name(code)
        )
    )
    if names.nunique() == 1:
        return rows.assign(row=rows["method"], series=rows["model"])
    varying = [key for key in ("model", "benchmark", "method") if rows[key].nunique() > 1] or ["model"]
    return rows.assign(row=names, series=rows[varying].agg(" · ".join, axis=1).str.removeprefix("mlingconf-"))


def commands(rows: pd.DataFrame) -> list[str]:
    """The commands that repeat a published table."""
    lines = []
    for (model, benchmark), own in rows.groupby(["model", "benchmark"], sort=False):
        measure = f"depthcal run --model {_MODELS[str(model)]} --benchmark {benchmark}"
        if benchmark == "mmmlu":
            by_method = own["method"].nunique() > 1
            lines += [
                f"{measure} --limit 1000 --preset paper",
                "depthcal compare --preset paper" if by_method else "depthcal metrics --readout vocabulary",
            ]
        else:
            lines += [
                measure,
                *(
                    f"depthcal metrics --confidence {kind}"
                    for kind in own["method"].unique()
                    if kind != "answer"
                ),
            ]
    return lines


@dataclass(frozen=True, slots=True)
class Claim:
    claim: str
    verdict: str
    evidence: str


def _normal(estimate: Estimate, level: float = LEVEL) -> tuple[float, float]:
    margin = float(ndtri(1 - level / 2) * estimate.draws.std())
    return estimate.value - margin, estimate.value + margin


def _judge(interval: tuple[float, float], smallest: float) -> str:
    """An effect holds if it is surely positive, and fails if it is surely below the smallest."""
    return HOLDS if interval[0] > 0 else FAILS if interval[1] < smallest else UNKNOWN


def _points(value: float, interval: tuple[float, float]) -> str:
    low, high = (100 * bound for bound in interval)
    return f"{100 * value:+z.1f} points (95% interval {low:+z.1f} to {high:+z.1f})"


def _gap(
    data: Trajectories, final: dict[str, dict[str, Estimate]], worse: str, better: str
) -> tuple[str, str]:
    groups = languages.groups(data.languages)
    if worse not in groups or better not in groups:
        return (UNKNOWN, f"It needs languages from both groups: {worse} and {better}.")
    first, second = (mean_of([final[code]["ece"] for code in groups[name]]) for name in (worse, better))
    interval = _normal(first - second)
    evidence = (
        f"ECE is {first.value:.1%} against {second.value:.1%}: "
        f"{_points(first.value - second.value, interval)}."
    )
    return _judge(interval, SMALLEST_GAP), evidence


def _informative_eces(data: Trajectories) -> dict[int, Estimate]:
    """Mean ECE of the layers that beat chance. One that guesses can have any ECE."""
    resampler = metrics.Resampler(data.question, n_resamples=400)
    return {
        int(layer): mean_of(
            [
                resampler.scores(at, data.confidence[at, layer], data.correct[at, layer])["ece"]
                for at in data.slices.values()
            ]
        )
        for layer in np.flatnonzero(scores.able_layers(data))
    }


def _english(data: Trajectories) -> tuple[str, str]:
    eces = _informative_eces(data.only(["en"])) if "en" in data.slices else {}
    last = eces.pop(data.layers - 1, None)
    if last is None or not eces:
        return UNKNOWN, "It needs English questions on which several layers beat chance."
    lows, highs = zip(*(_normal(ece - last, LEVEL / len(eces)) for ece in eces.values()), strict=True)
    rival = min(eces, key=lambda layer: eces[layer].value)
    verdict = FAILS if min(highs) < 0 else HOLDS if min(lows) > -SMALLEST_GAP else UNKNOWN
    return verdict, (
        f"English ECE is {last.value:.1%} at the last layer, and {eces[rival].value:.1%} at layer "
        f"{data.layer_numbers[rival]}, the best earlier one that beats chance."
    )


def _peak(data: Trajectories) -> tuple[str, str]:
    others = [code for code in data.languages if code not in ("en", languages.UNDETERMINED)]
    eces = _informative_eces(data.only(others)) if others and data.layers > 1 else {}
    if not eces:
        return UNKNOWN, "It needs layers that beat chance in languages other than English."
    depths = np.array([data.layer_numbers[layer] for layer in eces]) / data.layer_numbers[-1]
    winners = depths[np.argmin([ece.draws for ece in eces.values()], axis=0)]
    share = float(((winners >= PEAK[0]) & (winners <= PEAK[1])).mean())
    best = depths[np.argmin([ece.value for ece in eces.values()])]
    return HOLDS if share >= 0.95 else FAILS if share <= 0.05 else UNKNOWN, (
        f"Among layers that beat chance, ECE is lowest at {best:.0%} of the depth. It lies between "
        f"{PEAK[0]:.0%} and {PEAK[1]:.0%} in {share:.0%} of resamples."
    )


def _ensembles(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """The claims about ensembles: that they calibrate best, and that accuracy rises too."""
    ensembles = [name for name in _ENSEMBLES if name in comparison.methods]
    if not ensembles:
        yield from [(UNKNOWN, "The ensembles cannot run on this data.")] * 2
        return
    rivals = [name for name in comparison.methods if METHODS[name].in_paper and name not in _ENSEMBLES]
    best, rival = (
        min(names, key=lambda name: comparison.estimate(name, "loss").value) for names in (ensembles, rivals)
    )
    saving = comparison.change(rival, best, "loss")
    interval = saving.interval(REFIT_WIDENING)
    yield (
        _judge(interval, 0.002),
        (
            f"Against {rival}, the best of the paper's other methods, {best} saves "
            f"{_points(saving.value, interval)} of answer loss."
        ),
    )
    change = comparison.change(ensembles[-1], "final", "accuracy")
    interval = change.interval(REFIT_WIDENING)
    yield (_judge(interval, 0.005), f"{ensembles[-1]} changes accuracy by {_points(change.value, interval)}.")


def claims(data: Trajectories, comparison: Comparison) -> list[Claim]:
    final = scores.estimates(data, data.confidence[:, -1], data.correct[:, -1])
    calibrate, accuracy = _ensembles(comparison)
    return [
        Claim(
            "Low-resource languages are worse calibrated", *_gap(data, final, "Low-resource", "High-resource")
        ),
        Claim(
            "Non-Latin scripts are worse calibrated", *_gap(data, final, "Non-Latin script", "Latin script")
        ),
        Claim("English is best calibrated at the last layer", *_english(data)),
        Claim("Other languages peak at about 70 to 80% of the depth", *_peak(data)),
        Claim("Ensembles of layers calibrate best", *calibrate),
        Claim("Accuracy rises too", *accuracy),
    ]
