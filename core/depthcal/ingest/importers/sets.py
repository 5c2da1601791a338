"""Which rows make one run: a table may hold several models, and a run may be split over several files."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, takewhile
from os.path import commonpath
from pathlib import Path

import pandas as pd

from depthcal.files import cells, tables
from depthcal.files.columns import squeezed
from depthcal.files.tables import Table
from depthcal.ingest.importers import harness_tasks, prediction_layout
from depthcal.records import languages
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FILE_NAME, FileOptions

_WORD = re.compile(r"[^\W_]+")
_WILDCARD = "*"
_PART = re.compile(
    r"(?<![a-z])(?:part|shard|chunk|batch|rank|fold)[-_. ]?\d+|\d+[-_]of[-_]\d+", re.IGNORECASE
)
_SPLIT = re.compile(r"(?<![a-z])(?:train|dev|val|valid|validation|calib|calibration|test)(?![a-z])")
_SHAPING_FIELDS = ("answer", "probabilities", "confidence", "correct", "prediction", "score")
_MOST_MODELS = 50  # a column with more may describe the items, as the models of cars do
_ENOUGH_ROWS = 20  # on which two files do not have the same right answers by chance


@dataclass(frozen=True, slots=True)
class RunRows:
    """The rows of one run."""

    table: Table
    model: str = ""
    family: str = ""  # sets the run apart from another model's with the same numbers
    benchmark: str = ""


def _exported_from(table: Table) -> RunRows:
    """Return one run of an export, under the model and benchmark that its provenance names."""
    for cell in table.cells.get("provenance", pd.Series()).unique():
        with suppress(ValueError, LookupError, TypeError):
            about = json.loads(cell)
            return RunRows(table, str(about["model"]), benchmark=str(about["benchmark"]))
    return RunRows(table)


def _by_model(table: Table, options: FileOptions) -> list[RunRows]:
    """Split a table into the rows of each model, or of each run that depthcal exported."""
    field = "run" if prediction_layout.is_export(table) else "model"
    if field not in table.cells:
        return [RunRows(table)]
    names = table.cells[field].map(cells.usual_spellings(table.cells[field].tolist()))
    count = names.nunique()
    if count > _MOST_MODELS and field == "model" and "model" not in options.named_columns():
        column = table.headers["model"]
        raise InputError(
            f"{column!r} of {table.name} names {count} models. To make a run for each, say "
            f"{setting('columns', f'model={column}')}. To ignore it, say {setting('columns', 'model=')}."
        )
    parts = {str(name): table.only(rows.index) for name, rows in names.groupby(names, sort=False)}
    if field == "run":
        return [_exported_from(part) for part in parts.values()]
    if len(parts.get("", table).cells) == 1 < count:  # a note under the table
        note = parts.pop("")
        table.notices.append(f"Row {note.cells.index[0]} of {table.name} names no model and was left out.")
    return [RunRows(part, name, name if len(parts) > 1 else "") for name, part in parts.items()]


def _readings(name: str) -> Iterator[tuple[str, str]]:
    """Yield each (pattern, language) that a path allows, such as ("p_*.csv", "pt-BR"), longest first."""
    words = list(_WORD.finditer(name.rpartition(".")[0] or name))
    for length in (2, 1):
        for first, last in zip(words, words[length - 1 :], strict=False):
            if languages.is_known(spelling := name[first.start() : last.end()]):
                yield name[: first.start()] + _WILDCARD + name[last.end() :], spelling


@dataclass
class _File:
    """One model's rows in one file, and what the file's path says about them."""

    rows: RunRows
    name: str  # its path below the folder that all files share
    pattern: str  # the name, with a wildcard for each of the following that it spells
    language: str = ""
    subject: str = ""
    part: str = ""

    def column(self, field: str) -> pd.Series:
        text = self.rows.table.cells
        return text[field] if field in text else pd.Series("", text.index)

    @cached_property
    def questions(self) -> set[str]:
        """Its questions' texts. A column called "text" may hold what the model wrote."""
        is_sure = squeezed(self.rows.table.headers.get("question", "")) != "text"
        return set(self.column("question").tolist()) - {""} if is_sure else set()

    @cached_property
    def golds(self) -> dict[tuple[str, ...], str]:
        """Each item's right answer, or "", by its language, subject and id. Without ids, rows are counted."""
        ids = self.column("id").map(cells.identifier).tolist()
        scopes = [self.column(field).tolist() for field in ("language", "dataset", "subject")]
        keys = zip(*scopes, ids if any(ids) else map(str, range(len(ids))), strict=True)
        return dict(zip(keys, self.column("answer").tolist(), strict=True))

    @property
    def shape(self) -> tuple[object, ...]:
        """What files must share to be read as one table."""
        table = self.rows.table
        headers = {name: [squeezed(c.name) for c in table.mapped.get(name, [])] for name in _SHAPING_FIELDS}
        if prediction_layout.is_lettered(table):  # one file may have more options than another
            del headers["probabilities"][1:]
        layers = frozenset(self.column("layer").unique())
        return (
            self.rows.model,
            repr(headers),
            "id" in table.mapped,
            layers,
            *_SPLIT.findall(self.name.lower()),
        )


