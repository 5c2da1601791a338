"""Sources of `Question`s: the atlas, published benchmarks, and a user's own file."""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from depthcal.questions import prompts
from depthcal.questions.source import Benchmark
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions

if TYPE_CHECKING:
    from depthcal.files.memory import InMemory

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
    "nq-open": "english_qa:NqOpen",
    "triviaqa": "english_qa:TriviaQa",
    "webquestions": "english_qa:WebQuestions",
    "hotpotqa": "english_qa:HotpotQa",
    "2wikimultihopqa": "english_qa:TwoWikiMultihopQa",
    "strategyqa": "english_qa:StrategyQa",
}
HUB_PREFIX = "hf:"


def is_named(benchmark: object) -> bool:
    """Return whether this names a built-in benchmark or a data set on the Hub, not a user's table."""
    return isinstance(benchmark, str) and (
        benchmark.lower() in BENCHMARKS or benchmark.startswith(HUB_PREFIX)
    )


def open_benchmark(
    name: str | InMemory,
    folder: Path | None = None,
    options: FileOptions | None = None,
    template: str | None = None,
) -> Benchmark:
    """Open a user's table, or a named benchmark from its official source or from `folder`.

    The questions of a table keep the columns that the prompt's `template` names.
    """
    if isinstance(name, str) and name.lower() in BENCHMARKS:
        if options and options.labels:
            raise InputError(f"{name} has its own answers. Leave {setting('labels')} out.")
        prompts.check_fields(template)
        module, _, class_name = BENCHMARKS[name.lower()].partition(":")
        return getattr(import_module(f"{__name__}.{module}"), class_name)(folder)
    options = replace(options or FileOptions(), shown=prompts.named_columns(template))
    if isinstance(name, str) and name.startswith(HUB_PREFIX):
        from depthcal.questions.hub import HubDataset

        return HubDataset(name, folder, options)
    source = Path(name).expanduser() if isinstance(name, str) else name
    if isinstance(source, Path) and not source.is_file():
        raise InputError(
            f"{name!r} is neither a file nor a benchmark. Give the path of a question file, hf:OWNER/NAME, "
            f"or one of: {', '.join(BENCHMARKS)}."
        )
    from depthcal.questions.own_file import QuestionFile

    return QuestionFile(source, options)
