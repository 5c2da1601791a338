"""Which run a request means: one that the store has, or a new one."""

from dataclasses import replace
from typing import get_args

from depthcal import questions
from depthcal.ingest.measuring.request import Request
from depthcal.models import backends
from depthcal.models.sources import Loaded, Served, Source
from depthcal.questions.own_file import QuestionFile
from depthcal.questions.selection import select
from depthcal.questions.source import Benchmark
from depthcal.records.hashing import fingerprint
from depthcal.records.runs import Dtype, Kind, RunInfo, RunSpec
from depthcal.store import Store, reading


def _share_in_file(store: Store, info: RunInfo, spec: RunSpec, file: QuestionFile) -> float:
    """The share of a run's questions that the file holds."""
    listed = {held.key for held in reading.cached_items(store, info.run).values() if held.listed}
    codes = [code for code in file.languages() if len(file.questions(code)) > spec.shots]
    in_file = {task.key for task in select(file, codes, limit=None, shots=spec.shots, seed=spec.seed)}
    return len(listed & in_file) / len(listed) if listed else 1.0


def _came_from(store: Store, info: RunInfo, spec: RunSpec, file: QuestionFile) -> bool:
    """Whether a run that no file has claimed, as one from a bundle or from format 1, is this file's."""
    if spec.source is not None:
        same_file = (spec.benchmark, spec.sheet, spec.source) == (file.name, file.sheet, file.content)
        return same_file and _share_in_file(store, info, spec, file) == 1
    if file.columns or file.path is None:  # format 1 had neither
        return False
    if spec.benchmark != file.name and not spec.benchmark.startswith(f"{file.name} ("):
        return False
    # Format 1 remembered the paths that it had taken for one file, though not their sheets.
    paths = [key for key, name in store.all_metadata("file ").items() if name == spec.benchmark]
    if not paths:
        return _share_in_file(store, info, spec, file) == 1
    if f"file {fingerprint(str(file.path.resolve()))}" not in paths:
        return False
    return (len(paths) == 1 and file.sheet is None) or _share_in_file(store, info, spec, file) > 0.5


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
        of_a_file = its_spec.source or not questions.is_named(its_spec.benchmark)
        if of_a_file and info.place is None and _came_from(store, info, its_spec, benchmark):
            return replace(info, place=benchmark.place)
    return None


def _label(runs: list[RunInfo], file: QuestionFile) -> str:
    """The file's name, with its sheet where it has several, and numbered if another file has that name."""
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


def _dtypes(store: Store, request: Request, source: Source) -> list[Dtype]:
    """Those that the request's run may have. Format 1 remembered one for each model, which comes first."""
    if isinstance(source, Served):
        return ["float32"]
    if named := source.dtype if isinstance(source, Loaded) else request.dtype:
        return [named]
    remembered = store.get_metadata(f"dtype {source.revision}")
    return sorted(get_args(Dtype), key=lambda dtype: dtype != remembered)


def find_run(
    store: Store, request: Request, source: Source, spec: RunSpec, benchmark: Benchmark
) -> tuple[RunInfo, dict[str, str]]:
    """The run that a request means, and what the store is to remember of the choice. `spec` lacks the dtype.

    Where no dtype is named, a run that was begun in the same way keeps its own, on any machine. A new run
    takes the one that suits this machine.
    """
    runs, dtypes = store.runs(), _dtypes(store, request, source)
    is_named = len(dtypes) == 1

    def stored(dtype: Dtype) -> RunInfo | None:
        """A run that the same command made in format 1 comes first."""
        today = replace(spec, dtype=dtype)
        in_format_1 = _stored(store, runs, source, replace(today, wording=1, lens=request.lens), benchmark)
        return (None if request.full else in_format_1) or _stored(store, runs, source, today, benchmark)

    candidates = filter(None, map(stored, dtypes))
    found = next(
        (info for info in candidates if is_named or not store.get_metadata(f"named dtype {info.run}")), None
    )
    if found:
        return replace(found, lens=request.lens), {}
    dtype = dtypes[0] if is_named else backends.native_dtype(request.machine)
    found = stored(dtype) or _new(runs, source, replace(spec, dtype=dtype), benchmark)
    return replace(found, lens=request.lens), {f"named dtype {found.run}": "yes" if is_named else ""}
