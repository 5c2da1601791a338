"""The manual's examples run, with a tiny model in place of the one that they name."""

import re
import shlex
import shutil

import pytest
import reference
import typer

import depthcal
from depthcal.calibration.methods import METHODS
from depthcal.cli import app
from depthcal.records import shipped

PAGES = [shipped.ROOT / "README.md", *sorted((shipped.ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'```(\w+)(?: title="(.+)")?\n((?s:.*?))```')
RUNNABLE = re.compile("```(bash|python|sql)")


def run_command(cli, line, model):
    name, *arguments = shlex.split(line, comments=True)[1:]
    if name in ("serve", "fetch") or "mmmlu" in arguments:  # these block or download: check the flags
        typer.main.get_command(app).commands[name].make_context(name, arguments)
        return
    arguments = [
        model if flag == "--model" else word for flag, word in zip(["", *arguments], arguments, strict=False)
    ]
    if name == "run":
        limit = int(arguments[arguments.index("--limit") + 1]) if "--limit" in arguments else 100
        arguments += ["--limit", limit // 20, "--max-new-tokens", 2]
    cli(name, *arguments)


@pytest.fixture(scope="module")
def examples_store(tmp_path_factory, model):
    path = tmp_path_factory.mktemp("manual") / "store.duckdb"
    depthcal.measure(model, languages="en,de", limit=12, states="none", store=path)
    return path


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if RUNNABLE.search(page.read_text(encoding="utf-8"))],
    ids=lambda page: page.name,
)
def test_examples_run(page, cli, sql, model, examples_store, store_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store_path.parent.mkdir()
    shutil.copy(examples_store, store_path)
    load, measure = depthcal.load_calibrator, depthcal.measure
    monkeypatch.setattr(
        depthcal, "measure", lambda _, *rest, **named: measure(model, *rest, **named), raising=False
    )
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


def test_the_references_are_those_that_the_code_gives():
    for name, text in reference.pages().items():
        assert (shipped.ROOT / "docs" / name).read_text(encoding="utf-8") == text, "run scripts/reference.py"


def test_the_first_page_leads_to_every_other():
    first = (shipped.ROOT / "docs" / "index.md").read_text(encoding="utf-8")
    assert {page.name for page in PAGES if f"({page.name})" not in first} == {"README.md", "index.md"}


def test_links_lead_somewhere_and_every_method_is_described():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
    described = (shipped.ROOT / "docs" / "methods.md").read_text(encoding="utf-8")
    assert all(f"`{name}`" in described for name in METHODS)
