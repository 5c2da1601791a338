"""Commands that run or download a model."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from depthcal.cli import options as o
from depthcal.records.hashing import JsonObject
from depthcal.records.runs import Dtype, KeepStates, Scoring, with_budget
from depthcal.records.settings import RecordedLens, as_names, take_fields

if TYPE_CHECKING:
    from depthcal.store import Store

_PROMPT, _MACHINE, _SHORT = "The prompt", "The machine", "Short answers"


def _text_or_file(value: str | None) -> str | None:
    """Return a flag's text, or the text of the file after an @. A backslash and n stand for a line break."""
    if value is None or not value.startswith("@"):
        return value and value.replace("\\n", "\n")
    from depthcal.cli import output
    from depthcal.files.text import read_text

    text, notices = read_text(Path(value[1:]).expanduser())
    for notice in notices:
        output.note(notice)
    return text.replace("\r\n", "\n").strip()


@dataclass(frozen=True)
class WhatFlags:
    """Which model is asked which questions, and what is kept."""

    model: Annotated[
        list[str],
        Option(
            metavar="ID_OR_FOLDER",
            help="A model or an adapter, by Hugging Face id or folder. Give it again for several.",
        ),
    ]
    tokenizer: Annotated[str | None, Option(metavar="ID_OR_FOLDER", help="Default: the model's own.")] = None
    endpoint: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="An OpenAI-compatible server that runs the model. Its key is read from OPENAI_API_KEY.",
        ),
    ] = None
    benchmark: o.Benchmark = "atlas"
    name: o.Name = None
    data: o.Data = None
    languages: o.Languages = None
    limit: Annotated[int | None, Option(help="Questions per language. Default: all.")] = None
    lens: Annotated[
        RecordedLens | None,
        Option(help="The run's own lens: through the final norm (default), or without it."),
    ] = None
    states: Annotated[KeepStates, Option(help="Keep hidden states and attention; auto does within 8 GB.")] = (
        "auto"
    )
    preset: o.Preset = None
    revision: o.Revision = None
    seed: Annotated[int, Option(min=0, help="Of the questions' order, the shots, thoughts and samples.")] = 0


@dataclass(frozen=True)
class PromptFlags:
    """How the model is asked."""

    shots: Annotated[int, Option(help="Solved examples before each question.", rich_help_panel=_PROMPT)] = 0
    chat: Annotated[
        bool, Option(help="Use the model's chat template, if it has one.", rich_help_panel=_PROMPT)
    ] = True
    system: Annotated[str | None, Option(help="A system prompt, or @FILE.", rich_help_panel=_PROMPT)] = None
    template: Annotated[
        str | None,
        Option(
            help="With {question} and {options}, or @FILE. A last line without fields is the answer cue.",
            rich_help_panel=_PROMPT,
        ),
    ] = None
    scoring: Annotated[
        Scoring, Option(help="Score the options' letters, or their own words.", rich_help_panel=_PROMPT)
    ] = "letters"
    labels: Annotated[
        str | None,
        Option(
            metavar="a,b,...",
            help="The options of every row, for a file of texts and labels.",
            rich_help_panel=_PROMPT,
        ),
    ] = None
    orders: Annotated[
        int,
        Option(
            metavar="N",
            min=1,
            help="Ask under N rotations of the options, and take the mean.",
            rich_help_panel=_PROMPT,
        ),
    ] = 1
    think: Annotated[
        str,
        Option(
            metavar="N[,N...]",
            help="Let the model think for at most N tokens first. Each budget is a run; 0 is the plain one.",
            rich_help_panel=_PROMPT,
        ),
    ] = "0"
    samples: Annotated[
        int, Option(min=0, max=1000, help="Sampled answers for self-consistency.", rich_help_panel=_SHORT)
    ] = 0
    max_new_tokens: Annotated[int, Option(min=1, help="The longest answer.", rich_help_panel=_SHORT)] = 24


