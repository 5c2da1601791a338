"""Work out a run's identity, and what of it is not in the store yet."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import cast

from depthcal import datasets, prompts
from depthcal.datasets.selection import Task, choose_languages, select
from depthcal.datasets.source import Benchmark
from depthcal.errors import InputError
from depthcal.measure import models
from depthcal.records import Dtype, FileOptions, Lens, RunSpec, States, fingerprint
from depthcal.store import Store


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """What a user asks to have measured."""

    model: str
    benchmark: str = "atlas"
    data: Path | None = None
    languages: Sequence[str] | None = None
    limit: int | None = None
    shots: int = 0
    seed: int = 0
    chat: bool = True
    system: str | None = None
    template: str | None = None
    dtype: Dtype | None = None
    lens: Lens = "normed"
    states: States = "auto"
    samples: int = 0  # for self-consistency
    max_new_tokens: int = 24
    file: FileOptions = field(default_factory=FileOptions)
    shard: tuple[int, int] = (1, 1)  # this part, of so many
    ray: str | None = None
    workers: int | None = None
    revision: str | None = None
    device: str | None = None
    trust_remote_code: bool = False


@dataclass(slots=True, kw_only=True)
class Plan:
    source: models.ModelSource
    spec: RunSpec
    benchmark: Benchmark
    remember: dict[str, str]
    notices: list[str]
    missing: list[Task] = field(default_factory=list)
    cached: list[Task] = field(default_factory=list)
    textless: list[Task] = field(default_factory=list)  # cached, but stored without their text
    graded: dict[tuple[str, str], tuple[str, bool]] = field(default_factory=dict)  # answer, verdict
    skipped: int = 0  # already known to be too long
    removed: list[tuple[str, str]] = field(default_factory=list)  # no longer in the user's file


def _dtype(request: Request, store: Store, remember: dict[str, str], revision: str) -> Dtype:
    if request.dtype:
        return request.dtype
    key = f"dtype {revision}"
    if (known := store.recall(key)) is None:
        from depthcal.engine import loading

        known = remember[key] = loading.native_dtype(loading.pick_device(request.device))
    return cast(Dtype, known)


def _file_identity(path: Path, tasks: list[Task], store: Store, remember: dict[str, str]) -> str:
    """The benchmark name for a user's file: its file name, numbered if another file has it.

    A file is the same benchmark as before if it lies in the same place or still shares a question.
    """
    key = f"file {fingerprint(str(path.resolve()))}"
    if known := store.recall(key):
        return known
    digests = {task.digest for task in tasks}
    runs = store.runs()
    name, number = path.name, 1
    while same_name := [info.run for info in runs if info.benchmark == name]:
        if any(row["digest"] in digests for run in same_name for row in store.index(run)):
            break
        number += 1
        name = f"{path.name} ({number})"
    remember[key] = name
    return name


def make(request: Request, store: Store) -> Plan:
    if request.limit is not None and request.limit < 1:
        raise InputError("--limit must be 1 or more. Leave it out to measure every question.")
    if request.shots < 0:
        raise InputError("--shots must be 0 or more.")
    benchmark = datasets.open_benchmark(request.benchmark, request.data, request.file)
    short = benchmark.short_answer
    if request.template is not None:
        prompts.check_template(request.template, short_answer=short)
    if request.samples and not short:
        raise InputError("--samples applies to short-answer benchmarks only. Leave it out.")
    chosen = choose_languages(benchmark, request.languages)
    tasks = select(benchmark, chosen, limit=request.limit, shots=request.shots, seed=request.seed)
    source = models.locate(request.model, store, request.revision)
    remember = {source.memory_key: source.revision}
    if source.folder:
        remember[f"place {source.revision}"] = str(source.folder)
    own_file = benchmark.path
    spec = RunSpec(
        revision=source.revision,
        benchmark=_file_identity(own_file, tasks, store, remember) if own_file else benchmark.name,
        wording=prompts.WORDING_VERSION,
        system=request.system or None,
        template=request.template,
        shots=request.shots,
        seed=request.seed,
        chat=request.chat,
        lens=request.lens,
        dtype=_dtype(request, store, remember, source.revision),
        max_new_tokens=request.max_new_tokens if short else None,
    )
    notices = list(dict.fromkeys(benchmark.notices))
    if unworded := [code for code in chosen if not prompts.has_wording(code, short_answer=short)]:
        notices.append(f"No prompt wording is shipped for {', '.join(unworded)}: English is used.")
    plan = Plan(source=source, spec=spec, benchmark=benchmark, remember=remember, notices=notices)

    stored = {(row["language"], row["item"]): row for row in store.index(spec.key)}
    has_states = cache(lambda name: name is not None and store.states(spec.key).is_whole(name))
    wants_states = request.states == "all" and not short
    part, parts = request.shard
    for task in tasks[part - 1 :: parts]:
        row = stored.get(task.key)
        if row is None or row["digest"] != task.digest or row["reason"] == "not finite":
            plan.missing.append(task)
        elif row["reason"]:
            plan.skipped += 1
        elif row["samples"] < request.samples or (wants_states and not has_states(row["state_file"])):
            plan.missing.append(task)
            if row["graded"] is not None:
                plan.graded[task.key] = (row["answer"], row["graded"])
        else:
            plan.cached.append(task)
            if not row["has_text"]:
                plan.textless.append(task)
    if own_file and stored:
        whole = select(benchmark, chosen, limit=None, shots=request.shots, seed=request.seed)
        present = {task.key for task in whole}
        plan.removed = [key for key in stored if key[0] in chosen and key not in present]
    return plan
