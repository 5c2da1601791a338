"""Belebele: reading comprehension in 122 language variants."""

from collections.abc import Iterator
from pathlib import Path

from typing_extensions import override

from depthcal.questions.published import Published, checked_gold, read_records
from depthcal.records.hashing import fingerprint
from depthcal.records.languages import PAPER_LANGUAGES
from depthcal.records.questions import Question

_OPTIONS = [f"mc_answer{number}" for number in (1, 2, 3, 4)]


class Belebele(Published):
    """A passage, a question and four options."""

    name = "belebele"
    repository = "facebook/belebele"
    pattern = r"([a-z]{3}_[A-Z][a-z]{3})\.jsonl"
    example = "data/deu_Latn.jsonl"

    @override
    def default_languages(self) -> list[str]:
        return self.languages() if self.folder else [c for c in PAPER_LANGUAGES if c in self.paths]

    @override
    def read(self, path: Path, language: str) -> Iterator[Question]:
        columns = "link question_number flores_passage question correct_answer_num"
        for row in read_records(path, " ".join([columns, *_OPTIONS])):
            yield Question(
                id=f"{fingerprint(row['link'])}/{row['question_number']}",  # row order differs
                language=language,
                text=row["question"],
                context=row["flores_passage"],
                options=tuple(row[name] for name in _OPTIONS),
                gold=checked_gold(int(row["correct_answer_num"]) - 1, len(_OPTIONS)),
            )
