"""“Get these numbers”: the command and the Python lines that give what a page shows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from depthcal.api.viewed import ViewedRun
from depthcal.dashboard import cache, show
from depthcal.records.commands import command_line, python_call
from depthcal.records.hashing import JsonObject
from depthcal.records.names import TableName
from depthcal.records.settings import View
from depthcal.store import database

_OF_THE_VIEW = {field.name for field in fields(View)}


def _store() -> JsonObject:
    """Return the setting that names the store, unless it is the default one or another person's."""
    path = cache.store().path
    is_unnamed = cache.is_shared() or cache.read_only() or path == database.default_path().resolve()
    return {} if is_unnamed else {"store": str(path)}


@dataclass(frozen=True)
class _Opened:
    """Its repr is the Python expression that opens a run under its view."""

    run: ViewedRun

    def __repr__(self) -> str:
        view = {name: value for name, value in self.run.changed_settings.items() if name in _OF_THE_VIEW}
        return python_call("depthcal.open_run", self.run.id, **view, **_store())


def call(run: ViewedRun, name: str, /, *positional: object, **options: object) -> str:
    """Return a call of a method of `Run`, with the run's bins and fitting among its arguments."""
    settings = {name: value for name, value in run.changed_settings.items() if name not in _OF_THE_VIEW}
    return python_call(name, *positional, **options, **settings)


def _show(command: str, python: str) -> None:
    lines = [command, f"import depthcal\n\n{python}"]
    show.folded("Get these numbers from the command line or from Python", code=lines)


def show_study(runs: Sequence[ViewedRun]) -> None:
    """Show how to get a study of these runs, under the default settings."""
    ids = [run.id for run in runs]
    _show(command_line("study", *ids, **_store()), python_call("depthcal.study", ids, **_store()))


def show_both(run: ViewedRun, command: Sequence[str], flags: JsonObject, python: str) -> None:
    """Show a command of `depthcal` with the run's settings, and the expression `python` on the opened run."""
    _show(
        command_line(*command, **flags, **run.changed_settings, **_store()),
        f"run = {_Opened(run)!r}\nrun.{python}",
    )


def show_command(run: ViewedRun, name: str, **options: object) -> None:
    """Show a command that a method of `Run` is named after."""
    show_both(run, [name, run.id], options, call(run, name, **options))


def show_table(run: ViewedRun, name: TableName, against: Sequence[ViewedRun] = (), **options: object) -> None:
    """Show how to export the table of this name."""
    flags = {"format": "csv", "table": name, "out": f"{name}.csv"} | options
    python = call(run, "table", name, against=tuple(map(_Opened, against)), **options)
    show_both(run, ["export", run.id, *(other.id for other in against)], flags, python)
