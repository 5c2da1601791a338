"""The functions that make, list and open runs. Each keyword is the name of a flag of `depthcal`."""

import os
from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from depthcal.api import studying
from depthcal.api.progress import ProgressBar
from depthcal.api.run import Run, open_run
from depthcal.files import memory
from depthcal.ingest.importers import importing
from depthcal.ingest.measuring import runner
from depthcal.ingest.measuring.request import Budgets, Request
from depthcal.records.file_options import (
    Columns,
    DecimalMark,
    Duplicates,
    FileOptions,
    Missing,
    Numbering,
    ScoreKind,
    columns_text,
)
from depthcal.records.runs import LISTED, Dtype, KeepStates, Scoring
from depthcal.records.settings import (
    AnswerMode,
    Confidence,
    Lens,
    Match,
    Names,
    Preset,
    Readout,
    RecordedLens,
    Rule,
    Scope,
    Settings,
    as_names,
    take_fields,
)
from depthcal.store.demo import open_store
from depthcal.store.snapshot import Snapshot

Place = str | os.PathLike[str]


def _as_text(given: object) -> object:
    return os.fspath(given) if isinstance(given, os.PathLike) else given


def measure(
    model: object,
    benchmark: Place | pd.DataFrame = "atlas",
    *,
    tokenizer: object = None,
    store: Place | None = None,
    name: str | None = None,
    data: Place | None = None,
    languages: Names = (),
    limit: int | None = None,
    seed: int = 0,
    revision: str | None = None,
    endpoint: str | None = None,
    lens: RecordedLens | None = None,
    states: KeepStates = "auto",
    preset: Preset | None = None,
    shots: int = 0,
    chat: bool = True,
    system: str | None = None,
    template: str | None = None,
    scoring: Scoring = "letters",
    labels: Names = (),
    orders: int = 1,
    think: Budgets = 0,
    samples: int = 0,
    max_new_tokens: int = 24,
    dtype: Dtype | None = None,
    device: str | None = None,
    trust_remote_code: bool = False,
    ray: str | None = None,
    workers: int | None = None,
    shard: str = "1/1",
    encoding: str | None = None,
    sheet: str | None = None,
    columns: Columns | None = None,
    answers: Numbering | None = None,
    duplicates: Duplicates = "refuse",
    language: str | None = None,
) -> Run:
    """Measure every layer of a model, as `depthcal run` does. Only what the store lacks is computed.

    Args:
        model: A Hugging Face id, a folder, or a loaded model. A loaded model is known by its weights, so two
            checkpoints are two runs. It is measured on its own device, in its own dtype, and left as it was.
        benchmark: A benchmark's name, `hf:OWNER/NAME`, the path of a question file, or a DataFrame with
            such a file's columns.
        tokenizer: An id or a folder; for a loaded model, also a loaded one. By default, the model's own.
        store: The DuckDB file. By default, the command line's.
        think: The most tokens of thought before each answer. A list makes a run for each, and the last is
            returned.

    Each other argument is the flag of `depthcal run` with that name. `languages` and `labels` take a list,
    and `columns` a dict.
    """
    arguments = {key: _as_text(value) for key, value in locals().items()}
    if not isinstance(benchmark, str | os.PathLike):
        arguments["benchmark"] = memory.of_frame(benchmark, "benchmark")
    request = take_fields(Request, arguments | {"chat": bool(chat), "device": device and str(device)})
    opened = open_store(store)
    with ProgressBar("Measuring", unit=" questions") as bar:
        report = runner.run(request, opened, bar)
    return Run.of(Snapshot(opened, report.run)).loaded()


def from_predictions(
    frame: pd.DataFrame,
    *,
    store: Place | None = None,
    name: str | None = None,
    columns: Columns | None = None,
    answers: Numbering | None = None,
    duplicates: Duplicates = "refuse",
    language: str | None = None,
    scores: ScoreKind | None = None,
    missing: Missing = "skip",
    scale: float | None = None,
    decimal: DecimalMark | None = None,
    labels: Names = (),
) -> Run:
    """Store predictions that were computed elsewhere, as `depthcal import` does.

    Args:
        frame: It has `answer` with `p_A`, `p_B`, ..., with a classifier's scores, or with `prediction` and
            `confidence`; or else `confidence` with `correct`. It may have `id`, `language`, `subject` and
            `layer`, and holds one model's rows.
        store: The DuckDB file. By default, the command line's.

    Each other argument is the flag of `depthcal import` with that name.
    """
    columns, labels = columns_text(columns), as_names(labels, "labels")
    options = take_fields(FileOptions, locals())
    table, opened = memory.of_frame(frame, "frame"), open_store(store)
    imported = importing.import_table(opened, table, options, ProgressBar(), name)
    return Run.of(Snapshot(opened, imported.run)).loaded()


def list_runs(*, store: Place | None = None) -> pd.DataFrame:
    """One row per stored run, the last used first, with the columns of `depthcal runs`."""
    return pd.DataFrame([info.listed() for info in open_store(store).runs()], columns=list(LISTED))


def study(
    runs: Sequence[str | Run] | None = None,
    *,
    store: Place | None = None,
    lens: Lens | None = None,
    readout: Readout | None = None,
    confidence: Confidence | None = None,
    match: Match | None = None,
    languages: Names = (),
    subjects: Names = (),
    seed: int = 0,
    preset: Preset | None = None,
    rule: Rule | None = None,
    scope: Scope = "global",
    answer: AnswerMode = "own",
    folds: int | None = None,
    fit_on: Names = (),
) -> pd.DataFrame:
    """One row a run, as `depthcal study` prints them. The figures are means over languages.

    `gain` is the share of the model's own answer loss that the recommended method saves, and `layer_gain`
    the share of the best final-layer baseline's that the layers save. `layers_help` is "yes", "no" or
    "unclear".

    Args:
        runs: Runs or their ids. By default, every run of the store.
        store: The DuckDB file. By default, the command line's.

    The other arguments are those of `Run.view` and `Run.compare`, and apply to every run.
    """
    settings = take_fields(Settings, locals())
    if not runs:
        return studying.table(studying.open_runs(open_store(store), None, settings))
    given = {name: value for name, value in asdict(settings).items() if value not in (None, ())}
    listed = [runs] if isinstance(runs, str | Run) else runs
    opened = (run if isinstance(run, Run) else open_run(run, store=store) for run in listed)
    return studying.table([run.with_settings(**given) for run in opened])
