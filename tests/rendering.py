"""A page without a browser, and the tables in any HTML."""

import re
import sys
from dataclasses import dataclass, field
from html import unescape
from html.parser import HTMLParser
from unittest.mock import patch

from streamlit.testing.v1 import AppTest

from depthcal.records import shipped


class _Tables(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tables, self.cell = [], None

    def handle_starttag(self, tag, attributes):
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.tables[-1][-1].append(cell := [])
            self.cell = cell

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self.cell = None

    def handle_data(self, text):
        if self.cell is not None and text.strip():
            self.cell.append(text.strip())


def tables_in(html):
    """Each table as rows of {heading: the cell's text without its interval}."""
    parser = _Tables()
    parser.feed(html)
    texts = [[[cell[0] if cell else "" for cell in row] for row in table] for table in parser.tables]
    return [[dict(zip(heads, row, strict=False)) for row in rows] for heads, *rows in texts]


def table_with(html, *headings):
    return next(table for table in tables_in(html) if table and set(headings) <= set(table[0]))


@dataclass
class Page:
    app: AppTest
    downloads: dict = field(default_factory=dict)  # by file name, what makes the content
    links: list = field(default_factory=list)

    @property
    def html(self):
        bodies = (element.proto.body for element in self.app.get("html"))
        return " ".join(body for body in bodies if not body.startswith(("<style", "<script")))

    @property
    def address(self):
        """The settings that the page puts into the browser's address bar."""
        return {name: text for name, text in self.app.session_state["published"].items() if text is not None}

    @property
    def code(self):
        """The commands and the Python lines that it offers."""
        return [unescape(lines) for lines in re.findall(r"(?s)<pre[^>]*>(.*?)</pre>", self.html)]

    def again(self):
        """After a widget was changed."""
        main = sys.modules["__main__"]  # Streamlit leaves its script there, which a forked child would run

        def download_button(label, content, name, *_, **__):
            self.downloads[name] = content

        with (
            patch(
                "streamlit.page_link", lambda page, **link: self.links.append(link)
            ),  # it needs the navigation
            patch("streamlit.download_button", download_button),
            patch(
                "streamlit.components.v2.manifest_scanner.scan_component_manifests", list
            ),  # a second each time
        ):
            self.app.run()
        sys.modules["__main__"] = main
        assert not self.app.exception, (self.app.exception[0].message, self.app.exception[0].stack_trace[-3:])
        return self

    def widget(self, kind, label):
        return next(widget for widget in self.app.get(kind) if widget.label == label)

    @property
    def charts(self):
        return len(self.app.get("plotly_chart"))


def _script(path):
    import runpy

    from depthcal.dashboard import frame

    frame.page(path, lambda: runpy.run_path(path))


def render(name, **parameters):
    """The page as a link with these parameters opens it."""
    app = AppTest.from_function(
        _script, args=(str(shipped.ROOT / "pages" / f"{name}.py"),), default_timeout=240
    )
    app.query_params.update({key: str(value) for key, value in parameters.items()})
    return Page(app).again()
