"""Work out which part of a request the store already has, and which must be measured."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from depthcal import questions
from depthcal.ingest import requests
from depthcal.ingest.measuring import identity
from depthcal.ingest.measuring.request import Request
from depthcal.models import sources
from depthcal.models.locating import ModelSource
from depthcal.questions import prompts
from depthcal.questions.own_file import QuestionFile
from depthcal.questions.selection import choose_languages, select
from depthcal.questions.source import Benchmark
from depthcal.records.errors import InputError, setting
from depthcal.records.hashing import fingerprint
from depthcal.records.questions import LETTERS, ItemKey, Task
from depthcal.records.runs import RunInfo, RunSpec
from depthcal.store import Store, reading
from depthcal.store.reading import CachedItem


@dataclass(slots=True, kw_only=True)
class Plan:
    """A request's questions, divided into those that are cached and those to measure."""

    source: sources.Source
    info: RunInfo
    spec: RunSpec
    benchmark: Benchmark
    metadata: dict[str, str]
    notices: list[str]
    missing: list[Task] = field(default_factory=list)
    cached: int = 0
    skipped: int = 0  # already known to be too long
    relisted: list[Task] = field(default_factory=list)  # cached, but not on the list as they are now
    borrowed: dict[ItemKey, CachedItem] = field(default_factory=dict)  # cached under another run or id
    dropped: list[ItemKey] = field(default_factory=list)  # on the list, but no longer in the source


def tasks_of(
    benchmark: Benchmark, codes: Sequence[str], spec: RunSpec, limit: int | None = None
) -> list[Task]:
    """Return a run's tasks. Where the prompt shows the subject, the digest holds it too."""
    tasks = select(benchmark, codes, limit=limit, shots=spec.shots, seed=spec.seed)
    if not prompts.shows_subject(spec.template):
        return tasks

    def with_subjects(task: Task) -> Task:
        subjects = [question.subject for question in (task.question, *task.shots)]
        return replace(task, digest=fingerprint(task.digest, subjects))

    return [with_subjects(task) for task in tasks]


def _is_enough(request: Request, store: Store) -> Callable[[CachedItem], bool]:
    """Return a test of whether a cached item gives all that the request asks for."""
    is_whole = cache(lambda run, name: store.side_folder(run).is_whole(name))

    def is_enough(held: CachedItem) -> bool:
        if held.skipped:
            return held.skipped == "too long"  # NaN is tried again
        has_states = request.states != "all" or is_whole(held.run, held.side_file)
        return has_states and held.samples >= request.samples

    return is_enough


def _donors(
    store: Store, plan: Plan, is_enough: Callable[[CachedItem], bool]
) -> dict[tuple[str, str], CachedItem]:
    """Return the items that any run has measured under the plan's settings, by language and digest."""
    alike = [info for info in store.runs() if info.spec and info.spec.measures_like(plan.spec)]
    if alike and not plan.info.layers:
        plan.info = replace(plan.info, layer_numbers=alike[0].layer_numbers, model_info=alike[0].model_info)
    every = (
        held for info in alike for held in reading.cached_items(store, info.run).values() if is_enough(held)
    )
    return {(held.key[0], held.key[2]): held for held in sorted(every, key=lambda held: bool(held.side_file))}


def _is_current(held: CachedItem, task: Task) -> bool:
    return held.listed and held.has_text and held.subject == task.question.subject


def _sort_tasks(
    plan: Plan, request: Request, store: Store, tasks: list[Task], own: dict[ItemKey, CachedItem]
) -> None:
    is_enough = _is_enough(request, store)
    donors = cache(lambda: _donors(store, plan, is_enough))
    for task in tasks:
        held = own.get(task.key)
        if held is None or not is_enough(held):
            held = donors().get((task.question.language, task.digest))
            if held is None:
                plan.missing.append(task)
                continue
            plan.borrowed[task.key] = held
        if held.skipped:
            plan.skipped += 1
        else:
            plan.cached += 1
        if task.key in plan.borrowed or not _is_current(held, task):
            plan.relisted.append(task)


def _with_thoughts(plan: Plan, store: Store) -> list[Task]:
    """Return the missing tasks, each with the longest thought that any budget has stored for it."""
    alike = [
        info.run
        for info in store.runs()
        if info.spec and info.think and replace(info.spec, think=plan.spec.think).measures_like(plan.spec)
    ]
    thoughts = reading.longest_thoughts(store, alike)
    return [
        replace(task, thought=thoughts.get((task.question.language, task.digest), ()))
        for task in plan.missing
    ]


