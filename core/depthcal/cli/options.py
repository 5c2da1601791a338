"""Options that several commands share. Nothing heavy is imported, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from depthcal.records import Confidence, Numbering, Readout, Rule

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
        "mlingconf-sciq, mlingconf-common, mlingconf-triviaqa, or your own file.",
    ),
]
Data = Annotated[
    Path | None, Option(metavar="FOLDER", help="A local copy of the benchmark, in its official layout.")
]
Languages = Annotated[
    str | None, Option(metavar="en,de", help="Codes or English names. Default: the benchmark's own.")
]
Revision = Annotated[
    str | None, Option(help="A branch or commit. Default: the one that the store first saw.")
]

Encoding = Annotated[
    str | None, Option(help="Such as cp1252, where it cannot be told.", rich_help_panel=_FILE)
]
Sheet = Annotated[str | None, Option(help="Which sheet of a workbook.", rich_help_panel=_FILE)]
Answers = Annotated[
    Numbering | None,
    Option(help="How the gold answers are written, where that is ambiguous.", rich_help_panel=_FILE),
]
Duplicates = Annotated[
    Literal["refuse", "first", "last"],
    Option(help="Which to keep of two contents with one id.", rich_help_panel=_FILE),
]
Language = Annotated[str | None, Option(help="The language of rows that name none.", rich_help_panel=_FILE)]

ReadAs = Annotated[
    Readout | None,
    Option(
        "--readout",
        help="Softmax over the option letters (default), or the whole vocabulary.",
        rich_help_panel=_READING,
    ),
]
Kind = Annotated[Confidence, Option("--confidence", help="For short answers.", rich_help_panel=_READING)]
Match = Annotated[
    Rule | None,
    Option(
        "--match",
        help="How short answers are scored. Default: the benchmark's rule.",
        rich_help_panel=_READING,
    ),
]

Selection = Annotated[
    Literal["guarded", "paper"] | None,
    Option("--rule", help="Which layers may be selected. Default: guarded.", rich_help_panel=_METHODS),
]
Scope = Annotated[
    Literal["global", "language"],
    Option(help="One best layer for all languages, or one each.", rich_help_panel=_METHODS),
]
AnswerMode = Annotated[
    Literal["own", "keep"],
    Option(
        "--answer", help="Let a method answer, or only re-score the final answer.", rich_help_panel=_METHODS
    ),
]
Folds = Annotated[
    int | None,
    Option(min=1, max=100, help="1 is a single split in halves. Default: 5.", rich_help_panel=_METHODS),
]
Seed = Annotated[int, Option(min=0, help="Of the folds and the bootstrap.", rich_help_panel=_METHODS)]
Target = Annotated[
    float,
    Option(
        min=0.001,
        max=0.999,
        help="The error rate to certify abstention thresholds for.",
        rich_help_panel=_METHODS,
    ),
]
