"""A folder that compiles to an ACL long paper. Each table and figure is a file of its own."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from importlib.resources import files

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from depthcal.records.keys import fingerprint
from depthcal.records.views import Fitting
from depthcal.reports import columns, figures, layout
from depthcal.reports.columns import Column
from depthcal.reports.contents import Contents
from depthcal.run import Run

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
            loader=PackageLoader("depthcal.reports"),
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
        """What pdfLaTeX has no glyph for becomes a small picture."""
        if match[0] in _SPECIAL:
            return _SPECIAL[match[0]]
        name = f"figures/text-{fingerprint(match[0])}.pdf"
        if name not in self.files:
            self.files[name] = figures.word(match[0])
        return rf"\raisebox{{-.2em}}{{\includegraphics[height=1em]{{{name}}}}}"

    def _text(self, value: object) -> str:
        printable = "".join(character if character.isprintable() else " " for character in str(value))
        escaped = _NOT_PLAIN.sub(self._stand_in, re.sub(" +", " ", printable))
        return _LONG_HASH.sub(r"\1\\allowbreak{}", escaped)

    def write(self, path: str, template: str, **values: object) -> None:
        self.files[path] = self._templates.get_template(template).render(values).encode()

    def table(
        self,
        run: Run,
        what: str,
        table: pd.DataFrame,
        shown: Sequence[Column],
        caption: str,
        rivals_by: str = "",
    ) -> None:
        name, rows = f"{run.id}-{what}", layout.rows_of(table, shown, bold=True, rivals_by=rivals_by)
        caption = f"{run.info.title}: {caption}"
        self.write(f"tables/{name}.tex", "table.tex", name=name, rows=rows, columns=shown, caption=caption)
        self.floats[run.id].append(f"tables/{name}.tex")

    def figure(self, run: Run, what: str, pdf: bytes, caption: str) -> None:
        name = f"{run.id}-{what}"
        self.files[f"figures/{name}.pdf"] = pdf
        self.write(f"figures/{name}.tex", "figure.tex", name=name, caption=f"{run.info.title}: {caption}")
        self.floats[run.id].append(f"figures/{name}.tex")


def _final_layer(paper: _Paper, part: Contents) -> None:
    run, shown = part.run, (columns.SUMMARY[0], *_FIGURES, columns.ACCURACY)
    paper.table(
        run, "languages", run.scores.summary(), shown, "the final layer, in percent, with 95% intervals."
    )
    if part.short_answer:
        table = run.scores.confidences().drop(columns="group")
        table = table[table["confidence"].isin(_CONFIDENCES)]
        by_language = pd.concat(rows for _, rows in table.groupby("language", sort=False))
        kinds = (columns.LANGUAGE, columns.CONFIDENCES[0], *_FIGURES, Column("accuracy", "Accuracy"))
        paper.table(run, "confidences", by_language, kinds, "kinds of confidence, by language.", "language")


def _layers(paper: _Paper, part: Contents) -> None:
    run, table = part.run, part.run.scores.by_layer()
    if part.flip:
        question = part.flip.item.question
        caption = (
            "the most confident case in which a middle layer is right and the last is wrong. It is chosen "
            "to be striking, not typical."
        )
        paper.figure(run, "flip", figures.flip(question.text or question.id, part.flip.path()), caption)
    caption = "ECE and accuracy by layer. A layer that guesses can have a low ECE."
    paper.figure(run, "depth", figures.curves(table, ["ece", "accuracy"], "layer"), caption)
    if table["entropy"].notna().all():
        caption = "calibration against entropy, a point per layer. A ring marks the last layer."
        paper.figure(run, "entropy", figures.curves(table, ["ece", "brier", "auroc"], "entropy"), caption)
        if "en" in run.languages and len(run.languages) > 1:
            english = figures.curves(table[table["language"] == "en"], ["ece"], "entropy")
            paper.figure(run, "english", english, "ECE against entropy in English alone.")


def _methods(paper: _Paper, part: Contents) -> None:
    run, methods = part.run, part.methods
    if methods is None:
        return
    caption = (
        "calibration methods, as means over languages. Change is in answer loss, against the final layer."
    )
    paper.table(run, "methods", methods.with_intervals(), columns.METHODS, caption)
    names = tuple(name for name in _TABLE_3 if name in methods.available)
    if run.has_options and len(names) > 1:
        shown = [columns.LANGUAGE, *(Column(name, name) for name in names)]
        paper.table(run, "accuracy", methods.accuracies(names), shown, "held-out accuracy by method.")


def report(runs: Sequence[Run], fitting: Fitting) -> dict[str, bytes]:
    """The folder's files, by relative path."""
    paper, parts = _Paper(), [Contents(run, fitting) for run in runs]
    for part in parts:
        _final_layer(paper, part)
        if part.run.layers > 1:
            _layers(paper, part)
        _methods(paper, part)
    paper.write("main.tex", "main.tex", parts=parts, fitting=fitting, floats=paper.floats)
    return paper.files | {
        "refs.bib": files(__package__).joinpath("templates", "refs.bib").read_bytes(),
        "provenance.json": json.dumps([part.provenance for part in parts], indent=2).encode(),
    }
