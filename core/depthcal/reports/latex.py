"""A folder that compiles to an ACL long paper. Each table and figure is a file of its own."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from typing import Any

import pandas as pd

from depthcal.analysis import scores
from depthcal.records import fingerprint
from depthcal.reports import columns, figures, sentences
from depthcal.reports.columns import Column
from depthcal.reports.study import Study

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


class _Paper:
    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def text(self, raw: str) -> str:
        """Text that stays text. What pdfLaTeX has no glyph for becomes a small picture."""

        def replace(match: re.Match[str]) -> str:
            if match[0] in _SPECIAL:
                return _SPECIAL[match[0]]
            name = f"figures/text-{fingerprint(match[0])}.pdf"
            if name not in self.files:
                self.files[name] = figures.word(match[0])
            return rf"\raisebox{{-.2em}}{{\includegraphics[height=1em]{{{name}}}}}"

        clean = " ".join("".join(c if c.isprintable() else " " for c in raw).split())
        return re.sub(r"[&%$#_{}\\~^<>\[\]*`'–]|-(?=-)|[^ -~À-ÖØ-öø-ÿ–]+", replace, clean)

    def _cell(self, column: Column, row: Mapping[Any, Any], rivals: pd.DataFrame) -> str:
        shown = self.text(column.show(row.get(column.key)))
        if column.is_best(row, rivals) and not row.get("group"):
            shown = rf"\textbf{{{shown}}}"
        interval = column.interval(row).replace(" to ", ", ")
        return rf"{shown} {{\scriptsize[{interval}]}}" if interval else shown

    def table(
        self, name: str, table: pd.DataFrame, shown: Sequence[Column], caption: str, rival_by: str = ""
    ) -> str:
        """The best value of each column is bold: among all rows, or those that share `rival_by`."""
        lines: list[str] = []
        block = None
        for row in table.to_dict("records"):
            if lines and (row.get("group"), row.get(rival_by)) != block:
                lines.append(r"\midrule")
            block = (row.get("group"), row.get(rival_by))
            rivals = table[table[rival_by] == row[rival_by]] if rival_by else table
            lines.append(" & ".join(self._cell(column, row, rivals) for column in shown) + r" \\")
        source = [
            r"\begin{table*}[tp]\centering\small",
            r"\begin{adjustbox}{max width=\textwidth, max totalheight=.88\textheight}",
            r"\begin{tabular}{" + "".join("r" if column.numeric else "l" for column in shown) + "}",
            r"\toprule",
            " & ".join(self.text(column.title) for column in shown) + r" \\ \midrule",
            *lines,
            r"\bottomrule\end{tabular}\end{adjustbox}",
            rf"\caption{{{self.text(caption)}}}\label{{tab:{name}}}",
            r"\end{table*}",
        ]
        self.files[f"tables/{name}.tex"] = "\n".join(source).encode() + b"\n"
        return rf"\input{{tables/{name}}}"

    def figure(self, name: str, pdf: bytes, caption: str) -> str:
        self.files[f"figures/{name}.pdf"] = pdf
        self.files[f"figures/{name}.tex"] = (
            f"\\begin{{figure}}[tp]\\centering\n\\includegraphics[width=\\columnwidth]{{figures/{name}.pdf}}\n"
            f"\\caption{{{self.text(caption)}}}\\label{{fig:{name}}}\n\\end{{figure}}\n"
        ).encode()
        return rf"\input{{figures/{name}.tex}}"

    def _layers(self, study: Study) -> Iterator[str]:
        run, title, table = study.info.run, study.info.title, study.by_layer
        if study.flip:
            stored, path = study.flip
            caption = (
                f"{title}: the most confident case in which a middle layer is right and the last is wrong. "
                "It is chosen to be striking, not typical."
            )
            yield self.figure(
                f"{run}-flip", figures.flip(stored["question"] or stored["item"], path), caption
            )
        yield rf"Figure~\ref{{fig:{run}-depth}} follows calibration and accuracy through the layers."
        caption = f"{title}: ECE and accuracy by layer. A layer that guesses can have a low ECE."
        yield self.figure(f"{run}-depth", figures.curves(table, ["ece", "accuracy"], "layer"), caption)
        if table["entropy"].notna().all():
            caption = f"{title}: calibration against entropy, a point per layer. A ring marks the last layer."
            yield self.figure(
                f"{run}-entropy", figures.curves(table, ["ece", "brier", "auroc"], "entropy"), caption
            )
            if len(english := table[table["language"] == "en"]) and len(english) < len(table):
                caption = f"{title}: ECE against entropy in English alone."
                yield self.figure(f"{run}-english", figures.curves(english, ["ece"], "entropy"), caption)

    def _methods(self, study: Study) -> Iterator[str]:
        comparison, run, title = study.comparison, study.info.run, study.info.title
        table = comparison.table[comparison.table["unavailable"].isna()]
        overall = pd.DataFrame(
            row | comparison.intervals(row["method"])
            for row in table[table["language"] == scores.ALL].to_dict("records")
        )
        yield rf"Table~\ref{{tab:{run}-methods}} compares the methods on held-out questions."
        advice = comparison.advice.replace("Use ", "We recommend ", 1)
        yield self.text(f"{advice} {comparison.layers_verdict} {comparison.warning or ''}")
        yield self.table(
            f"{run}-methods",
            overall,
            columns.METHODS,
            f"{title}: calibration methods, as means over languages. Change is in answer loss, against "
            "the final layer.",
        )
        if (
            study.data.has_options
            and len(names := [name for name in _TABLE_3 if name in comparison.methods]) > 1
        ):
            shown = [columns.LANGUAGE, *(Column(name, name) for name in names)]
            yield self.table(
                f"{run}-accuracy",
                comparison.accuracies(names),
                shown,
                f"{title}: held-out accuracy by method.",
            )

    def results(self, study: Study) -> Iterator[str]:
        run, title = study.info.run, study.info.title
        yield rf"\subsection{{{self.text(title)}}}"
        yield rf"Table~\ref{{tab:{run}-languages}} gives the final layer. " + self.text(
            sentences.language_gap(study.summary)
        )
        shown = (
            columns.SUMMARY[0],
            columns.N,
            columns.AUROC,
            columns.ECE,
            columns.FLOOR,
            columns.BRIER,
            columns.ACCURACY,
        )
        yield self.table(
            f"{run}-languages",
            study.summary,
            shown,
            f"{title}: the final layer, in percent, with 95% intervals.",
        )
        if study.info.short_answer:
            table = study.confidences[study.confidences["confidence"].isin(_CONFIDENCES)]
            table = table.drop(columns="group").sort_values(
                "language", key=lambda c: c.map(list(dict.fromkeys(c)).index), kind="stable"
            )
            kinds = (
                columns.LANGUAGE,
                columns.text("confidence", "Confidence"),
                *shown[1:6],
                Column("accuracy", "Accuracy"),
            )
            yield self.table(
                f"{run}-confidences", table, kinds, f"{title}: kinds of confidence, by language.", "language"
            )
        if study.data.layers > 1:
            yield from self._layers(study)
        if study.comparable:
            yield from self._methods(study)


def report(studies: Sequence[Study]) -> dict[str, bytes]:
    """The folder's files, by relative path."""
    paper = _Paper()

    def each(write: Any) -> str:
        return "\n\n".join(paper.text(write(study)) for study in studies)

    def repeat(study: Study) -> str:
        about = study.provenance
        versions = ", ".join(f"{name} {number}" for name, number in about["measured_with"].items())
        facts = paper.text(
            f"{study.info.title}: revision {about['revision']}; data fingerprint "
            f"{about['data_fingerprint']}; prompt {json.dumps(about['prompt'], ensure_ascii=False)}; seed "
            f"{about['seed']}; {versions}."
        )
        # A hash has no place at which a line could break.
        source = rf"{{\small\raggedright {facts}\par\texttt{{{paper.text(about['command'])}}}\par}}"
        return re.sub(r"(?<= )([0-9a-f]{20})(?=[0-9a-f]{20})", r"\1\\allowbreak{}", source)

    parts = {
        "ABSTRACT": each(
            lambda s: (
                f"{s.info.title}: {sentences.language_gap(s.summary)} "
                f"{s.comparison.layers_verdict if s.comparable else ''}"
            )
        ),
        "SETUP": each(lambda s: sentences.set_up(s.info, s.data)),
        "PROTOCOL": paper.text(
            (
                "One half of the questions fits each method and the other scores it"
                if studies[0].settings.folds == 1
                else f"Methods are cross-fitted in {studies[0].settings.folds} folds of questions"
            )
            + f", with the {studies[0].settings.rule} rule for selecting layers."
        ),
        "RESULTS": "\n\n".join(part for study in studies for part in paper.results(study)),
        "LIMITATIONS": each(
            lambda s: (
                f"{s.info.title}: "
                + (" ".join(f.fact for f in s.findings) or "No health check found a fault.")
            )
        ),
        "REPEAT": "\n\n\\medskip\n".join(map(repeat, studies)),
    }
    here = files(__package__)
    main = re.sub(
        r"@@(\w+)@@", lambda match: parts[match[1]], here.joinpath("main.tex").read_text(encoding="utf-8")
    )
    return paper.files | {
        "main.tex": main.encode(),
        "refs.bib": here.joinpath("refs.bib").read_bytes(),
        "provenance.json": json.dumps([study.provenance for study in studies], indent=2).encode(),
    }
