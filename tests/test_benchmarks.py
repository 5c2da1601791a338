"""The embedded atlas, and the published benchmarks' real files."""

from collections import Counter

import pytest

from depthcal import languages, prompts
from depthcal.datasets import atlas, open_benchmark
from depthcal.datasets.selection import select
from depthcal.records import LETTERS, fingerprint


def answer_of(question):
    return question.options[LETTERS.index(question.gold[0])]


def test_the_atlas_is_parallel_balanced_and_unambiguous():
    english = atlas.questions("en")
    assert len({question.id for question in english}) == len(english) >= 1000
    assert set(atlas.languages()) > set(languages.PAPER_LANGUAGES)
    letters = Counter(question.gold for question in english)
    assert len(letters) == 4 and max(letters.values()) - min(letters.values()) <= 6
    for code in atlas.languages():
        translated = atlas.questions(code)
        assert [(q.id, q.gold) for q in translated] == [(q.id, q.gold) for q in english]
        assert all(len(set(filter(None, q.options))) == 4 for q in translated)
        assert prompts.has_wording(code) and prompts.has_wording(code, short_answer=True)


def test_the_atlas_and_its_prompts_do_not_drift():
    """Stored runs are extended with these very questions."""
    asked = [prompts.build(q) for code in atlas.languages() for q in atlas.questions(code)]
    assert fingerprint([(p.question, p.cue) for p in asked]) == "2f12b6415b77c29d"


def test_atlas_facts_and_exclusions():
    english = atlas.questions("en")
    facts = {(q.subject, q.text.partition(": ")[2][:-1]): answer_of(q) for q in english}
    assert facts["city-territory", "Nairobi"] == "Kenya"
    assert facts["currency", "Ecuador"] == "US Dollar"
    assert facts["official-language", "Brazil"] == "Portuguese"
    assert facts["script", "Marathi"] == "Devanagari"
    text = " ".join(q.text + " ".join(q.options) for q in english)
    for contested in (
        "Taiwan",
        "Kosovo",
        "Jerusalem",
        "Simferopol",
        "Western Sahara",
        "Falkland",
        "Palestin",
    ):
        assert contested not in text
    for kind in {subject for subject, _ in facts}:
        hidden = [about[:4] not in answer for (subject, about), answer in facts.items() if subject == kind]
        assert sum(hidden) > len(hidden) / 3, kind


def test_atlas_open_accepts_every_official_language():
    belgium = [
        q
        for q in open_benchmark("atlas-open").questions("en")
        if "language" in q.text and "Belgium" in q.text
    ]
    assert [set(question.gold) for question in belgium] == [{"Dutch", "French", "German"}]


def test_a_limit_is_a_prefix_of_one_order_and_shots_are_never_scored():
    benchmark = open_benchmark("atlas")
    few, many = (select(benchmark, ["en", "sw"], limit=limit, shots=3, seed=0) for limit in (20, None))
    ids = [task.question.id for task in few]
    assert ids[:20] == ids[20:] == [task.question.id for task in many[:20]]
    assert len({task.question.subject for task in few}) > 3
    assert {shot.id for task in many for shot in task.shots}.isdisjoint(task.question.id for task in many)
    assert all(len(task.shots) == 3 and task.shots[0].language == task.question.language for task in few)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("DE_DE", "de"),
        ("deu_Latn", "de"),
        (" german ", "de"),
        ("arb_Arab", "ar"),
        ("arb_Latn", "ar-Latn"),
        ("no", "no"),
        ("zho_Hans", "zh"),
        ("zh_cn", "zh"),
        ("zh_tw", "zh-TW"),
        ("zh_hk", "zh-HK"),
        ("kor_Hang", "ko"),
        ("jpn_Jpan", "ja"),
        ("swh_Latn", "sw"),
        ("ES-LA", "es"),
        ("AR_XY", "ar"),
        ("und", "und"),
        ("ｄｅ.", "de"),
        ("Bengali", "bn"),
        ("Traditional Chinese", "zh-TW"),
    ],
)
def test_language_codes(text, code):
    assert languages.normalise(text) == code == languages.normalise(code)


def test_swahili_is_latin_unless_the_paper_s_grouping_is_asked_for():
    assert languages.groups(["en", "sw", "zh"])["Latin script"] == ["en", "sw"]
    assert languages.groups(["en", "sw", "zh"], paper_scripts=True)["Non-Latin script"] == ["sw", "zh"]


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
