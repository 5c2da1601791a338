"""A folder that compiles to an ACL long paper. Each table and figure is a file of its own."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from importlib.resources import files

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from depthcal.api import methods, tables
from depthcal.api.exports.contents import ReportContents
from depthcal.api.exports.settings import Export
from depthcal.api.viewed import ViewedRun
from depthcal.display import columns, print_figures, table_layout
from depthcal.display.columns import Column
from depthcal.records.hashing import fingerprint
from depthcal.records.settings import DEFAULT_BINS

_SPECIAL = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "-": "-{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    "–": "--",
}
_TABLE_3 = ("final", "best-layer", "best-last-hidden", "good-layers-hidden")
_CONFIDENCES = ("geometric-mean", "p-true", "verbalized")
_NOT_PLAIN = re.compile(r"[&%$#_{}\\~^<>\[\]*`'–]|-(?=-)|[^ -~À-ÖØ-öø-ÿ–]+")
_LONG_HASH = re.compile(r"\b([0-9a-f]{20})(?=[0-9a-f]{20})")  # it has no place at which a line could break
_FIGURES = (columns.N, columns.AUROC, columns.ECE, columns.FLOOR, columns.BRIER)


class _Paper:
    """The folder's files. Whatever is filled into a template stays text."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.floats: dict[str, list[str]] = defaultdict(list)  # by run, what its section inputs
        self._templates = Environment(
            loader=PackageLoader("depthcal.display"),
            block_start_string="((*",
            block_end_string="*))",
            variable_start_string="(((",
            variable_end_string=")))",
            comment_start_string="((=",
            comment_end_string="=))",
            trim_blocks=True,
            keep_trailing_newline=True,
            undefined=StrictUndefined,
            finalize=self._text,
        )
        self._templates.filters["json"] = partial(json.dumps, ensure_ascii=False)

    def _stand_in(self, match: re.Match[str]) -> str:
        """Escape a special character. Text that pdfLaTeX has no glyph for becomes a small picture."""
        if match[0] in _SPECIAL:
            return _SPECIAL[match[0]]
        name = f"figures/text-{fingerprint(match[0])}.pdf"
        if name not in self.files:
            self.files[name] = print_figures.word(match[0])
        return rf"\raisebox{{-.2em}}{{\includegraphics[height=1em]{{{name}}}}}"

    def _text(self, value: object) -> str:
        printable = "".join(character if character.isprintable() else " " for character in str(value))
        escaped = _NOT_PLAIN.sub(self._stand_in, re.sub(" +", " ", printable))
        return _LONG_HASH.sub(r"\1\\allowbreak{}", escaped)

    def write(self, path: str, template: str, **values: object) -> None:
        self.files[path] = self._templates.get_template(template).render(values).encode()

    def table(
        self,
        part: ReportContents,
        what: str,
        table: pd.DataFrame,
        shown: Sequence[Column],
        caption: str,
        rivals_by: str = "",
    ) -> None:
        name, rows = (
            f"{part.run.id}-{what}",
            table_layout.rows_of(table, shown, bold=True, rivals_by=rivals_by),
        )
        caption = f"{part.title}: {caption}"
        self.write(f"tables/{name}.tex", "table.tex", name=name, rows=rows, columns=shown, caption=caption)
        self.floats[part.run.id].append(f"tables/{name}.tex")

    def figure(self, part: ReportContents, what: str, pdf: bytes, caption: str) -> None:
        name = f"{part.run.id}-{what}"
        self.files[f"figures/{name}.pdf"] = pdf
        self.write(f"figures/{name}.tex", "figure.tex", name=name, caption=f"{part.title}: {caption}")
        self.floats[part.run.id].append(f"figures/{name}.tex")


def _final_layer(paper: _Paper, part: ReportContents) -> None:
    run, shown = part.run, (columns.SUMMARY[0], *_FIGURES, columns.ACCURACY)
    paper.table(
        part, "languages", tables.summary(run), shown, "the final layer, in percent, with 95% intervals."
    )
    if part.short_answer:
        table = tables.confidences(run).drop(columns="group")
        table = table[table["confidence"].isin(_CONFIDENCES)]
        by_language = pd.concat(rows for _, rows in table.groupby("language", sort=False))
        kinds = (columns.LANGUAGE, columns.CONFIDENCES[0], *_FIGURES, Column("accuracy", "Accuracy"))
        paper.table(part, "confidences", by_language, kinds, "kinds of confidence, by language.", "language")


def _layers(paper: _Paper, part: ReportContents) -> None:
    run, table = part.run, tables.by_layer(part.run)
    if part.flip:
        question = part.flip.item.question
        caption = (
            "the most confident case in which a middle layer is right and the last is wrong, through the "
            f"{part.pictures.lens} lens. It is chosen to be striking, not typical."
        )
        paper.figure(
            part, "flip", print_figures.flip(question.text or question.id, part.flip.path()), caption
        )
    caption = (
        f"ECE and accuracy by layer, through the {run.lens} lens. A layer that guesses can have a low ECE."
    )
    paper.figure(part, "depth", print_figures.curves(table, ["ece", "accuracy"]), caption)
    if run.data.entropy is None:
        return
    over = ", as means over the languages" if len(run.languages) > 1 else ""
    caption = f"calibration against entropy{over}. Each point is a layer, and a ring marks the last."
    means = tables.mean_by_layer(run).reset_index()
    paper.figure(part, "entropy", print_figures.against_entropy(means, ["ece", "brier", "auroc"]), caption)
    if "en" in run.languages and len(run.languages) > 1:
        english = print_figures.against_entropy(table[table["language"] == "en"], ["ece"])
        paper.figure(part, "english", english, "ECE against entropy in English alone.")


def _methods(paper: _Paper, part: ReportContents) -> None:
    run = part.run
    if part.verdict is None:
        return
    caption = (
        "calibration methods, as means over languages. Change is in answer loss, against the final layer."
    )
    paper.table(part, "methods", methods.with_intervals(run), columns.METHODS, caption)
    names = tuple(name for name in _TABLE_3 if name in methods.available(run))
    if run.data.has_options and len(names) > 1:
        shown = [columns.LANGUAGE, *(Column(name, name) for name in names)]
        paper.table(part, "accuracy", methods.accuracies(run, names), shown, "held-out accuracy by method.")


def report(runs: Sequence[ViewedRun], export: Export) -> dict[str, bytes]:
    """Return the folder's files, by relative path."""
    paper, parts = _Paper(), ReportContents.of_each(runs, export)
    for part in parts:
        _final_layer(paper, part)
        if part.run.layers > 1:
            _layers(paper, part)
        _methods(paper, part)
    paper.write(
        "main.tex",
        "main.tex",
        parts=parts,
        fitting=runs[0].fitting,
        bins=runs[0].bins,
        default_bins=DEFAULT_BINS,
        floats=paper.floats,
    )
    return paper.files | {
        "refs.bib": files("depthcal.display").joinpath("templates", "refs.bib").read_bytes(),
        "provenance.json": json.dumps([part.provenance for part in parts], indent=2).encode(),
    }
