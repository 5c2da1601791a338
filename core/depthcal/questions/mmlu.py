"""MMLU and its translations. All use the id `<subject>/test/<row>`, so they pair with each other."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from typing_extensions import override

from depthcal.files import cells, formats
from depthcal.files.columns import Layout
from depthcal.files.tables import read_table
from depthcal.files.text import read_text
from depthcal.questions.published import (
    Published,
    checked_gold,
    letter_index,
    official_layout,
    read_records,
    requiring,
)
from depthcal.questions.source import Benchmark, BenchmarkFiles
from depthcal.records.errors import InputError, setting
from depthcal.records.questions import Question

Row = tuple[str, str, tuple[str, ...], int]  # subject, question, options, gold


def _hub_rows(path: Path) -> Iterator[Row]:
    for row in read_records(path, "question subject choices answer"):
        options = tuple(cells.as_list(row["choices"]) or ())
        yield (row["subject"], row["question"], options, checked_gold(int(row["answer"]), len(options)))


def _archive_rows(path: Path) -> Iterator[Row]:
    """Read a file of the authors' archive, which has one file per subject and no header."""
    text, _ = read_text(path)
    for _, row in formats.csv_rows(text, path, ","):
        if row:
            question, a, b, c, d, answer = (cell.strip() for cell in row)
            yield path.stem.rpartition("_")[0], question, (a, b, c, d), letter_index(answer)


class Mmlu(Benchmark):
    """The English original. Its dev split gives the solved examples."""

    name = "mmlu"
    parallel = True

    def __init__(self, folder: Path | None = None) -> None:
        super().__init__(folder)
        self.files = BenchmarkFiles("cais/mmlu", folder)

    @override
    def languages(self) -> list[str]:
        return ["en"]

    def _read_split(self, split: str) -> list[Question]:
        names = self.files.names()
        hub = [name for name in names if re.search(rf"(^|/)all/{split}-[^/]*\.parquet$", name)]
        archive = [name for name in names if re.search(rf"(^|/){split}/\w+_{split}\.csv$", name)]
        seen: Counter[str] = Counter()
        questions = []
        for path in map(self.files.path, hub or archive):
            with official_layout(path):
                for subject, text, options, gold in (_hub_rows if hub else _archive_rows)(path):
                    item = f"{subject}/{split}/{seen[subject]}"
                    seen[subject] += 1
                    questions.append(
                        Question(
                            id=item, language="en", text=text, options=options, gold=gold, subject=subject
                        )
                    )
        return questions

    @override
    def questions(self, language: str) -> list[Question]:
        if questions := self._read_split("test"):
            return questions
        raise InputError(
            f"{self.folder} holds no files of mmlu. Give {setting('data')} the folder that holds files such "
            "as test/anatomy_test.csv or all/test-00000-of-00001.parquet."
        )

    @override
    def examples(self, language: str) -> list[Question]:
        return self._read_split("dev")


_MMMLU = Layout(
    dict.fromkeys(["question", "a", "b", "c", "d", "answer", "subject"], "")
    | {"index": "unnamed_0 _"},  # or no name
    requiring("question a b c d answer"),
)


class Mmmlu(Published):
    """OpenAI's human translations. English is MMLU's test split; neither offers solved examples."""

    name = "mmmlu"
    repository = "openai/MMMLU"
    pattern = r"mmlu_([A-Za-z]{2}[-_][A-Za-z]{2})\.csv"
    example = "test/mmlu_DE-DE.csv"

    @cached_property
    def english(self) -> Mmlu | None:
        """MMLU, from the Hub or from a folder beside the local copy."""
        if self.folder is None:
            return Mmlu()
        sibling = self.folder.resolve().parent / "mmlu"
        if sibling.is_dir():
            return Mmlu(sibling)
        self.notices.append(f"English is left out: it comes from MMLU, and there is no {sibling}.")
        return None

    @override
    def languages(self) -> list[str]:
        return super().languages() + (["en"] if self.english else [])

    @override
    def questions(self, language: str) -> list[Question]:
        if language == "en" and self.english:
            return self.english.questions("en")
        return super().questions(language)

    @override
    def read(self, path: Path, language: str) -> Iterator[Question]:
        for row in read_table(path, _MMMLU).rows().values():
            # Some subjects end in debris of a file name, as in "virology_test.csv_sw-KE.csv".
            subject = re.sub(r"_test[-.].*", "", row.get("subject", ""))
            index = cells.identifier(row.get("index", ""))
            yield Question(
                id=f"{subject}/test/{index}" if subject and index else "",
                language=language,
                text=row["question"],
                options=tuple(row[letter] for letter in "abcd"),
                gold=letter_index(row["answer"]),
                subject=subject,
            )


class GlobalMmlu(Published):
    """Cohere's translations, with ids."""

    name = "global-mmlu"
    repository = "CohereLabs/Global-MMLU"
    pattern = r"([\w-]+)/test-00000-of-00001\.parquet"
    example = "de/test-00000-of-00001.parquet"

    @override
    def read(self, path: Path, language: str) -> Iterator[Question]:
        columns = "sample_id subject question option_a option_b option_c option_d answer"
        for row in read_records(path, columns):
            yield Question(
                id=row["sample_id"],
                language=language,
                text=row["question"],
                options=tuple(row[f"option_{letter}"] for letter in "abcd"),
                gold=letter_index(row["answer"]),
                subject=row["subject"],
            )


class GlobalMmluLite(GlobalMmlu):
    """400 questions of Global-MMLU in each language."""

    name = "global-mmlu-lite"
    repository = "CohereLabs/Global-MMLU-Lite"
