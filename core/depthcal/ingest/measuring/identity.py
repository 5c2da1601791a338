"""Find the run that a request extends, or describe a new one."""

from dataclasses import replace
from typing import get_args

from depthcal.ingest.measuring.request import Request
from depthcal.models import backends, rendering
from depthcal.models.sources import Loaded, Served, Source
from depthcal.questions.own_file import QuestionFile
from depthcal.questions.selection import select
from depthcal.questions.source import Benchmark
from depthcal.records.errors import InputError
from depthcal.records.hashing import fingerprint
from depthcal.records.runs import Dtype, Kind, RunInfo, RunSpec
from depthcal.store import Store, reading


def _is_of_file(store: Store, info: RunInfo, spec: RunSpec, file: QuestionFile) -> bool:
    """Return whether a run that belongs to no file here, as one from a bundle, was measured on this one."""
    if (spec.benchmark, spec.sheet, spec.source) != (file.name, file.sheet, file.content):
        return False
    listed = {item.key for item in reading.cached_items(store, info.run).values() if item.listed}
    codes = [code for code in file.languages() if len(file.questions(code)) > spec.shots]
    return listed <= {task.key for task in select(file, codes, limit=None, shots=spec.shots, seed=spec.seed)}


def _run_id(spec: RunSpec, source: Source) -> str:
    """Return the id of the run that these settings make. It hashes a server's whole URL."""
    return replace(spec, endpoint=source.url).key if isinstance(source, Served) else spec.key


def _stored(
    store: Store, runs: list[RunInfo], source: Source, spec: RunSpec, benchmark: Benchmark
) -> RunInfo | None:
    if not isinstance(benchmark, QuestionFile):
        return next((info for info in runs if info.run == _run_id(spec, source)), None)
    alike = [(info, info.spec) for info in runs if info.spec and info.spec.measures_like(spec)]
    for info, _ in alike:
        if info.place == benchmark.place:
            return info
    for info, its_spec in alike:
        if info.place is None and _is_of_file(store, info, its_spec, benchmark):
            return replace(info, place=benchmark.place)
    return None


def _label(runs: list[RunInfo], file: QuestionFile) -> str:
    """Return the file's name, with its sheet if it has several, and a number if that name is taken."""
    if known := next((info.benchmark for info in runs if info.place == file.place), None):
        return known
    name = f"{file.name}, {file.sheet}" if file.sheet_was_chosen else file.name
    taken = {info.benchmark for info in runs if info.place}
    candidates = (name if number == 1 else f"{name} ({number})" for number in range(1, len(taken) + 2))
    return next(label for label in candidates if label not in taken)


def _new(runs: list[RunInfo], source: Source, spec: RunSpec, benchmark: Benchmark) -> RunInfo:
    label, place = benchmark.name, None
    if isinstance(benchmark, QuestionFile):
        # The id comes from the content, so that shards in other stores get the same one.
        spec = replace(spec, source=benchmark.content, sheet=benchmark.sheet)
        while any(info.run == _run_id(spec, source) for info in runs):  # a copy of a file is another source
            spec = replace(spec, source=fingerprint(spec.source))
        label, place = _label(runs, benchmark), benchmark.place
    return RunInfo(
        run=_run_id(spec, source),
        kind=Kind.SHORT_ANSWER if benchmark.short_answer else Kind.CHOICE,
        model=source.name,
        benchmark=label,
        layer_numbers=(),  # known once the model is loaded
        spec=spec,
        match=benchmark.match if benchmark.short_answer else None,
        place=place,
    )


def with_rendering(
    store: Store, request: Request, source: Source, spec: RunSpec
) -> tuple[RunSpec, dict[str, str]]:
    """Return `spec` with its `rendering`, and the metadata to store about that."""
    try:
        return rendering.resolve(source, spec, request.device_options, store.get_metadata)
    except InputError:
        # What the store has cached of a model stays within reach without its tokenizer.
        if any(info.spec and info.spec.revision == spec.revision for info in store.runs()):
            return spec, {}
        raise


def find_run(
    store: Store, request: Request, source: Source, spec: RunSpec, benchmark: Benchmark
) -> tuple[RunInfo, dict[str, str]]:
    """Return the run that a request means, and the metadata to store about it. `spec` lacks the dtype.

    Where no dtype is named, a run that was begun in the same way keeps its own, on any machine. A new run
    takes that of another budget of thought, or else the one that suits this machine.
    """
    runs = store.runs()
    named = (
        "float32"
        if isinstance(source, Served)
        else source.dtype
        if isinstance(source, Loaded)
        else request.dtype
    )

    def stored(dtype: Dtype) -> RunInfo | None:
        return _stored(store, runs, source, replace(spec, dtype=dtype), benchmark)

    for info in filter(None, map(stored, [named] if named else get_args(Dtype))):
        if named or not store.get_metadata(f"named dtype {info.run}"):
            return info, {}
    of_other_budgets = (
        info.spec.dtype
        for info in runs
        if info.spec
        and info.think != (spec.think or 0)
        and info.benchmark == benchmark.name
        and info.spec.without_thinking.measures_like(replace(spec.without_thinking, dtype=info.spec.dtype))
    )
    dtype = named or next(of_other_budgets, None) or backends.native_dtype(source, request.device_options)
    info = stored(dtype) or _new(runs, source, replace(spec, dtype=dtype), benchmark)
    return info, {f"named dtype {info.run}": "yes" if named else ""}
