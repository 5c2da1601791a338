"""A calibrator, applied to a table without labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.analysis import drift
from depthcal.api.calibrator import given
from depthcal.api.calibrator.answers import Answers, fill, unanswered
from depthcal.api.calibrator.file import CalibratorFile
from depthcal.api.calibrator.frozen import FittedCalibration
from depthcal.api.progress import ProgressBar
from depthcal.display.sentences import calibrators
from depthcal.display.sentences.words import named
from depthcal.files import destinations, extending, memory
from depthcal.files.columns import Layout
from depthcal.files.headers import TableFinder
from depthcal.files.tables import Table, name_rows, read_table
from depthcal.ingest.importers import unlabelled as unlabelled_predictions
from depthcal.ingest.importers.predictions import WAYS_OUT
from depthcal.questions import prompts
from depthcal.questions import unlabelled as unlabelled_questions
from depthcal.questions.own_file import as_read
from depthcal.records import languages
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions, columns_text
from depthcal.records.hashing import JsonObject
from depthcal.records.listeners import Listener
from depthcal.records.runs import Kind
from depthcal.records.settings import as_names

if TYPE_CHECKING:
    from depthcal.api.calibrator import Calibrator

ADDED = ("answer", "confidence", "abstain")
_BATCH = 20_000  # predictions
_INHERITED = ("language", "scores", "missing", "scale", "decimal")  # from the file that it was fitted on
_WAYS_OUT = WAYS_OUT | {"lack a probability": f"{setting('missing', 'zero')} reads an empty cell as 0."}
_LABEL_FIELDS = ("answer", "correct", "model")


@dataclass(frozen=True, slots=True)
class AnsweredRows:
    """What a calibrator made of a table."""

    added: pd.DataFrame  # the columns `ADDED`, by row number
    coverage: pd.DataFrame  # a row per language, as `drift.table` gives it
    finder: TableFinder  # finds the table again, with all its columns

    @property
    def drifted(self) -> list[str]:
        """The languages whose coverage has drifted."""
        return self.coverage.loc[self.coverage["drift"].eq(True), "language"].tolist()


@dataclass(frozen=True, slots=True)
class _Rows:
    """The answers to a table's rows."""

    answers: Answers
    is_repeat: NDArray  # (rows,) whether an earlier row holds the same question
    problems: dict[str, list[int]]  # the rows that could not be read


def _options(file: CalibratorFile, told: JsonObject, *, inherits_columns: bool = True) -> FileOptions:
    """Return how to read a table: as the user says, or else as the calibrator's run was read."""
    info = file.info
    fitted_columns = info.spec.columns if info.spec else info.request.get("columns")
    inherited = FileOptions(columns=fitted_columns if inherits_columns else None).named_columns()
    columns = inherited | FileOptions(columns=told.get("columns")).named_columns()
    values = {name: info.request[name] for name in _INHERITED if name in info.request}
    values |= {name: value for name, value in told.items() if value is not None}
    values["columns"] = columns_text({name: columns[name] for name in columns if name not in _LABEL_FIELDS})
    return FileOptions(**values, labels=as_names(info.request.get("labels"), "labels"))


def _read(
    calibrator: Calibrator, source: Path | memory.InMemory, told: JsonObject
) -> tuple[Table, Layout, FileOptions, bool]:
    """Return a table, how it was read, and whether it holds questions and not predictions."""
    file, refusal = calibrator.frozen.file, None
    if spec := file.info.spec:
        layout = unlabelled_questions.layout(has_labels=bool(spec.labels))
        options = replace(_options(file, told), shown=prompts.named_columns(spec.template))
        try:
            return read_table(source, layout, options), layout, options, True
        except InputError as error:
            refusal = error
    layout, options = (
        unlabelled_predictions.layout(file.classes),
        _options(file, told, inherits_columns=not spec),
    )
    try:
        return read_table(source, layout, options), layout, options, False
    except InputError as error:
        raise refusal or error from None


