"""Commands that run or download a model."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from depthcal.cli import options as o
from depthcal.errors import InputError
from depthcal.records.runs import Dtype, KeepStates
from depthcal.records.views import Tail

_PROMPT, _MACHINE, _SHORT = "The prompt", "The machine", "Short answers"


def _text_or_file(value: str | None) -> str | None:
    """A shell makes line breaks hard to type, so a backslash and n stand for one."""
    if value is None or not value.startswith("@"):
        return value and value.replace("\\n", "\n")
    from depthcal.cli import output
    from depthcal.files.text import read_text

    text, notices = read_text(Path(value[1:]).expanduser())
    for notice in notices:
        output.note(notice)
    return text.replace("\r\n", "\n").strip()


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]+)/([0-9]+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(
            f"--shard {text} is not a part of a whole. Give I/N with I from 1 to N, such as 2/8."
        )
    return int(match[1]), int(match[2])


@dataclass(frozen=True)
class WhatFlags:
    """Which model is asked which questions, and what is kept."""

    model: o.Model
    benchmark: o.Benchmark = "atlas"
    data: o.Data = None
    languages: o.Languages = None
    limit: Annotated[int | None, Option(help="Questions per language. Default: all.")] = None
    lens: Annotated[
        Tail | None, Option(help="The run's own lens: through the final norm (default), or without it.")
    ] = None
    states: Annotated[KeepStates, Option(help="Keep hidden states and attention; auto does within 8 GB.")] = (
        "auto"
    )
    preset: o.Preset = None
    revision: o.Revision = None
    seed: Annotated[int, Option(min=0, help="Of the questions' order, the shots and the samples.")] = 0
    full: Annotated[
        bool,
        Option("--full", help="Measure beside a run that an earlier release began, and do not extend it."),
    ] = False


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
        int | None, Option(min=1, help="Ray actors. Default: one per GPU.", rich_help_panel=_MACHINE)
    ] = None
    shard: Annotated[str, Option(metavar="I/N", help="Measure one part of N.", rich_help_panel=_MACHINE)] = (
        "1/1"
    )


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
    from depthcal.backends.base import Machine
    from depthcal.cli import output
    from depthcal.measuring import runner
    from depthcal.measuring.request import Request
    from depthcal.store.demo import open_store

    request = Request(
        model=what.model,
        benchmark=what.benchmark,
        data=what.data,
        languages=o.names("--languages", what.languages),
        limit=what.limit,
        lens=what.lens or ("raw" if what.preset else "normed"),
        states=what.states,
        revision=what.revision,
        seed=what.seed,
        full=what.full,
        shots=prompt.shots,
        chat=prompt.chat,
        system=_text_or_file(prompt.system),
        template=_text_or_file(prompt.template),
        samples=prompt.samples,
        max_new_tokens=prompt.max_new_tokens,
        dtype=machine.dtype,
        shard=_shard(machine.shard),
        file=file.options,
        machine=Machine(
            device=machine.device,
            trust_remote_code=machine.trust_remote_code,
            ray=machine.ray,
            workers=machine.workers,
        ),
    )
    with output.Bar("Measuring") as bar:
        report = runner.run(request, open_store(store), bar)
    if json:
        output.print_json(asdict(report))
        return
    print(
        f"Run {report.run}: {report.computed:,} computed, {report.cached:,} cached, {report.skipped:,} "
        "skipped."
    )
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
    from depthcal.backends import models
    from depthcal.questions.selection import choose_languages
    from depthcal.store import Store

    opened = questions.open_benchmark(benchmark)
    chosen = choose_languages(opened, o.names("--languages", languages))
    count = sum(len(opened.questions(code) + opened.examples(code)) for code in chosen)
    source = models.locate(model, Store(store).recall, revision)
    models.fetch(source)
    print(f"{source.name} at {source.revision} and {count:,} questions are on this machine.")
