"""Give a run that was shared without its text the text of the user's copy of the benchmark."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from depthcal import questions
from depthcal.ingest.measuring.plan import tasks_of
from depthcal.records.errors import InputError
from depthcal.records.file_options import FileOptions
from depthcal.records.questions import ItemKey, Task
from depthcal.records.runs import RunInfo
from depthcal.store import Store, reading, writing
from depthcal.store.reading import CachedItem


def _under_the_run_s_ids(tasks: Sequence[Task], held: Mapping[ItemKey, CachedItem]) -> Iterator[Task]:
    """Yield the tasks that the run holds under another id, as when its copy of the benchmark had no ids."""
    keys = {task.key for task in tasks}
    by_content = {(task.question.language, task.digest): task for task in tasks}
    for key, item in held.items():
        language, item_id, digest = key
        if key not in keys and (task := by_content.get((language, digest))):
            yield replace(task, question=replace(task.question, id=item_id, subject=item.subject))


def attach(store: Store, info: RunInfo, data: Path | None, options: FileOptions) -> int:
    """Add the text in `data`, a benchmark's folder or a user's file. Return how many items got theirs."""
    spec = info.spec
    if spec is None:
        raise InputError(f"The run {info.run} was imported from a table, and has no benchmark to attach.")
    own_file = data is not None and data.is_file() and not questions.is_named(spec.benchmark)
    name = str(data) if own_file else spec.benchmark
    options = replace(
        options,
        sheet=options.sheet or spec.sheet,
        columns=options.columns or spec.columns,
        labels=spec.labels or (),
    )
    benchmark = questions.open_benchmark(name, data, options, spec.template)
    offered = [code for code in info.languages if code in benchmark.languages()]
    if offered:
        benchmark.prepare(offered)
    held = reading.cached_items(store, info.run)
    tasks = tasks_of(benchmark, offered, spec)
    return writing.attach_text(store, info.run, [*tasks, *_under_the_run_s_ids(tasks, held)])
