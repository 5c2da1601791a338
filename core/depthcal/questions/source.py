"""The base class of benchmarks, and access to their files."""

import os
from abc import ABC, abstractmethod
from pathlib import Path

from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import ParseReport
from depthcal.records.questions import Question
from depthcal.records.settings import Match


class BenchmarkFiles:
    """A benchmark's files in their official layout: in a user's folder, or on the Hub."""

    def __init__(self, repository: str, folder: Path | None) -> None:
        if folder is not None and not folder.is_dir():
            raise InputError(f"The data folder {folder} does not exist. Check {setting('data')}.")
        self.repository, self.folder = repository, folder
        self.offline = False  # whether `names` could list only what was downloaded before

    def names(self) -> list[str]:
        """Return the files' relative paths, with forward slashes."""
        folder = self.folder
        if folder is None:
            from huggingface_hub import list_repo_files

            try:
                return list_repo_files(self.repository, repo_type="dataset")
            except Exception as error:  # when offline, use an earlier download
                folder, self.offline = self._cached_folder(error), True
        return sorted(
            Path(root, name).relative_to(folder).as_posix()
            for root, _, names in os.walk(folder)
            for name in names
        )

    def _cached_folder(self, error: Exception) -> Path:
        """Return the folder of an earlier download in the Hub's cache."""
        from huggingface_hub import constants

        cache = Path(constants.HF_HUB_CACHE, "datasets--" + self.repository.replace("/", "--"))
        try:
            return cache / "snapshots" / (cache / "refs" / "main").read_text(encoding="utf-8")
        except OSError:
            raise self._download_error(error) from error

    def _download_error(self, error: Exception) -> InputError:
        return InputError(
            f"Could not download the data set {self.repository} from huggingface.co "
            f"({type(error).__name__}). Check the network, or give a local copy with {setting('data')}."
        )

    def path(self, name: str) -> Path:
        """Return the local path of a file, downloading it if needed."""
        if self.folder is not None:
            return self.folder / name
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.repository, name, repo_type="dataset"))
        except Exception as error:  # the client raises its own errors and its HTTP library's
            raise self._download_error(error) from error


class Benchmark(ABC):
    """A set of questions in one or more languages."""

    name: str
    short_answer = False
    match: Match = "lenient"  # the default rule for scoring short answers
    shuffles = False  # whether options must be shuffled, because the right one is always in one place
    lists_options = False  # whether a short-answer question names its candidate answers
    labels: tuple[str, ...] = ()  # the options that all its questions share
    columns: str | None = None  # the column mapping that the user gave
    understood: ParseReport | None = None  # how it was read, unless its layout is a known one

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.notices: list[str] = []

    @abstractmethod
    def languages(self) -> list[str]:
        """Return the codes of all its languages."""

    def default_languages(self) -> list[str]:
        """Return the languages that are measured when the user names none."""
        return self.languages()

    def prepare(self, codes: list[str]) -> None:  # noqa: B027
        """Read enough of these languages to set the attributes above."""

    @abstractmethod
    def questions(self, language: str) -> list[Question]:
        """Return the questions that may be scored."""

    def examples(self, language: str) -> list[Question]:
        """Return the benchmark's split of solved examples, if it has one."""
        return []

    @property
    def parallel(self) -> bool:
        """Whether all languages are known to hold the same questions. A local copy may not."""
        return self.folder is None
