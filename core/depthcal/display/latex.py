"""The files of a LaTeX paper: text, tables and figures, in which whatever is filled in stays text."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from depthcal.display import print_figures, table_layout
from depthcal.display.columns import Column
from depthcal.records.hashing import fingerprint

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
    "“": "{``}",
    "”": "{''}",
}
_NOT_PLAIN = re.compile(r"[&%$#_{}\\~^<>\[\]*`'–“”]|-(?=-)|[^ -~À-ÖØ-öø-ÿ–“”]+")
_LONG_HASH = re.compile(r"\b([0-9a-f]{20})(?=[0-9a-f]{20})")  # it has no place at which a line could break


class Paper:
    """A folder that is being filled."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.floats: dict[str, list[str]] = defaultdict(list)  # the files that each section inputs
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
        """Add a file that is made from a template."""
        self.files[path] = self._templates.get_template(template).render(values).encode()

    def table(
        self,
        section: str,
        what: str,
        table: pd.DataFrame,
        shown: Sequence[Column],
        caption: str,
        *,
        rivals_by: str = "",
        groups: Sequence[tuple[str, int]] = (),
    ) -> None:
        """Add a table to a section. `groups` are titles, each above so many columns after the first."""
        name, rows = f"{section}-{what}", table_layout.rows_of(table, shown, bold=True, rivals_by=rivals_by)
        self.write(
            f"tables/{name}.tex",
            "table.tex",
            name=name,
            rows=rows,
            columns=shown,
            groups=groups,
            caption=caption,
        )
        self.floats[section].append(f"tables/{name}.tex")

    def figure(self, section: str, what: str, pdf: bytes, caption: str) -> None:
        """Add a figure to a section."""
        name = f"{section}-{what}"
        self.files[f"figures/{name}.pdf"] = pdf
        self.write(f"figures/{name}.tex", "figure.tex", name=name, caption=caption)
        self.floats[section].append(f"figures/{name}.tex")
