"""The functions that make, list and open runs. Each keyword is the name of a flag of `depthcal`."""

import os
from pathlib import Path

import pandas as pd

from depthcal.api.progress import Printer
from depthcal.api.run import Names, Run, as_names
from depthcal.files import memory
from depthcal.ingest.importers import importing
from depthcal.ingest.measuring import runner
from depthcal.ingest.measuring.request import Request, parse_shard
from depthcal.models.base import DeviceOptions
from depthcal.records.file_options import (
    Columns,
    Duplicates,
    FileOptions,
    Missing,
    Numbering,
    ScoreKind,
    columns_text,
)
from depthcal.records.runs import LISTED, Dtype, KeepStates, Scoring
from depthcal.records.settings import Preset, RecordedLens, check_choice
from depthcal.store.demo import open_store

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
    full: bool = False,
    shots: int = 0,
    chat: bool = True,
    system: str | None = None,
    template: str | None = None,
    scoring: Scoring = "letters",
    labels: Names = (),
    orders: int = 1,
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

    Each other argument is the flag of `depthcal run` with that name. `languages` and `labels` take a list,
    and `columns` a dict.
    """
    check_choice("preset", preset or "paper", Preset)
    request = Request(
        model=_as_text(model),
        tokenizer=_as_text(tokenizer),
        endpoint=endpoint,
        benchmark=os.fspath(benchmark)
        if isinstance(benchmark, str | os.PathLike)
        else memory.of_frame(benchmark, "benchmark"),
        name=name,
        data=None if data is None else Path(data).expanduser(),
        languages=as_names(languages, "languages"),
        limit=limit,
        seed=seed,
        revision=revision,
        lens=lens or ("raw" if preset else "normed"),
        states=states,
        full=full,
        shots=shots,
        chat=bool(chat),
        system=system,
        template=template,
        scoring=scoring,
        orders=orders,
        samples=samples,
        max_new_tokens=max_new_tokens,
        dtype=dtype,
        shard=parse_shard(shard),
        machine=DeviceOptions(
            device=device and str(device), trust_remote_code=trust_remote_code, ray=ray, workers=workers
        ),
        file=FileOptions(
            encoding=encoding,
            sheet=sheet,
            columns=columns_text(columns),
            answers=answers,
            duplicates=duplicates,
            language=language,
            labels=as_names(labels, "labels"),
        ),
    )
    opened = open_store(store)
    with Printer() as printer:
        report = runner.run(request, opened, printer)
    return Run.of(opened, opened.find(report.run))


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
) -> Run:
    """Store predictions that were computed elsewhere, as `depthcal import` does.

    Args:
        frame: It has `answer` with `p_A`, `p_B`, ..., or `confidence` with `correct`; and perhaps `id`,
            `language`, `subject` and `layer`.
        store: The DuckDB file. By default, the command line's.

    Each other argument is the flag of `depthcal import` with that name.
    """
    options = FileOptions(
        columns=columns_text(columns),
        answers=answers,
        duplicates=duplicates,
        language=language,
        scores=scores,
        missing=missing,
        scale=scale,
    )
    table, opened = memory.of_frame(frame, "frame"), open_store(store)
    imported = importing.import_table(opened, table, options, Printer(), name)
    return Run.of(opened, opened.find(imported.run))


def list_runs(*, store: Place | None = None) -> pd.DataFrame:
    """One row per stored run, the last used first, with the columns of `depthcal runs`."""
    return pd.DataFrame([info.listed() for info in open_store(store).runs()], columns=list(LISTED))
