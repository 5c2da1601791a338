"""The command that applies a calibrator to a file without labels."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from depthcal.cli import options as o
from depthcal.cli.checking import BROKEN_PROMISE
from depthcal.records.file_options import DecimalMark, Missing, ScoreKind

_FILE, _MODEL = "Reading your file (default: as when it was fitted)", "Finding the model"


@dataclass(frozen=True)
class TrafficFlags:
    """How to read a file without labels."""

    encoding: Annotated[
        str | None, Option(help="Such as cp1252, where the guess is wrong.", rich_help_panel=_FILE)
    ] = None
    sheet: Annotated[str | None, Option(help="Which sheet of a workbook.", rich_help_panel=_FILE)] = None
    columns: Annotated[
        str | None,
        Option(metavar="FIELD=COLUMN,...", help="Which column holds which field.", rich_help_panel=_FILE),
    ] = None
    language: Annotated[
        str | None, Option(help="The language of rows that name none.", rich_help_panel=_FILE)
    ] = None
    scores: Annotated[ScoreKind | None, Option(help="What the scores are.", rich_help_panel=_FILE)] = None
    missing: Annotated[
        Missing | None,
        Option(help="Abstain on a row with an empty score, or read that as 0.", rich_help_panel=_FILE),
    ] = None
    scale: Annotated[
        float | None, Option(metavar="N", help="The confidence that means certainty.", rich_help_panel=_FILE)
    ] = None
    decimal: Annotated[DecimalMark | None, Option(help="The decimal mark.", rich_help_panel=_FILE)] = None


@dataclass(frozen=True)
class ModelFlags:
    """Where a calibrator's model is, as `load_calibrator` takes it."""

    model: Annotated[
        str | None,
        Option(
            metavar="ID_OR_FOLDER",
            help="Where the measured model is, if it has moved.",
            rich_help_panel=_MODEL,
        ),
    ] = None
    tokenizer: Annotated[
        str | None,
        Option(
            metavar="ID_OR_FOLDER", help="Likewise, for a run that was given one.", rich_help_panel=_MODEL
        ),
    ] = None
    endpoint: Annotated[
        str | None,
        Option(metavar="URL", help="The server to ask, for a served model.", rich_help_panel=_MODEL),
    ] = None
    device: Annotated[str | None, Option(help="cpu, mps, cuda or cuda:N.", rich_help_panel=_MODEL)] = None
    trust_remote_code: Annotated[
        bool, Option("--trust-remote-code", help="Let the model run its own code.", rich_help_panel=_MODEL)
    ] = False


def apply(
    calibrator: o.Calibrator,
    file: Annotated[Path, Argument(help="Questions or predictions, in the columns that fitting took.")],
    out: Annotated[Path, Option(help="The file to write: csv, tsv, xlsx, parquet or jsonl.")],
    reading: TrafficFlags,
    where: ModelFlags,
    force: Annotated[bool, Option("--force", help="Replace a file that is not an unedited export.")] = False,
    json: o.Json = False,
) -> None:
    """Add the columns answer, confidence and abstain to a file without labels. Exit with 3 on drift.

    Example: depthcal apply calibrator.json today.csv --out answered.csv
    """
    from depthcal.api.calibrator import load_calibrator, traffic
    from depthcal.cli import output
    from depthcal.display import columns
    from depthcal.display.sentences import calibrators

    loaded = load_calibrator(calibrator, **asdict(where))
    with output.Bar("Applying") as bar:
        applied = traffic.apply_to_file(loaded, file, out, asdict(reading), bar, force=force)
    wrote = f"Wrote {len(applied.added):,} row(s) to {out}."
    if json:
        output.note(wrote)
        output.print_json(output.records(applied.coverage, list(applied.coverage.columns)))
    else:
        caption = "Rates are in percent. A repeat counts once."
        output.print_table(applied.coverage.to_dict("records"), columns.DRIFT, caption)
        print(wrote)
    if applied.drifted:
        output.note(calibrators.drift(applied.drifted))
        raise Exit(BROKEN_PROMISE)