def _read_languages(files: Sequence[_File]) -> None:
    """Give a language to the files whose paths differ only in one, unless their rows share a language."""
    candidates: dict[str, dict[str, tuple[_File, str]]] = defaultdict(dict)
    for file in files:
        for pattern, spelling in _readings(file.pattern):
            candidates[pattern].setdefault(file.name, (file, spelling))
    for pattern, members in sorted(candidates.items(), key=lambda entry: -len(entry[1])):
        codes = languages.kept_apart(spelling for _, spelling in members.values())
        stated = [code for file, _ in members.values() for code in file.column("language").unique() if code]
        is_free = not any(file.language for file, _ in members.values())
        # Among many subjects, "english" and "french" are two more.
        one_word = re.escape(pattern).replace(re.escape(_WILDCARD), r"(?:\*|[^\W_]+)")
        alike = sum(bool(re.fullmatch(one_word, file.pattern)) for file in files)
        if (
            is_free
            and alike < 2 * len(members)
            and len(set(codes.values())) == len(members) > 1
            and len(set(stated)) == len(stated)
        ):
            for file, spelling in members.values():
                file.pattern, file.language = pattern, spelling


def _read_names(files: Sequence[_File], options: FileOptions) -> None:
    """Find the MMLU subject, the part and the language that each file's path names."""
    found = [harness_tasks.mmlu_subject(file.name) for file in files]
    if len({subject[0] for subject in found if subject}) > 1:
        for file, subject in zip(files, found, strict=True):
            if subject:
                file.subject = re.sub("[- ]", "_", subject[0].lower())
                file.pattern = file.name[: subject.start()] + _WILDCARD + file.name[subject.end() :]
    if not options.language:
        for subject_name in {file.subject for file in files}:
            _read_languages([file for file in files if file.subject == subject_name])
    for file in files:
        if part := _PART.search(file.pattern):
            file.part, file.pattern = part[0], file.pattern.replace(part[0], _WILDCARD)


def _hold_same_questions(first: _File, second: _File) -> bool:
    """Return whether two files seem to hold the same questions, as the files of two models do."""
    has_texts = bool(first.questions and second.questions)
    if (
        has_texts
        and len(first.questions & second.questions) > min(map(len, (first.questions, second.questions))) / 2
    ):
        return True
    shared = first.golds.keys() & second.golds.keys()
    smaller, larger = sorted((len(first.golds), len(second.golds)))
    if len(shared) <= smaller / 2:
        return False
    if "answer" not in first.rows.table.mapped:
        are_counted = all(key[-1].isdecimal() for key in shared)
        return not has_texts and (len(shared) >= 0.9 * larger or not are_counted)
    is_unordered = "id" not in first.rows.table.mapped and smaller >= _ENOUGH_ROWS and not has_texts
    if is_unordered and Counter(first.golds.values()) == Counter(second.golds.values()):
        return True
    agreeing = sum(first.golds[key] == second.golds[key] for key in shared)
    return agreeing >= 0.95 * len(shared) and (not has_texts or len(shared) >= _ENOUGH_ROWS)


def _shared_length(lists: Sequence[list[str]]) -> int:
    """Return how many of their first words all lists share."""
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*lists, strict=False))))


