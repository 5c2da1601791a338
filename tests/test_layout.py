"""What the architecture promises, beyond what import-linter holds."""

import ast
import re
from pathlib import Path

from typer.main import get_command

import depthcal
from depthcal.cli import app
from depthcal.dashboard.naming import as_widget
from depthcal.records import shipped
from depthcal.records.commands import as_flag
from depthcal.records.errors import InputError, setting, worded

PACKAGE = Path(depthcal.__file__).parent
STARTS_THE_CLI = PACKAGE / "api" / "serving.py"


def nodes(paths, kind):
    for path in paths:
        tree = ast.parse(path.read_text(encoding="utf-8"))
        yield from ((path.name, node) for node in ast.walk(tree) if isinstance(node, kind))


def test_no_library_file_names_a_flag():
    library = [path for path in PACKAGE.rglob("*.py") if path.relative_to(PACKAGE).parts[0] != "cli"]
    library.remove(STARTS_THE_CLI)
    library.remove(PACKAGE / "models" / "nvidia.py")  # its flags are those of nvidia-smi
    flags = {flag for c in get_command(app).commands.values() for p in c.params for flag in p.opts}
    named = [
        (name, word)
        for name, node in nodes(library, ast.Constant)
        for word in re.findall(r"--[a-z-]+", str(node.value))
        if word in flags
    ]
    assert len(library) > 100 and "--limit" in flags and named == []


def test_every_setting_that_a_message_names_is_a_flag_or_an_argument():
    options = {p.name for c in get_command(app).commands.values() for p in c.params}
    arguments = {"subject", "metric"}
    arguments |= {"against", "item", "options", "probabilities", "questions"}  # of Python's calls alone
    calls = [
        node for _, node in nodes(PACKAGE.rglob("*.py"), ast.Call) if ast.unparse(node.func) == "setting"
    ]
    named = {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}
    assert len(named) > 20 and named <= options | arguments


def test_pages_hold_no_arithmetic():
    pages = list((shipped.ROOT / "pages").glob("*.py"))
    dividing = [name for name, node in nodes(pages, ast.Attribute) if node.attr in ("mean", "sum", "groupby")]
    imported = {alias.name for _, node in nodes(pages, ast.Import | ast.ImportFrom) for alias in node.names}
    assert dividing == [] and imported.isdisjoint({"numpy", "metrics", "reading"})


def test_each_front_end_names_a_setting_in_its_own_terms():
    error = InputError(f"Use {setting('readout', 'options')}.")
    assert str(error) == "Use `readout='options'`."
    assert worded(error.message, as_flag) == "Use --readout options."
    assert worded(error.message, as_widget) == "Use “Read-out” set to options."
