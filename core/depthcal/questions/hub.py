"""A data set on the Hugging Face Hub, or a local copy of one, through the `datasets` library."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from typing_extensions import override

from depthcal.files.memory import InMemory
from depthcal.files.tables import read_table
from depthcal.files.writing import replacing
from depthcal.questions import HUB_PREFIX
from depthcal.questions.layouts import LABELLED, LAYOUT
from depthcal.questions.own_file import QuestionFile
from depthcal.questions.source import Benchmark
from depthcal.records import languages
from depthcal.records.errors import InputError, needs_extra, setting
from depthcal.records.file_options import FileOptions
from depthcal.records.hashing import fingerprint
from depthcal.records.questions import Question

_SPLITS = ("test", "validation", "dev", "val", "train")  # the first that has answers is taken
_MEDIA = ("Image", "Audio", "Video", "Pdf")


def _class_names(data: Any) -> dict[str, list[str]]:
    """Return the class names of each column that holds class numbers."""
    return {name: kind.names for name, kind in data.features.items() if hasattr(kind, "int2str")}


def _hides_its_labels(data: Any) -> bool:
    """Return whether a split withholds its answers, which the Hub marks with the class -1."""
    return any(data.unique(column) == [-1] for column in _class_names(data))


def _as_table(name: str, data: Any, labels: tuple[str, ...]) -> InMemory:
    """Wrap a split as a table. Class numbers become names, unless the user gave the classes other names."""
    data = data.remove_columns([key for key, kind in data.features.items() if type(kind).__name__ in _MEDIA])
    wanted = {label.casefold() for label in labels}
    named = {
        column: dict(enumerate(names))
        for column, names in _class_names(data).items()
        if not labels or wanted == {name.casefold() for name in names}
    }

    def values() -> Iterator[list[object]]:
        for row in data:
            yield [named[key].get(value) if key in named else value for key, value in row.items()]

    return InMemory(name, data.column_names, values)


def _class_labels(table: InMemory, data: Any, options: FileOptions) -> tuple[str, ...]:
    """Return the class names if the answer is a class and the data set has no options, or else ()."""
    with suppress(InputError):
        if {"options", "wrong options", "numbered answers"} & set(read_table(table, LAYOUT, options).mapped):
            return ()
    with suppress(InputError):
        return tuple(_class_names(data).get(read_table(table, LABELLED, options).headers["answer"], ()))
    return ()


def _is_reachable(repository: str) -> bool:
    from huggingface_hub import repo_exists

    try:
        return repo_exists(repository, repo_type="dataset")
    except Exception:  # the client raises its own errors and its HTTP library's
        return False


def _config_names(datasets: Any, repository: str) -> list[str]:
    """Return the configs of a data set on the Hub.

    Offline, `datasets` lists only "default", so the last list is kept in its cache, beside the data.
    """
    kept = Path(datasets.config.HF_DATASETS_CACHE, f"depthcal-configs-{fingerprint(repository)}.json")
    if kept.is_file() and not _is_reachable(repository):
        return json.loads(kept.read_text(encoding="utf-8"))
    names = datasets.get_dataset_config_names(repository)
    with replacing(kept) as draft:
        draft.write_text(json.dumps(names), encoding="utf-8")
    return names


class HubDataset(Benchmark):
    """The data set `hf:OWNER/NAME[:CONFIG[:SPLIT]]`. Without a config, all language configs are read."""

    def __init__(self, address: str, folder: Path | None = None, options: FileOptions | None = None) -> None:
        super().__init__(folder)
        self.name, self._options = address, options or FileOptions()
        self.columns = self._options.columns or None
        self._repository, self._config, self._split, *rest = (*address[len(HUB_PREFIX) :].split(":"), "", "")
        if not self._repository or any(rest):
            raise InputError(
                f"{address!r} is not a data set's address. Give {setting('benchmark')} "
                "hf:OWNER/NAME[:CONFIG[:SPLIT]]."
            )
        if folder is not None and not folder.is_dir():
            raise InputError(f"The data folder {folder} does not exist. Check {setting('data')}.")
        self._read = cache(self._read_config)

    @contextmanager
    def _library(self) -> Iterator[Any]:
        """Yield the `datasets` module, and turn its errors into an InputError."""
        with needs_extra("datasets", f"The benchmark {self.name}"):
            import datasets
        datasets.logging.set_verbosity_error()
        datasets.disable_progress_bars()
        try:
            yield datasets
        except Exception as error:  # it raises its own errors, the Hub client's and Arrow's
            cause = " ".join(str(error).split())[:300].rstrip(".")
            raise InputError(
                f"Could not load the data set {self.folder or self._repository} ({cause}). Check its name "
                f"and the network, or give a local copy with {setting('data')}."
            ) from error

    @property
    def _location(self) -> str:
        return str(self.folder or self._repository)

    @cached_property
    def _configs(self) -> dict[str | None, str]:
        """Each language's config. A data set that is not split by language has one, under the key None."""
        with self._library() as datasets:
            if self._config:
                names = [self._config]
            elif self.folder:
                names = datasets.get_dataset_config_names(self._location)
            else:
                names = _config_names(datasets, self._repository)
        by_language = [name for name in names if languages.is_known(name)]
        if len(by_language) > len(names) / 2 and not self._options.language:
            return {code: name for name, code in languages.kept_apart(by_language).items()}
        if len(names) > 1 and "default" not in names:
            raise InputError(
                f"{self._repository} has several configs: {', '.join(names[:30])}. Name one, as in "
                f"{setting('benchmark', f'{HUB_PREFIX}{self._repository}:{names[0]}')}."
            )
        return {None: "default" if "default" in names else names[0]}

    def _chosen_split(self, splits: Any) -> str:
        wanted = [self._split] if self._split else [*_SPLITS, *splits]
        for name in wanted:
            if name in splits and (self._split or not _hides_its_labels(splits[name])):
                return name
        raise InputError(
            f"{self._repository} has no split {self._split or 'with answers'}. Its splits are: "
            f"{', '.join(splits)}."
        )

    def _read_config(self, language: str | None) -> QuestionFile:
        config = self._configs[language]
        with self._library() as datasets:
            splits = datasets.load_dataset(self._location, config)
        split, options = self._chosen_split(splits), self._options
        name = f"{self._repository.rpartition('/')[2]}:{config}:{split}"
        table = _as_table(name, splits[split], options.labels)
        if not options.labels and _class_names(splits[split]):
            options = replace(options, labels=_class_labels(table, splits[split], options))
        if language and "language" not in options.named_columns():
            options = replace(options, columns=",".join(filter(None, (options.columns, "language="))))
        question_file = QuestionFile(table, replace(options, language=language or options.language))
        if self.understood is None:
            self.understood, self.labels = question_file.understood, question_file.labels
            self.short_answer, self.shuffles = question_file.short_answer, question_file.shuffles
            self.notices += question_file.notices
        return question_file

    @override
    def prepare(self, codes: list[str]) -> None:
        self.questions(codes[0])

    @override
    def languages(self) -> list[str]:
        return (
            self._read(None).languages()
            if None in self._configs
            else [code for code in self._configs if code]
        )

    @override
    def questions(self, language: str) -> list[Question]:
        question_file = self._read(None if None in self._configs else language)
        if None in self._configs:
            return question_file.questions(language)
        return [
            replace(question, language=language)
            for question in question_file.questions(question_file.languages()[0])
        ]

    @property
    @override
    def parallel(self) -> bool:
        """Always True, since checking would download every language."""
        return True
