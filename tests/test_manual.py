"""The manual's examples run, with a tiny model in place of the one that they name."""

import re
import shlex

import pytest
import typer

import depthcal
from depthcal import shipped
from depthcal.cli import app
from depthcal.methods import METHODS
from depthcal.store import Store, demo

PAGES = [shipped.ROOT / "README.md", *sorted((shipped.ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'```(\w+)(?: title="(.+)")?\n((?s:.*?))```')


def run_command(cli, line, model):
    name, *arguments = shlex.split(line, comments=True)[1:]
    if name in ("serve", "fetch") or "mmmlu" in arguments:  # these block or download: check the flags
        typer.main.get_command(app).commands[name].make_context(name, arguments)
        return
    arguments = [
        model if flag == "--model" else word for flag, word in zip(["", *arguments], arguments, strict=False)
    ]
    cli(name, *arguments, *["--limit", 6, "--max-new-tokens", 2] * (name == "run"))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```" in page.read_text(encoding="utf-8")], ids=lambda page: page.name
)
def test_examples_run(page, cli, sql, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo.load(Store())
    load = depthcal.load_calibrator
    monkeypatch.setattr(depthcal, "load_calibrator", lambda path: load(path, model), raising=False)
    for kind, title, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            (tmp_path / title).write_text(code, encoding="utf-8")
        elif kind == "python":
            exec(code, {})
        elif kind == "sql":
            assert sql(code)
        elif kind == "bash":
            for line in re.findall(
                r"^(?:depthcal|python3 start\.py) (?!test|--viewer|\s*#).+", code, re.MULTILINE
            ):
                run_command(cli, line.replace("python3 start.py", "depthcal"), model)


def test_links_lead_somewhere_and_every_method_is_described():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
    described = (shipped.ROOT / "docs" / "methods.md").read_text(encoding="utf-8")
    assert all(f"`{name}`" in described for name in METHODS)