def _own_words(patterns: Sequence[str]) -> tuple[str, list[str]]:
    """Return what names share, with a wildcard, and what is each one's own: "p_*.csv", ["birds", "fish"]."""
    words = [re.findall(r"[^\W_]+|.", pattern) for pattern in patterns]
    start = _shared_length(words)
    end = _shared_length([own[start:][::-1] for own in words])
    shared = "".join([*words[0][:start], _WILDCARD, *words[0][len(words[0]) - end :]])
    return shared, ["".join(own[start : len(own) - end]).strip("*_-. ") for own in words]


def _joined(files: Sequence[_File], folder: str, *, by_subject: bool = False) -> RunRows:
    """Stack files into the rows of one run. Each gets the language, subject and part that its path gives."""
    if len(files) == 1 and not by_subject:
        return files[0].rows
    patterns = list(dict.fromkeys(file.pattern for file in files))
    name, own = _own_words(patterns) if len(patterns) > 1 else (patterns[0], [""])
    name = name if _WORD.search(name.partition(".")[0]) else f"{folder}/{name}"
    parts = {}
    for file in files:
        table, label = file.rows.table, own[patterns.index(file.pattern)]
        is_a_part = label.isdecimal() and not by_subject
        subject = "/".join(filter(None, ("" if is_a_part else label, file.subject)))
        subject = subject or (Path(file.name).stem if by_subject else "")
        given = {"language": file.language, "part": file.part or (label if is_a_part else "")}
        if {"subject", "dataset"} & set(table.mapped):
            given["part"] = "/".join(filter(None, (subject, given["part"])))
        else:
            given["subject"] = subject
        filled = {field: file.column(field).replace("", text) for field, text in given.items() if text}
        parts[file.name] = replace(table, cells=table.cells.assign(**filled))
    widths = {len(table.parts("probabilities")) for table in parts.values()}
    for table in parts.values() if len(widths) > 1 else ():
        table.cells["n_options"] = table.cells.get("n_options", str(len(table.parts("probabilities"))))
    stacked = tables.stack(name, parts)
    way_out = f" If each is another model's, say {setting('columns', f'model={FILE_NAME}')}."
    stacked.notices.insert(
        0, f"{name} is one run of {len(files)} files.{way_out if len(patterns) > 1 else ''}"
    )
    return replace(files[0].rows, table=stacked)


def _in_one_folder(files: Sequence[_File], folder: str, options: FileOptions) -> list[RunRows]:
    """Return the runs among files of one shape. They are one, unless some hold the same questions."""
    families = defaultdict(list)
    for file in files:
        families[file.pattern].append(file)
    named = options.named_columns()
    if named.get("model") == FILE_NAME:
        _, models = _own_words(list(families)) if len(families) > 1 else ("", [Path(files[0].name).stem])
        runs = [_joined(members, folder) for members in families.values()]
        return [replace(run, model=model, family=model) for run, model in zip(runs, models, strict=True)]
    if named.get("subject") == FILE_NAME:
        return [_joined(files, folder, by_subject=True)]
    pairs = combinations(files, 2)
    twins = next(((a, b) for a, b in pairs if a.pattern != b.pattern and _hold_same_questions(a, b)), None)
    if twins is None:
        return [_joined(files, folder)]
    runs = [_joined(members, folder) for members in families.values()]
    runs[0].table.notices.append(
        f"{twins[0].name} and {twins[1].name} seem to hold the same questions, so the files are not joined. "
        f"If they are subjects of one run, say {setting('columns', f'subject={FILE_NAME}')}."
    )
    return runs


def runs(read: Sequence[Table], options: FileOptions) -> list[RunRows]:
    """Return the rows of each run that these tables hold."""
    if not read:
        return []
    top = Path(commonpath([table.path.absolute().parent.resolve() for table in read]))
    found, by_shape = [], defaultdict(list)
    for table in read:
        name = (table.path.absolute().parent.resolve() / table.path.name).relative_to(top).as_posix()
        if prediction_layout.is_export(table):
            found += _by_model(table, options)
            continue
        for rows in _by_model(table, options):
            file = _File(rows, name, name)
            by_shape[file.shape].append(file)
    for files in by_shape.values():
        _read_names(files, options)
        by_folder = defaultdict(list)
        for file in sorted(files, key=lambda file: file.name):
            by_folder[Path(file.pattern).parent, bool(file.language)].append(file)
        for members in by_folder.values():
            found += _in_one_folder(members, top.name, options)
    return found
