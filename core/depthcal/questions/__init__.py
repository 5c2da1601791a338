"""From rows to `Question`s: the atlas, published benchmarks, and a user's own file."""

from importlib import import_module
from pathlib import Path

from depthcal.errors import InputError
from depthcal.questions.source import Benchmark
from depthcal.records.files import FileOptions

# Each name's module and class. They are imported on use, which keeps `--help` quick.
BENCHMARKS = {
    "atlas": "atlas:Atlas",
    "atlas-open": "atlas:AtlasOpen",
    "mmmlu": "mmlu:Mmmlu",
    "mmlu": "mmlu:Mmlu",
    "global-mmlu": "mmlu:GlobalMmlu",
    "global-mmlu-lite": "mmlu:GlobalMmluLite",
    "belebele": "belebele:Belebele",
    "xcopa": "xcopa:Xcopa",
    "mkqa": "short_answers:Mkqa",
    "mlingconf-sciq": "short_answers:MlingConfSciq",
    "mlingconf-common": "short_answers:MlingConfCommon",
    "mlingconf-triviaqa": "short_answers:MlingConfTriviaqa",
}


def open_benchmark(name: str, folder: Path | None = None, options: FileOptions | None = None) -> Benchmark:
    """A benchmark by name, from its official source or `folder`; or a user's file by path."""
    if name.lower() in BENCHMARKS:
        module, _, kind = BENCHMARKS[name.lower()].partition(":")
        return getattr(import_module(f"{__name__}.{module}"), kind)(folder)
    path = Path(name).expanduser()
    if path.is_file():
        from depthcal.questions.own_file import QuestionFile

        return QuestionFile(path, options)
    raise InputError(
        f"{name!r} is neither a file nor a benchmark. Give the path of a question file, or one of: "
        f"{', '.join(BENCHMARKS)}."
    )
