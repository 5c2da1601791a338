"""Commands that bring measurements into a store."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from depthcal.cli import options as o
from depthcal.errors import InputError
from depthcal.records import Dtype, FileOptions, Lens, States

_PROMPT, _MACHINE, _SHORT = "The prompt", "The machine", "Short answers"


def _codes(languages: str | None) -> list[str] | None:
    if languages is None:
        return None
    if codes := [code.strip() for code in languages.split(",") if code.strip()]:
        return codes
    raise InputError("--languages is empty. Give codes such as en,de, or leave it out.")


def _text_or_file(value: str | None) -> str | None:
    """A shell makes line breaks hard to type, so a backslash and n stand for one."""
    if value is None or not value.startswith("@"):
        return value and value.replace("\\n", "\n")
    from depthcal.datasets.tables import decoding, formats

    path = Path(value[1:]).expanduser()
    return decoding.decode(formats.read_bytes(path), path)[0].replace("\r\n", "\n").strip()


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]+)/([0-9]+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(
            f"--shard {text} is not a part of a whole. Give I/N with I from 1 to N, such as 2/8."
        )
    return int(match[1]), int(match[2])


def run(
    model: o.Model,
    benchmark: o.Benchmark = "atlas",
    data: o.Data = None,
    languages: o.Languages = None,
    limit: Annotated[int | None, Option(help="Questions per language. Default: all.")] = None,
    lens: Annotated[
        Lens | None, Option(help="Read layers through the final norm (default), or without it.")
    ] = None,
    states: Annotated[States, Option(help="Keep hidden states; auto does within 8 GB.")] = "auto",
    preset: o.Preset = None,
    revision: o.Revision = None,
    seed: Annotated[int, Option(min=0, help="Of the questions' order, the shots and the samples.")] = 0,
    shots: Annotated[int, Option(help="Solved examples before each question.", rich_help_panel=_PROMPT)] = 0,
    chat: Annotated[
        bool, Option(help="Use the model's chat template, if it has one.", rich_help_panel=_PROMPT)
    ] = True,
    system: Annotated[str | None, Option(help="A system prompt, or @FILE.", rich_help_panel=_PROMPT)] = None,
    template: Annotated[
        str | None,
        Option(
            help="With {question} and {options}, or @FILE. A last line without fields is the answer cue.",
            rich_help_panel=_PROMPT,
        ),
    ] = None,
    samples: Annotated[
        int, Option(min=0, max=1000, help="Sampled answers for self-consistency.", rich_help_panel=_SHORT)
    ] = 0,
    max_new_tokens: Annotated[int, Option(min=1, help="The longest answer.", rich_help_panel=_SHORT)] = 24,
    dtype: Annotated[
        Dtype | None, Option(help="Default: bfloat16 where it is native.", rich_help_panel=_MACHINE)
    ] = None,
    device: Annotated[
        str | None, Option(help="cpu, mps, cuda (all cards) or cuda:N.", rich_help_panel=_MACHINE)
    ] = None,
    trust_remote_code: Annotated[
        bool, Option("--trust-remote-code", help="Let the model run its own code.", rich_help_panel=_MACHINE)
    ] = False,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS|local", help="Spread the run over Ray.", rich_help_panel=_MACHINE)
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, help="Ray actors. Default: one per GPU.", rich_help_panel=_MACHINE)
    ] = None,
    shard: Annotated[
        str, Option(metavar="I/N", help="Measure one part of N.", rich_help_panel=_MACHINE)
    ] = "1/1",
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    answers: o.Answers = None,
    duplicates: o.Duplicates = "refuse",
    language: o.Language = None,
    store: o.Store = None,
    json: o.Json = False,
) -> None:
    """Measure every layer of a model. Only what the store lacks is computed.

    Example: depthcal run --model google/flan-t5-base --languages en,de,sw --limit 200
    """
    from depthcal.cli import output
    from depthcal.measure import runner
    from depthcal.measure.plan import Request
    from depthcal.store.demo import open_store

    request = Request(
        model=model,
        benchmark=benchmark,
        data=data,
        languages=_codes(languages),
        limit=limit,
        shots=shots,
        seed=seed,
        chat=chat,
        system=_text_or_file(system),
        template=_text_or_file(template),
        dtype=dtype,
        lens=lens or ("raw" if preset else "normed"),
        states=states,
        samples=samples,
        max_new_tokens=max_new_tokens,
        file=FileOptions(
            encoding=encoding, sheet=sheet, answers=answers, duplicates=duplicates, language=language
        ),
        shard=_shard(shard),
        ray=ray,
        workers=workers,
        revision=revision,
        device=device,
        trust_remote_code=trust_remote_code,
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
    from depthcal import datasets
    from depthcal.datasets.selection import choose_languages
    from depthcal.measure import models
    from depthcal.store import Store

    opened = datasets.open_benchmark(benchmark)
    chosen = choose_languages(opened, _codes(languages))
    count = sum(len(opened.questions(code) + opened.examples(code)) for code in chosen)
    source = models.locate(model, Store(store), revision)
    models.fetch(source)
    print(f"{source.name} at {source.revision} and {count:,} questions are on this machine.")


def import_(
    files: Annotated[
        list[Path],
        Argument(help="Bundles, prediction tables, graded answers, or harness logs and their folders."),
    ],
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    answers: o.Answers = None,
    duplicates: o.Duplicates = "refuse",
    language: o.Language = None,
    store: o.Store = None,
    json: o.Json = False,
) -> None:
    """Import results that were computed elsewhere.

    Example: depthcal import predictions.xlsx results/ server.depthcal
    """
    from depthcal.cli import output
    from depthcal.measure.importing import import_files
    from depthcal.store.demo import open_store

    told = FileOptions(
        encoding=encoding, sheet=sheet, answers=answers, duplicates=duplicates, language=language
    )
    done = import_files(open_store(store), files, told)
    for notice in (notice for entry in done for notice in entry.notices):
        output.note(notice)
    _report([(entry.run, entry.imported, entry.skipped) for entry in done], json=json)


def _report(done: list[tuple[str, int, int]], *, json: bool) -> None:
    from depthcal.cli import output

    if json:
        output.print_json([dict(zip(("run", "imported", "skipped"), entry, strict=True)) for entry in done])
        return
    for run_id, imported, skipped in done:
        print(f"Run {run_id}: {imported:,} imported, {skipped:,} skipped.")


def demo(store: o.Store = None, json: o.Json = False) -> None:
    """Load the shipped runs into a store. The default store gets them by itself."""
    from depthcal.store import Store
    from depthcal.store import demo as shipped

    _report([(info.run, items, skipped) for info, items, skipped in shipped.load(Store(store))], json=json)


def attach(run: o.Run = None, data: o.Data = None, store: o.Store = None) -> None:
    """Add the questions' text to a run that was shared without it.

    Example: depthcal attach 3fa9 --data MMMLU/
    """
    from depthcal.measure import runner
    from depthcal.store.demo import open_store

    opened = open_store(store)
    info = opened.find(run)
    print(f"Run {info.run}: text attached to {runner.attach(opened, info, data):,} of {info.items:,} items.")
