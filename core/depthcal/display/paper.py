"""The paper's published figures, and the commands that repeat them."""

import pandas as pd

from depthcal.analysis.claims import Claim
from depthcal.records import languages, shipped
from depthcal.records.commands import command_line

CITATION = (
    "“Beyond the Final Layer: Intermediate Representations Improve Multilingual Calibration” "
    "(anonymous submission)"
)
_MODELS = {
    "Llama 3": "meta-llama/Llama-3.1-8B-Instruct",
    "Mistral": "mistralai/Mistral-7B-Instruct-v0.3",
    "Qwen": "Qwen/Qwen2.5-7B-Instruct",
    "Babel": "Tower-Babel/Babel-9B-Chat",
}


def published() -> pd.DataFrame:
    """Return the paper's Tables 1 to 11, a row per number. `value` is a fraction."""
    table = pd.read_csv(shipped.PUBLISHED, keep_default_na=False)
    return table.assign(value=table["percent"] / 100)


def in_brief() -> dict[Claim, str]:
    """Return the published numbers behind each claim. All are for Llama 3 on MMMLU."""
    figures = published().set_index(["table", "language", "method", "metric"])["percent"].to_dict()

    def groups(worse: str, better: str) -> str:
        return (
            f"ECE {figures[1, worse, 'final', 'ece']} against {figures[1, better, 'final', 'ece']} (Table 1)"
        )

    def against_final(table: int, method: str, metric: str) -> str:
        value, final = (figures[table, "all", name, metric] for name in (method, "final"))
        return f"{value} against the final layer's {final} (Table {table})"

    return {
        Claim.MIDDLE_LAYER_IS_BETTER: f"ECE {against_final(2, 'best-layer', 'ece')}",
        Claim.LOW_RESOURCE_IS_WORSE: groups("Low-resource", "High-resource"),
        Claim.NON_LATIN_IS_WORSE: groups("Non-Latin script", "Latin script"),
        Claim.ENGLISH_PEAKS_LAST: "Read off a curve (Figure 3)",
        Claim.OTHERS_PEAK_EARLIER: "About 70 to 80% of the depth",
        Claim.ENSEMBLES_ARE_BEST: f"ECE {against_final(2, 'best-last-hidden', 'ece')}",
        Claim.ACCURACY_RISES: f"Accuracy {against_final(3, 'good-layers', 'accuracy')}",
    }


def _row_name(code: str) -> str:
    if code == "all":
        return "Average"
    is_group = " " in code or "resource" in code
    return code if is_group else languages.name(code)


def arranged(rows: pd.DataFrame) -> pd.DataFrame:
    """Add the labels `row` and `series` to one metric's rows of a published table, for a bar chart."""
    names = rows["language"].map(_row_name)
    if names.nunique() == 1:
        return rows.assign(row=rows["method"], series=rows["model"])
    varying = [key for key in ("model", "benchmark", "method") if rows[key].nunique() > 1] or ["model"]
    return rows.assign(row=names, series=rows[varying].agg(" · ".join, axis=1).str.removeprefix("mlingconf-"))


def commands(rows: pd.DataFrame) -> list[str]:
    """Return the commands that reproduce a published table."""
    lines = []
    for (model, benchmark), group in rows.groupby(["model", "benchmark"], sort=False):
        measured = {"model": _MODELS[str(model)], "benchmark": benchmark}
        if benchmark != "mmmlu":
            kinds = [kind for kind in group["method"].unique() if kind != "answer"]
            lines += [
                command_line("run", **measured),
                *(command_line("metrics", confidence=kind) for kind in kinds),
            ]
            continue
        by_method = group["method"].nunique() > 1
        lines += [
            command_line("run", **measured, limit=1000, preset="paper"),
            command_line("compare", preset="paper")
            if by_method
            else command_line("metrics", readout="vocabulary"),
        ]
    return lines


def titles(table: pd.DataFrame) -> dict[int, str]:
    """Return each published table's title, by its number."""
    kinds = {2: ", by method", 3: ", accuracy by method"}
    by_number = {}
    for number in map(int, table["table"].unique()):
        models, benchmarks = (
            ", ".join(table[key][table["table"] == number].unique()) for key in ("model", "benchmark")
        )
        by_number[number] = f"Table {number}: {models} on {benchmarks}{kinds.get(number, '')}"
    return by_number
