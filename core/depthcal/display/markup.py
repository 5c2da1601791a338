"""HTML from templates, with every inserted value escaped. Only `table` needs pandas."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from depthcal.records.commands import as_flag
from depthcal.records.errors import Setting, worded
from depthcal.records.hashing import JsonObject

if TYPE_CHECKING:
    import pandas as pd

    from depthcal.display.columns import Column

_CODE = re.compile(r"`((?:depthcal|pip|python3|hf) [^`]*|[a-z-]+(?: [\w.]+)?)`")


def with_code(text: str) -> Markup:
    """Escape the text, and show our commands and names between backticks as code."""
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(text))))


def without_blanks(described: JsonObject) -> JsonObject:
    """Drop the empty values, such as an import's revision."""
    return {name: value for name, value in described.items() if value not in (None, {}, [])}


def environment(package: str) -> Environment:
    """Return the Jinja environment for a package's `templates` folder."""
    templates = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["with_code"] = with_code
    templates.filters["without_blanks"] = without_blanks
    templates.filters["json"] = partial(json.dumps, ensure_ascii=False)
    return templates


TEMPLATES = environment("depthcal.display")


def render(template: str, **values: object) -> Markup:
    """Return one of this package's templates, filled in."""
    return Markup(TEMPLATES.get_template(template).render(values))


def table(
    rows: pd.DataFrame,
    columns: Sequence[Column],
    *,
    marked: str = "",
    bold: bool = False,
    naming: Callable[[Setting], str] = as_flag,
) -> Markup:
    """Render an HTML table. Rows whose `marked` column is true are tinted; `bold` marks each best value."""
    from depthcal.display import table_layout

    laid_out = table_layout.rows_of(rows, columns, marked=marked, bold=bold)
    return render("table.html", rows=laid_out, columns=columns, worded=partial(worded, naming=naming))
