"""The published benchmarks' real files."""

from collections import Counter

import pytest

from depthcal.questions import open_benchmark, prompts
from depthcal.questions.selection import select


@pytest.mark.parametrize(
    ("name", "folder", "sizes"),
    [
        ("mmmlu", "mmmlu", {"en": 14042, "sw": 2809, "ja": 2809, "bn": 2809}),
        ("global-mmlu-lite", "global_mmlu_lite", {"en": 400, "es": 122, "ja": 122}),
        ("belebele", "belebele", {"en": 300, "de": 300, "ar": 300, "zh": 300}),
        ("xcopa", "xcopa", {"it": 500, "th": 500, "qu": 500}),
    ],
)
def test_real_files_pair_by_id(real_data, name, folder, sizes):
    benchmark = open_benchmark(name, real_data / folder)
    assert {code: len(benchmark.questions(code)) for code in sizes} == sizes
    tasks = select(benchmark, list(sizes), limit=100, shots=0, seed=0)
    pairs = Counter((task.question.id, task.question.gold) for task in tasks)
    assert len(pairs) == 100 and set(pairs.values()) == {len(sizes)}


def test_real_mmlu_keeps_none_and_takes_shots_from_the_subject(real_data):
    benchmark = open_benchmark("mmlu", real_data / "mmlu")
    assert sum("None" in question.options for question in benchmark.questions("en")) == 10
    for task in select(benchmark, ["en"], limit=30, shots=5, seed=0):
        assert [shot.id for shot in task.shots] == [f"{task.question.subject}/dev/{n}" for n in range(5)]


def test_real_mmmlu_without_ids_or_english_says_so(real_data, tmp_path):
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy" / "mmlu_DE-DE.csv").write_bytes(
        (real_data / "mmmlu_unaligned/test/mmlu_DE-DE.csv").read_bytes()
    )
    benchmark = open_benchmark("mmmlu", tmp_path / "copy")
    assert benchmark.languages() == ["de"] and len(benchmark.questions("de")) > 1390
    assert "English is left out" in benchmark.notices[0] and "cannot be paired" in benchmark.notices[1]


def test_real_short_answer_files(real_data):
    mkqa = open_benchmark("mkqa", real_data / "mkqa")
    assert len(mkqa.languages()) == 26 and all(
        prompts.has_wording(c, short_answer=True) for c in mkqa.languages()
    )
    assert len({question.id for question in mkqa.questions("zh-HK")}) == 1501
    for part in ("sciq", "common", "triviaqa"):
        assert len(open_benchmark(f"mlingconf-{part}", real_data / "mlingconf").questions("th")) == 300