def _languages(
    frozen: FittedCalibration, table: Table, options: FileOptions, listener: Listener
) -> pd.Series:
    """Return the code under which the calibrator knows each row's language, or "" for an unknown one."""
    usual = frozen.code_for(options.language or languages.UNDETERMINED)
    texts = table.cells.get("language", pd.Series("", table.cells.index))
    if (texts == "").any() and not options.language and list(frozen.file.status) != [usual]:
        listener.notice(
            f"Rows that name no language are taken for {languages.name(usual)}. Say otherwise with "
            f"{setting('language')}."
        )

    def code(text: str) -> str:
        try:
            return frozen.code_for(text) if text else usual
        except InputError:
            return ""

    return texts.map({text: code(text) for text in texts.unique()})


def _of_questions(
    calibrator: Calibrator, table: Table, options: FileOptions, codes: pd.Series, listener: Listener
) -> _Rows:
    """Ask the model each distinct question of a table."""
    file, asker = calibrator.frozen.file, calibrator.asker()
    read = unlabelled_questions.UnlabelledRows(table, options, has_options=file.info.kind is Kind.CHOICE)
    rows_of: dict[object, list[int]] = {}
    questions = []
    for number, found in read.questions.items():
        if not codes[number]:
            continue
        if file.shots and codes[number] not in file.shots:
            read.problems["are in a language for which the prompt has no solved examples"].append(number)
            continue
        try:
            asked = asker.question(
                found.text, found.options, codes[number], found.context, found.subject, dict(found.fields)
            )
        except InputError as error:
            raise InputError(f"Row {number} of {table.name}: {error.message}") from error
        if asked not in rows_of:
            questions.append(asked)
        rows_of.setdefault(asked, []).append(codes.index.get_loc(number))
    answers, is_repeat = unanswered(len(codes)), np.zeros(len(codes), bool)
    if questions:
        listener.notice(table.understood("questions", as_read(questions[0])).notice)
        listener.progress(0, len(questions))
    for done, (at, answer) in enumerate(asker.answers(questions), 1):
        rows = rows_of[questions[at]]
        fill(answers, np.array(rows), replace(answer, answer=answer.text) if file.classes else answer)
        is_repeat[rows[1:]] = True
        if np.isnan(answer.confidence):
            read.problems["are too long or got no confidence from the model"] += codes.index[rows].tolist()
        listener.progress(done, len(questions))
    return _Rows(answers, is_repeat, read.problems)


def _of_predictions(
    frozen: FittedCalibration, table: Table, options: FileOptions, codes: pd.Series, listener: Listener
) -> _Rows:
    """Calibrate the numbers of each item of a table."""
    file = frozen.file
    layers = file.layer_numbers if frozen.needs_layers else file.layer_numbers[-1:]
    read = unlabelled_predictions.UnlabelledPredictions(
        table, options, file.info, file.classes, layers=layers
    )
    first = np.unique(read.item, return_index=True)[1]  # each item's first row
    language, subject = codes.to_numpy(object)[first], read.subjects.to_numpy(object)[first]
    usable = np.flatnonzero(~read.bad.to_numpy()[first] & (language != ""))
    if len(usable):
        example = {"language": languages.name(language[usable[0]])} | read.as_read(usable[0])
        listener.notice(read.table.understood(read.kind, example).notice)
    answers = unanswered(len(first))
    for start in range(0, len(usable), _BATCH):
        items = usable[start : start + _BATCH]
        if read.values.ndim == 3:
            part = given.of_logprobs(frozen, read.values[items], language[items])
            part = replace(part, answer=part.text) if file.classes else part
        else:
            part = given.of_confidences(
                frozen, read.values[items], language[items], subject[items], read.predicted[items]
            )
        fill(answers, items, part)
        listener.progress(start + len(items), len(usable))
    keys = pd.DataFrame({"item": read.item, "language": codes})
    if "id" in table.cells:  # an id that comes again with the same numbers is a repeat
        numbers = pd.DataFrame(read.values.reshape(len(first), -1)[read.item])
        keys = keys.assign(
            item=table.cells["id"], numbers=pd.util.hash_pandas_object(numbers, index=False).to_numpy()
        )
    return _Rows(answers.take(read.item), keys.duplicated().to_numpy(), read.problems)


