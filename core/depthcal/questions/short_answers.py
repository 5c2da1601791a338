"""The published short-answer benchmarks: MKQA and MlingConf. Each is one file on GitHub."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from platformdirs import user_cache_path

from depthcal.files.json_rows import read_json
from depthcal.files.writing import replacing
from depthcal.questions.published import official_layout
from depthcal.questions.source import Benchmark, BenchmarkFiles
from depthcal.records import languages
from depthcal.records.errors import InputError, setting
from depthcal.records.hashing import JsonObject
from depthcal.records.questions import Question

GITHUB = "https://github.com"


def _download(location: str) -> Path:
    """Download a file from GitHub unless it is cached, and return its local path."""
    target = user_cache_path("depthcal", appauthor=False) / location.rpartition("/")[2]
    if not target.exists():
        from huggingface_hub import get_session  # unlike urllib, it has certificates on a fresh Mac

        try:
            reply = get_session().get(f"{GITHUB}/{location}", follow_redirects=True, timeout=60)
            with replacing(target) as draft:
                draft.write_bytes(reply.raise_for_status().content)
        except Exception as error:  # the client raises its own errors and its HTTP library's
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"Could not download {GITHUB}/{location} ({cause}). Check the network, or give a "
                f"local copy with {setting('data')}."
            ) from error
    return target


class _OneFile(Benchmark):
    """A short-answer benchmark with all its languages in one JSON file."""

    short_answer = True
    parallel = True
    location: str  # on GitHub

    @cached_property
    def _path(self) -> Path:
        if self.folder is None:
            return _download(self.location)
        if self.folder.is_file():
            return self.folder
        wanted = self.location.rpartition("/")[2]
        for name in sorted(BenchmarkFiles("", self.folder).names(), key=len):
            if name.rpartition("/")[2] in (wanted, wanted.removesuffix(".gz")):
                return self.folder / name
        raise InputError(f"{self.folder} holds no {wanted}. Give {setting('data')} the folder that does.")

    @cached_property
    def _rows(self) -> list[JsonObject]:
        return read_json(self._path)

    @cached_property
    def _keys(self) -> dict[str, str]:
        """The file's key for each language, by depthcal's language code."""
        with official_layout(self._path):
            asked = self._rows[0].get("queries") or self._rows[0]["question"]
            return {languages.normalise(key): key for key in asked.keys()}  # noqa: SIM118

    def languages(self) -> list[str]:
        return list(self._keys)

    @abstractmethod
    def _read(self, language: str, key: str) -> Iterator[Question]: ...

    def questions(self, language: str) -> list[Question]:
        with official_layout(self._path):
            questions = list(self._read(language, self._keys[language]))
        if left_out := sum(not question.accepted for question in questions):
            self.notices.append(f"{left_out} {self.name} question(s) have no short answer and are left out.")
        return [question for question in questions if question.accepted]


class Mkqa(_OneFile):
    """Open questions in 26 languages, with aliases for their answers."""

    name = "mkqa"
    match = "exact"
    location = "apple/ml-mkqa/raw/main/dataset/mkqa.jsonl.gz"

    def _read(self, language: str, key: str) -> Iterator[Question]:
        for row in self._rows:
            entries = row["answers"][key]
            texts = [text for entry in entries for text in (entry.get("text"), *entry.get("aliases", ()))]
            yield Question(
                id=row["example_id"],
                language=language,
                text=row["queries"][key],
                accepted=tuple(dict.fromkeys(text for text in texts if text)),
                subject=entries[0]["type"],
            )


class _MlingConf(_OneFile):
    match = "prem"

    @property
    def location(self) -> str:  # type: ignore[override]
        part = self.name.removeprefix("mlingconf-")
        return (
            f"AmourWaltz/MlingConf/raw/cbbb7ae5d845e3db37566f6a3ede352500a6a3dd/data/{part}/mling_{part}.json"
        )

    def _read(self, language: str, key: str) -> Iterator[Question]:
        for row in self._rows:
            answer = row["answer"][key].strip()
            yield Question(
                id=row["question_id"],
                language=language,
                text=row["question"][key],
                accepted=(answer,) if answer else (),
            )


class MlingConfSciq(_MlingConf):
    """Science questions."""

    name = "mlingconf-sciq"


class MlingConfCommon(_MlingConf):
    """Common-sense questions, which list their options in their text."""

    name = "mlingconf-common"
    lists_options = True


class MlingConfTriviaqa(_MlingConf):
    """Trivia questions."""

    name = "mlingconf-triviaqa"
