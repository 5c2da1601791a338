"""Options that several commands share. Nothing heavy is imported, so that `--help` is quick."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import (
    FIELDS,
    DecimalMark,
    Duplicates,
    FileOptions,
    Missing,
    Numbering,
    ScoreKind,
)
from depthcal.records.hashing import JsonObject
from depthcal.records.settings import (
    MOST_FOLDS,
    AnswerMode,
    Binning,
    Confidence,
    Lens,
    Match,
    Readout,
    Rule,
    Scope,
    Settings,
    as_names,
)

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_FILE, _READING, _METHODS = "Reading your file", "Reading the run", "Fitting the methods"

Store = Annotated[
    str | None,
    Option(
        "--store",
        envvar="DEPTHCAL_STORE",
        metavar="FILE",
        help="The DuckDB store. Default: one in your data folder.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON value; progress goes to stderr.")]
Run = Annotated[
    str | None,
    Argument(metavar="[RUN]", help="A run's id, or its start. Default: the last measured or imported."),
]
Calibrator = Annotated[Path, Argument(help="A file that `depthcal export --format calibrator` wrote.")]
Preset = Annotated[
    Literal["paper"] | None,
    Option(help="The paper's literal recipe: raw lens, vocabulary read-out, paper rule, one split."),
]
Model = Annotated[str, Option(metavar="ID_OR_FOLDER", help="A Hugging Face model id, or a folder.")]
Benchmark = Annotated[
    str,
    Option(
        metavar="NAME_OR_FILE",
        help="atlas, atlas-open, mmmlu, mmlu, global-mmlu, global-mmlu-lite, belebele, xcopa, mkqa, "
        "mlingconf-sciq, mlingconf-common, mlingconf-triviaqa, nq-open, triviaqa, webquestions, hotpotqa, "
        "2wikimultihopqa, strategyqa, hf:OWNER/NAME[:CONFIG[:SPLIT]], or your own file.",
    ),
]
Name = Annotated[str | None, Option(metavar="TEXT", help="A name for the run.")]
Data = Annotated[
    Path | None, Option(metavar="FOLDER", help="A local copy of the benchmark, in its official layout.")
]
Languages = Annotated[
    str | None, Option(metavar="en,de", help="Codes or English names. Default: the benchmark's own.")
]
Revision = Annotated[
    str | None, Option(help="A branch or commit. Default: the one that the store first saw.")
]

Target = Annotated[
    float,
    Option(
        min=0.001,
        max=0.999,
        help="The error rate to certify abstention thresholds for.",
        rich_help_panel=_METHODS,
    ),
]
MaxLayer = Annotated[
    str | None,
    Option(
        metavar="N|auto",
        help="Use no layer above this one. auto takes the lowest that is shown to be no worse than the whole "
        "model, within 5% of its answer loss.",
        rich_help_panel=_METHODS,
    ),
]


def given(*groups: "DataclassInstance") -> JsonObject:
    """Return the values of these groups of flags by name. A list that names nothing is refused."""
    values = {name: value for group in groups for name, value in asdict(group).items() if value is not None}
    for name in ("languages", "subjects", "fit_on", "labels"):
        if name in values and not as_names(values[name], name):
            raise InputError(f"{setting(name)} is empty. List some between commas, or leave it out.")
    return values


def settings(*groups: "DataclassInstance") -> Settings:
    """Return what these groups of flags say about reading a run and fitting its methods."""
    return Settings(**given(*groups))


@dataclass(frozen=True)
class FileFlags:
    """How to read an ambiguous file."""

    encoding: Annotated[
        str | None, Option(help="Such as cp1252, where the guess is wrong.", rich_help_panel=_FILE)
    ] = None
    sheet: Annotated[str | None, Option(help="Which sheet of a workbook.", rich_help_panel=_FILE)] = None
    columns: Annotated[
        str | None,
        Option(
            metavar="FIELD=COLUMN,...",
            help=f"Which column holds which field: {', '.join(FIELDS)}. A dot reaches into an object, and + "
            "joins columns.",
            rich_help_panel=_FILE,
        ),
    ] = None
    answers: Annotated[
        Numbering | None,
        Option(help="How the gold answers are written, where that is ambiguous.", rich_help_panel=_FILE),
    ] = None
    duplicates: Annotated[
        Duplicates, Option(help="Which to keep of two contents with one id.", rich_help_panel=_FILE)
    ] = "refuse"
    language: Annotated[
        str | None, Option(help="The language of rows that name none.", rich_help_panel=_FILE)
    ] = None

    @property
    def options(self) -> FileOptions:
        """These flags as the readers take them."""
        flags = asdict(self)
        flags["labels"] = as_names(flags.get("labels"), "labels")
        return FileOptions(**flags)


@dataclass(frozen=True)
class ImportFlags(FileFlags):
    """How to read an ambiguous table of predictions."""

    scores: Annotated[
        ScoreKind | None, Option(help="What the scores are, where that is unclear.", rich_help_panel=_FILE)
    ] = None
    missing: Annotated[
        Missing, Option(help="Leave out a row with an empty score, or read that as 0.", rich_help_panel=_FILE)
    ] = "skip"
    scale: Annotated[
        float | None,
        Option(metavar="N", help="The confidence that means certainty, such as 10.", rich_help_panel=_FILE),
    ] = None
    decimal: Annotated[
        DecimalMark | None,
        Option(help="The decimal mark, which decides what 1,234 is.", rich_help_panel=_FILE),
    ] = None
    labels: Annotated[
        str | None,
        Option(
            metavar="a,b,...",
            help="A classifier's classes, in the order of their scores. The positive one is last.",
            rich_help_panel=_FILE,
        ),
    ] = None


@dataclass(frozen=True)
class ViewFlags:
    """How a run is read."""

    lens: Annotated[
        Lens | None,
        Option(help="How a layer before the last is read. Default: the run's own.", rich_help_panel=_READING),
    ] = None
    readout: Annotated[
        Readout | None,
        Option(
            help="Softmax over the option letters (default), or the whole vocabulary.",
            rich_help_panel=_READING,
        ),
    ] = None
    confidence: Annotated[
        Confidence | None,
        Option(help="For short answers. Default: geometric-mean.", rich_help_panel=_READING),
    ] = None
    match: Annotated[
        Match | None,
        Option(help="How short answers are scored. Default: the benchmark's rule.", rich_help_panel=_READING),
    ] = None
    languages: Annotated[
        str | None, Option(metavar="en,de", help="Score these languages alone.", rich_help_panel=_READING)
    ] = None
    subjects: Annotated[
        str | None,
        Option(
            metavar="a,b",
            help="Score these subjects alone. --subjects=-a leaves one out.",
            rich_help_panel=_READING,
        ),
    ] = None


@dataclass(frozen=True)
class BinFlags:
    """How confidences are binned."""

    bins: Annotated[int, Option(help="For ECE.", rich_help_panel=_READING)] = 10
    binning: Annotated[
        Binning, Option(help="Bins of equal width, or of equal size.", rich_help_panel=_READING)
    ] = "width"


@dataclass(frozen=True)
class FittingFlags:
    """How the methods are fitted."""

    preset: Preset = None
    rule: Annotated[
        Rule | None, Option(help="Which layers may be selected. Default: guarded.", rich_help_panel=_METHODS)
    ] = None
    scope: Annotated[
        Scope, Option(help="One best layer for all languages, or one each.", rich_help_panel=_METHODS)
    ] = "global"
    answer: Annotated[
        AnswerMode,
        Option(help="Let a method answer, or only re-score the final answer.", rich_help_panel=_METHODS),
    ] = "own"
    folds: Annotated[
        int | None,
        Option(
            min=1, max=MOST_FOLDS, help="1 is a single split in halves. Default: 5.", rich_help_panel=_METHODS
        ),
    ] = None
    fit_on: Annotated[
        str | None,
        Option(
            metavar="en,de",
            help="Use these languages' labels alone, and score all.",
            rich_help_panel=_METHODS,
        ),
    ] = None
    seed: Annotated[int, Option(min=0, help="Of the folds and the bootstrap.", rich_help_panel=_METHODS)] = 0