def _coverage(frozen: FittedCalibration, rows: _Rows, codes: pd.Series, listener: Listener) -> pd.DataFrame:
    """Return the coverage of each language's distinct questions, beside the certified one."""
    counted = pd.Series(~rows.answers.abstain, codes.index)[~rows.is_repeat & (codes != "")]
    answered = {str(code): own.to_numpy() for code, own in counted.groupby(codes)}
    if uncovered := [code for code in languages.in_order(answered) if not frozen.covers(code)]:
        listener.notice(
            f"The calibrator has no threshold for {named(uncovered)}, so it always abstains there."
        )
    if frozen.file.thresholds and not frozen.file.coverage:
        listener.notice(calibrators.UNKNOWN_COVERAGE)
    return drift.table({code: answered[code] for code in languages.in_order(answered)}, frozen.file.coverage)


def apply(
    calibrator: Calibrator, source: Path | memory.InMemory, told: JsonObject, listener: Listener
) -> AnsweredRows:
    """Answer every row of a table. One that cannot be read abstains, with a notice.

    Args:
        calibrator: The calibrator.
        source: The table.
        told: The user's `FileOptions` by name, with None for those left out.
        listener: Gets notices and progress.
    """
    frozen = calibrator.frozen
    table, layout, options, has_questions = _read(calibrator, source, told)
    codes = _languages(frozen, table, options, listener)
    if has_questions:
        rows = _of_questions(calibrator, table, options, codes, listener)
    else:
        rows = _of_predictions(frozen, table, options, codes, listener)
    problems = rows.problems | {"name an unknown language": codes.index[codes == ""].tolist()}
    unread = name_rows(table.name, problems, _WAYS_OUT, outcome="abstain")
    if np.isnan(rows.answers.confidence).all():
        raise InputError(f"No row of {table.name} can be used. {' '.join(unread)}")
    for notice in (*table.notices, *unread):
        listener.notice(notice)
    added = pd.DataFrame({name: getattr(rows.answers, name) for name in ADDED}, codes.index).astype(
        {"answer": "str"}
    )
    return AnsweredRows(added, _coverage(frozen, rows, codes, listener), TableFinder(source, layout, options))


def apply_to_file(
    calibrator: Calibrator, path: Path, out: Path, told: JsonObject, listener: Listener, *, force: bool
) -> AnsweredRows:
    """Write a file's table to `out` with the answers added, under the rules of an export."""
    extending.check_name(out)
    if out.exists() and path.exists() and out.samefile(path):
        raise InputError(f"{out} is the file that is read. Name another {setting('out')}.")
    with destinations.exporting(out, force=force) as draft:  # first, so that a bad place costs no work
        applied = apply(calibrator, path, told, listener)
        draft.write_bytes(extending.extended(applied.finder, applied.added, out.suffix.lower()))
    return applied


def apply_to_frame(calibrator: Calibrator, frame: pd.DataFrame, told: JsonObject) -> pd.DataFrame:
    """Return a DataFrame with the answers added, and print each language's coverage."""
    source = memory.of_frame(frame, "frame")
    extended = frame.set_axis(extending.making_room(list(frame.columns), ADDED), axis=1)
    answers, coverage = unanswered(len(frame)), []
    if len(frame):
        with ProgressBar("Applying", leave=False) as bar:
            applied = apply(calibrator, source, told, bar)
        for name in ADDED:  # a row that is empty was not read
            getattr(answers, name)[applied.added.index - 1] = applied.added[name]
        for line in calibrators.coverages(applied.coverage):
            bar.notice(line)
        if applied.drifted:
            bar.notice(calibrators.drift(applied.drifted))
        coverage = applied.coverage.astype(object).where(applied.coverage.notna(), None).to_dict("records")
    extended = extended.assign(**{name: getattr(answers, name) for name in ADDED})
    extended.attrs["coverage"] = coverage
    return extended