def _follow_edits(plan: Plan, asked: list[Task], own: dict[ItemKey, CachedItem]) -> None:
    """Find the listed questions that their source has changed or lost.

    A user's file is followed in all its languages, whichever were asked for.
    """
    listed = {key[:2]: held for key, held in own.items() if held.listed}
    current = {task.key[:2]: task for task in asked}
    if isinstance(plan.benchmark, QuestionFile) and listed:
        file, spec = plan.benchmark, plan.spec
        codes = [code for code in file.languages() if len(file.questions(code)) > spec.shots]
        current = {task.key[:2]: task for task in tasks_of(file, codes, spec)}
        plan.dropped += [held.key for question, held in listed.items() if question not in current]
    seen_to = {task.key for task in asked}
    for question, task in current.items():
        held = listed.get(question)
        if held and held.key != task.key:
            plan.dropped.append(held.key)
        elif held and task.key not in seen_to and not _is_current(held, task):
            plan.relisted.append(task)


def _spec(request: Request, benchmark: Benchmark, source: sources.Source) -> RunSpec:
    """Return the run's settings, with the dtype still to be chosen."""
    short, by_text = benchmark.short_answer, request.scoring == "text"
    base, tokenizer = (source.base, source.tokenizer) if isinstance(source, ModelSource) else (None, None)
    served, [think] = isinstance(source, sources.Served), request.budgets
    return RunSpec(
        revision=source.revision,
        base=base.revision if base else None,
        tokenizer=tokenizer.revision if tokenizer else None,
        endpoint=source.address if isinstance(source, sources.Served) else None,
        benchmark=benchmark.name,
        columns=benchmark.columns,
        wording=prompts.WORDING_VERSION,
        system=request.system or None,
        template=request.template,
        shots=request.shots,
        seed=request.seed,
        chat=request.chat,
        scoring="text" if by_text else None,
        labels=benchmark.labels or None,
        orders=request.orders if request.orders > 1 else None,
        # Where many tokens are decoded, a second lens would nearly double the cost.
        lens=request.resolved_lens() if short or by_text or served else None,
        max_new_tokens=request.max_new_tokens if short else None,
        think=think or None,
        sampling=source.sampling if think and isinstance(source, sources.Loaded) else None,
    )


def _notices(benchmark: Benchmark, codes: list[str]) -> list[str]:
    notices = list(dict.fromkeys(benchmark.notices))
    if benchmark.understood:
        notices.insert(0, benchmark.understood.notice)
    if benchmark.shuffles:
        notices.append(
            "The right option is always in the same place, so the options are shuffled by the seed."
        )
    short = benchmark.short_answer
    if unworded := [code for code in codes if not prompts.has_wording(code, short_answer=short)]:
        notices.append(f"No prompt wording is shipped for {', '.join(unworded)}: English is used.")
    return notices


def _check_letters_suffice(tasks: list[Task], spec: RunSpec) -> None:
    most = max((len(task.question.options) for task in tasks), default=0)
    if most > len(LETTERS) and not spec.by_text:
        raise InputError(
            f"A question has {most} options, and there are {len(LETTERS)} letters. Score the options' own "
            f"words with {setting('scoring', 'text')}."
        )


def make(request: Request, store: Store, swap: int | None = None) -> Plan:
    """Find the request's run, and sort its questions into those that are cached and those that are not.

    The request has one budget of thought. `swap` says which of the models that have had a served name
    is meant. None is the first.
    """
    benchmark = questions.open_benchmark(
        request.benchmark, request.folder, request.file_options, request.template
    )
    codes = choose_languages(benchmark, request.languages)
    benchmark.prepare(codes)
    request.check_fits(short_answer=benchmark.short_answer, has_labels=bool(benchmark.labels))
    if request.template is not None:
        by_letter = not benchmark.short_answer and request.scoring == "letters"
        prompts.check_template(request.template, needs_options=by_letter)
    given, shard = request, request.shard_slice
    if benchmark.short_answer:
        request = replace(request, states="none")
    source = sources.identify(request.model_ref, store.get_metadata, request.revision)
    wanted = replace(_spec(request, benchmark, source), swap=swap)
    wanted, of_rendering = identity.with_rendering(store, request, source, wanted)
    info, of_run = identity.find_run(store, request, source, wanted, benchmark)
    spec = info.spec
    assert spec is not None
    info = replace(
        info, lens=request.resolved_lens(info.lens), request=requests.of_measuring(given, info.run)
    )
    own = reading.cached_items(store, info.run)
    tasks = tasks_of(benchmark, codes, spec, request.limit)[shard]
    _check_letters_suffice(tasks, spec)
    plan = Plan(
        source=source,
        info=info,
        spec=spec,
        benchmark=benchmark,
        metadata=source.metadata | of_rendering | of_run,
        notices=_notices(benchmark, codes),
    )
    _sort_tasks(plan, request, store, tasks, own)
    _follow_edits(plan, tasks, own)
    if spec.think and plan.missing:
        plan.missing = _with_thoughts(plan, store)
    return plan
