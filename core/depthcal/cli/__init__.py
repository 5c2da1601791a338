"""The `depthcal` command. Each command imports what it needs when it runs."""

import gc
import io
import os
import sys
from typing import Annotated

import typer

from depthcal.cli import applying, checking, exporting, measuring, results, serving, storing
from depthcal.cli.groups import WarnsOfRepeats, with_groups
from depthcal.records.commands import as_flag
from depthcal.records.errors import DepthcalError, worded

app = typer.Typer(
    help="Measure how well every layer of a language model is calibrated, language by language.\n\n"
    "With no command, depthcal opens the dashboard.\n\n"
    "Example: depthcal run --model google/flan-t5-base --languages en,de --limit 200",
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    serving.serve,
    measuring.run,
    storing.runs,
    results.metrics,
    results.compare,
    results.study,
    results.claims,
    checking.check,
    applying.apply,
    storing.import_,
    exporting.export,
    storing.attach,
    storing.delete,
    storing.demo,
    measuring.fetch,
    checking.doctor,
):
    app.command(command.__name__.rstrip("_"), cls=WarnsOfRepeats)(with_groups(command))
app.command(hidden=True)(with_groups(results.precompute))

_OWN_FLAGS = ("-h", "--help", "--version", "--install-completion", "--show-completion")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"depthcal {version('depthcal')}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _with_command(arguments: list[str]) -> list[str]:
    """Return the arguments with the command first. No command means `serve`."""
    if arguments[:1] == ["--store"] and len(arguments) > 2 and not arguments[2].startswith("-"):
        return [arguments[2], *arguments[:2], *arguments[3:]]
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in _OWN_FLAGS):
        return ["serve", *arguments]
    return arguments


def main(arguments: list[str] | None = None) -> None:
    """Run a command. An error that a user can act on becomes one message and an exit status."""
    gc.set_threshold(100_000)  # at the default, collecting takes a fifth of the time of the imports
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows console may not have a question's script
            stream.reconfigure(errors="backslashreplace")
    try:
        app(_with_command(sys.argv[1:] if arguments is None else arguments), prog_name="depthcal")
    except DepthcalError as error:
        print(f"Error: {worded(error.message, as_flag)}", file=sys.stderr)
        sys.exit(error.exit_status)
