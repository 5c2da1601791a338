"""Write the manual's two reference pages from the code: python scripts/reference.py

docs/api.md comes from the docstrings and signatures, and docs/cli.md from the commands' help.
"""

import ast
import inspect
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, Literal, get_args, get_origin

import typer

import depthcal
from depthcal.cli import app
from depthcal.records import shipped

MADE_BY = "<!-- scripts/reference.py writes this page. -->"
# In the order in which a user meets them.
PUBLIC = [
    *("measure", "from_predictions", "list_runs", "study", "open_run", "Run", "export_lessons"),
    *("load_calibrator", "Calibrator", "Answer", "Answers"),
    *("register", "Method", "Items", "DepthcalError"),
]
_LINE = 100
_SHARED_FROM = 3  # a flag that so many commands have is described once


def public_members(owner: type) -> dict[str, Callable[..., object] | property]:
    """A class's methods and properties, without those that serve depthcal's own front ends."""
    if issubclass(owner, Exception):
        return {}
    return {
        name: member
        for name, member in vars(owner).items()
        if not name.startswith("_")
        and (inspect.isfunction(member) or isinstance(member, property))
        and not (member.__doc__ or "").startswith("For depthcal's own")
    }


def prose(documented: object) -> str:
    """A docstring as Markdown, with its lists of arguments and attributes as bullets."""
    text = inspect.getdoc(documented) or ""
    text = re.sub(r"^(Args|Attributes):\n", "", text, flags=re.MULTILINE)
    text = re.sub(r"^    (\w+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return re.sub(r"^ {8}", "  ", text, flags=re.MULTILINE)


def signature(name: str, function: Callable[..., object]) -> str:
    """As it stands in the source, where the types have their short names."""
    definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    assert isinstance(definition, ast.FunctionDef) and definition.returns
    parameters = re.sub(r"^self(, )?", "", ast.unparse(definition.args)).replace("=", " = ")
    result = ast.unparse(definition.returns)
    if len(line := f"{name}({parameters}) -> {result}") <= _LINE:
        return line
    each = re.split(r", (?=\*|\w+:)", parameters)
    return "\n".join([f"{name}(", *(f"    {parameter}," for parameter in each), f") -> {result}"])


def _callable(heading: str, name: str, member: Callable[..., object] | property) -> Iterator[str]:
    yield f"{heading} `{name}`"
    if not isinstance(member, property):
        yield f"```py\n{signature(name, member)}\n```"
    yield prose(member)


def api_page() -> Iterator[str]:
    """The paragraphs of docs/api.md."""
    assert sorted(PUBLIC) == sorted(depthcal.__all__)
    yield from (MADE_BY, "# Python reference")
    yield (
        "All that this page lists is imported from `depthcal`, and keeps working in later releases. "
        "[Working in Python](python.md) shows it in use. `Names` is a list of names, or one string of them "
        "between commas, and `Place` is a path. Every other named type is a choice of words, which "
        "[the command reference](cli.md) lists under the flag of the same name."
    )
    for name in PUBLIC:
        member = getattr(depthcal, name)
        if inspect.isclass(member):
            yield from (f"## `{name}`", prose(member))
            for part, inner in public_members(member).items():
                yield from _callable("###", f"{name}.{part}", inner)
        else:
            yield from _callable("##", name, member)


def choices(parameter: Any) -> list[str]:
    """The words that a flag takes, if it takes only some."""
    kind = parameter.type_descriptor.annotation
    return list(get_args(kind)) if get_origin(kind) is Literal else []


def _names(parameter: Any) -> str:
    names = " / ".join(f"`{name}`" for name in (*parameter.opts, *parameter.secondary_opts))
    return names.upper() if parameter.param_type_name == "argument" else names


def _row(parameter: Any) -> str:
    values = ", ".join(f"`{choice}`" for choice in choices(parameter))
    if not values and parameter.metavar and parameter.param_type_name == "option":
        values = f"`{parameter.metavar}`"
    meaning = parameter.help or ""
    if parameter.required:
        meaning += " It is required."
    elif parameter.default is not None and parameter.default is not False:
        default = parameter.opts[0] if parameter.default is True else parameter.default
        meaning += f" Default: `{default}`."
    cells = (_names(parameter), values, meaning)
    return "| " + " | ".join(cell.strip().replace("|", r"\|") for cell in cells) + " |"


def _table(rows: list[str]) -> str:
    return "\n".join(["| Flag | Values | Meaning |", "|---|---|---|", *rows])


def cli_page() -> Iterator[str]:
    """The paragraphs of docs/cli.md."""
    yield from (MADE_BY, "# Command reference")
    yield (
        "With no command, `depthcal` opens the dashboard. The exit status is 0 on success, 2 for bad input, "
        "3 when `check` finds a calibrator broken or `apply` finds drift, 4 when `check` cannot tell, and 1 "
        "for anything else. With `--json`, standard output is one JSON value, in which an undefined figure "
        "is `null`, and all else goes to standard error. A flag that is given twice keeps its last value, "
        "with a warning. `depthcal --install-completion` sets up your shell."
    )
    top: Any = typer.main.get_command(app)
    commands = {name: command for name, command in top.commands.items() if not command.hidden}
    uses = Counter(_row(parameter) for command in commands.values() for parameter in command.params)
    shared = [row for row, count in uses.items() if count >= _SHARED_FROM]
    for name, command in commands.items():
        yield f"## `depthcal {name}`"
        yield re.sub(r"(Example.*?): (depthcal .+)", r"\1: `\2`", inspect.cleandoc(command.help))
        if own := [row for row in map(_row, command.params) if row not in shared]:
            yield _table(own)
        if others := [_names(parameter) for parameter in command.params if _row(parameter) in shared]:
            yield f"It takes these [shared flags](#shared-flags): {', '.join(others)}."
    yield from ("## Shared flags", _table(shared))


def pages() -> dict[str, str]:
    """Each page's text, by its file's name."""
    return {"api.md": "\n\n".join(api_page()) + "\n", "cli.md": "\n\n".join(cli_page()) + "\n"}


if __name__ == "__main__":
    for file, page in pages().items():
        (shipped.ROOT / "docs" / file).write_text(page, encoding="utf-8")
