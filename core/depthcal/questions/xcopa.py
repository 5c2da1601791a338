"""XCOPA: which of two sentences is a premise's cause, or its effect."""

from collections.abc import Iterator
from pathlib import Path

from typing_extensions import override

from depthcal.questions.prompts import phrase
from depthcal.questions.published import Published, checked_gold, read_records
from depthcal.records.questions import Question


class Xcopa(Published):
    """A premise and two options. The validation split gives the solved examples."""

    name = "xcopa"
    repository = "cambridgeltl/xcopa"
    # GitHub's layout or the Hub's. Their machine-translated folders do not match.
    pattern = r"(?<!gmt/)([a-z]{2})/test(?:\.[a-z]{2}\.jsonl|-00000-of-00001\.parquet)"
    example = "data/it/test.it.jsonl"

    @override
    def read(self, path: Path, language: str) -> Iterator[Question]:
        for row in read_records(path, "premise choice1 choice2 question label idx"):
            yield Question(
                id=row["idx"],
                language=language,
                text=f"{row['premise']} {phrase(language, row['question'])}",
                options=(row["choice1"], row["choice2"]),
                gold=checked_gold(int(row["label"]), 2),
                subject=row["question"],
            )

    @override
    def examples(self, language: str) -> list[Question]:
        test = self.paths[language]
        name = test.replace("/test.", "/val.").replace("/test-", "/validation-")
        return self.read_file(name, language) if name in self.files.names() else []
