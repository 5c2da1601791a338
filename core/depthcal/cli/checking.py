"""Commands that test a calibrator, or this installation."""

from typing import Annotated

from typer import Exit, Option

from depthcal.cli import options as o
from depthcal.records.runs import Dtype

BROKEN_PROMISE, CANNOT_TELL = 3, 4  # exit statuses
_LIBRARIES = (
    "depthcal",
    "torch",
    "transformers",
    "accelerate",
    "peft",
    "numpy",
    "pandas",
    "duckdb",
    "streamlit",
)


def check(
    calibrator: o.Calibrator,
    run: o.Run = None,
    store: o.Store = None,
    json: o.Json = False,
) -> None:
    """Test a calibrator on a run of new questions. Exit with 3 if it is broken, and 4 if that is unclear.

    Example: depthcal check calibrator.json 3fa9
    """
    from depthcal.analysis.checking import CheckResult
    from depthcal.api.calibrator import load_calibrator
    from depthcal.api.checking import check as checked
    from depthcal.api.run import open_run
    from depthcal.cli import output
    from depthcal.display import columns
    from depthcal.display.sentences import calibrators

    frozen, opened = load_calibrator(calibrator).frozen, open_run(run, store=store)
    table = checked(frozen, opened, output.Bar("Checking"))
    if json:
        output.print_json(output.records(table, list(table.columns)))
    else:
        caption = f"{frozen.file.method} on {opened.info.title}. Rates are in percent."
        output.print_table(table.to_dict("records"), columns.CHECK, caption)
    for line in calibrators.checked(table):
        output.note(line)
    results = set(table["result"])
    if CheckResult.BROKEN in results:
        raise Exit(BROKEN_PROMISE)
    if CheckResult.UNCLEAR in results or CheckResult.HOLDS not in results:
        raise Exit(CANNOT_TELL)


def _versions() -> dict[str, str | None]:
    import platform
    from importlib.metadata import distributions

    installed = {found.name.lower(): found.version for found in distributions() if found.name}
    machine = {"system": platform.platform(), "python": platform.python_version()}
    return {**machine, **{name: installed.get(name) for name in _LIBRARIES}}


def doctor(
    device: Annotated[str | None, Option(help="Default: the one that a run would take.")] = None,
    dtype: Annotated[Dtype | None, Option(help="Default: the one that a run would take.")] = None,
    json: o.Json = False,
) -> None:
    """Print the versions, device and dtype, and check each fast path against the plain one.

    Nothing is downloaded. Paste its output into a bug report.
    """
    import math

    from depthcal.cli import output
    from depthcal.models.base import has_engine, no_engine

    versions, found = _versions(), None
    if not json:
        for name, version in versions.items():
            print(f"{name:<14}{version or 'not installed'}")
    if has_engine():
        from depthcal.models.engine.checkup import check_up

        found = check_up(device, dtype)
        if found.unused_card:
            output.note(found.unused_card)
    else:
        output.note(no_engine())
    if json:
        checks = [
            {
                "name": c.name,
                "passed": c.passed,
                "error": c.error if math.isfinite(c.error) else None,
                "tolerance": c.tolerance,
            }
            for c in (found.checks if found else ())
        ]
        output.print_json(
            {
                "versions": versions,
                "device": found and found.device,
                "dtype": found and found.dtype,
                "checks": checks,
            }
        )
    elif found:
        print(f"{'device':<14}{found.device} ({found.hardware})\n{'dtype':<14}{found.dtype}\n")
        for each in found.checks:
            verdict = "agrees with the plain pass" if each.passed else "DIFFERS, so runs will not use it"
            print(
                f"{each.name:<22}{verdict} (off by {each.error:.1e}; rounding explains {each.tolerance:.1e})"
            )