@dataclass(frozen=True)
class MachineFlags:
    """Where the model runs."""

    dtype: Annotated[
        Dtype | None, Option(help="Default: bfloat16 where it is native.", rich_help_panel=_MACHINE)
    ] = None
    device: Annotated[
        str | None, Option(help="cpu, mps, cuda (all cards) or cuda:N.", rich_help_panel=_MACHINE)
    ] = None
    trust_remote_code: Annotated[
        bool, Option("--trust-remote-code", help="Let the model run its own code.", rich_help_panel=_MACHINE)
    ] = False
    ray: Annotated[
        str | None, Option(metavar="ADDRESS|local", help="Spread the run over Ray.", rich_help_panel=_MACHINE)
    ] = None
    workers: Annotated[
        int | None,
        Option(
            min=1,
            help="Ray actors, or requests to a server at once. Default: one per GPU, or 8.",
            rich_help_panel=_MACHINE,
        ),
    ] = None
    shard: Annotated[str, Option(metavar="I/N", help="Measure one part of N.", rich_help_panel=_MACHINE)] = (
        "1/1"
    )


def _print_budgets(store: "Store", runs: list[str]) -> None:
    from depthcal.api import studying, thinking
    from depthcal.cli import output
    from depthcal.display import columns
    from depthcal.display.sentences import thinking as sentences
    from depthcal.records.settings import Settings

    for budgets in thinking.among(studying.open_runs(store, runs, Settings())).values():
        output.print_table(budgets.table.to_dict("records"), columns.THINKING, "In percent.")
        print(sentences.effect(budgets.verdict), sentences.basis(budgets.verdict))


def run(
    what: WhatFlags,
    prompt: PromptFlags,
    machine: MachineFlags,
    file: o.FileFlags,
    store: o.Store = None,
    json: o.Json = False,
) -> None:
    """Measure every layer of a model. Only what the store lacks is computed.

    Example: depthcal run --model google/flan-t5-base --languages en,de,sw --limit 200
    """
    from depthcal.cli import output
    from depthcal.ingest.measuring import runner
    from depthcal.ingest.measuring.request import Request
    from depthcal.models import sources
    from depthcal.store.demo import open_store

    texts: JsonObject = {"system": _text_or_file(prompt.system), "template": _text_or_file(prompt.template)}
    request = take_fields(Request, o.given(what, prompt, machine, file) | texts | {"model": what.model[0]})
    opened, models, reports = open_store(store), list(dict.fromkeys(what.model)), list[JsonObject]()
    for model in models if len(models) > 1 else ():  # a misspelt one is found now, and not after hours
        sources.identify(replace(request.model_ref, model=model), opened.get_metadata, request.revision)
    for model in models:
        name = f"{what.name}: {Path(model).name}" if what.name and len(models) > 1 else what.name
        with output.Bar("Measuring") as bar:
            by_budget = runner.run_budgets(replace(request, model=model, name=name), opened, bar)
        reports += map(asdict, by_budget)
        for budget, report in () if json else zip(request.budgets, by_budget, strict=True):
            print(
                f"{with_budget(f'Run {report.run}', budget)}: {report.computed:,} computed, "
                f"{report.cached:,} cached, {report.skipped:,} skipped."
            )
        filled = [report.run for report in by_budget if report.computed + report.cached]
        if len(filled) > 1 and not json:
            _print_budgets(opened, filled)
    if json:
        output.print_json(reports if len(what.model) > 1 or "," in prompt.think else reports[0])
    else:
        print("See it with `depthcal metrics`, `depthcal compare` or `depthcal serve`.")


def fetch(
    model: o.Model,
    benchmark: o.Benchmark = "atlas",
    languages: o.Languages = None,
    revision: o.Revision = None,
    store: o.Store = None,
) -> None:
    """Download a model and a benchmark now, to run them later with no network.

    Example: depthcal fetch --model Qwen/Qwen2.5-7B-Instruct --benchmark mmmlu
    """
    from depthcal import questions
    from depthcal.models import locating
    from depthcal.questions.selection import choose_languages
    from depthcal.store import Store

    opened = questions.open_benchmark(benchmark)
    chosen = choose_languages(opened, as_names(languages, "languages"))
    count = sum(len(opened.questions(code) + opened.examples(code)) for code in chosen)
    source = locating.locate(model, Store(store).get_metadata, revision)
    locating.fetch(source)
    print(f"{source.name} at {source.revision} and {count:,} questions are on this machine.")
