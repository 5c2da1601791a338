"""Data sets through `datasets`, from local folders in the Hub's layout. The rows are model-written."""

import json

import datasets
import pytest

import depthcal
from depthcal.questions import open_benchmark
from depthcal.records.errors import InputError
from depthcal.records.file_options import FileOptions


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)


def repository(folder, configs, classes=None):
    """`configs` has each config's splits, and each split's rows."""
    card = []
    for config, splits in configs.items():
        card.append(
            {
                "config_name": config,
                "data_files": [{"split": s, "path": f"{config}/{s}.parquet"} for s in splits],
            }
        )
        for split, rows in splits.items():
            data = datasets.Dataset.from_list(rows)
            data = data.cast_column("label", datasets.ClassLabel(names=classes)) if classes else data
            (folder / config).mkdir(parents=True, exist_ok=True)
            data.to_parquet(folder / config / f"{split}.parquet")
    (folder / "README.md").write_text(f"---\nconfigs: {json.dumps(card)}\n---\n")
    return folder


def test_configs_are_languages_and_columns_map_any_layout(model, tmp_path):
    def rows(word):
        return {
            "test": [
                {"key": n, "q": {"stem": f"{word} {n}?"}, "x": "a", "y": "b", "right": "AB"[n % 2]}
                for n in range(3)
            ]
        }

    folder = repository(
        tmp_path / "set", {"eng_Latn": rows("Why"), "deu_Latn": rows("Warum"), "all": rows("Both")}
    )
    settings = {
        "data": folder,
        "columns": {"id": "key", "question": "q.stem", "options": ["x", "y"], "answer": "right"},
    }
    run = depthcal.measure(model, "hf:some/set", languages="de", **settings)
    assert depthcal.measure(model, "hf:some/set", **settings).id == run.id
    found = depthcal.open_run().predictions().query("layer == 1 and item == '1'")
    assert found[["language", "gold"]].values.tolist() == [["en", "B"], ["de", "B"]]
    assert "Why 1?" in found["prompt"].iloc[0] and "Warum 1?" in found["prompt"].iloc[1]


def test_classes_become_the_options_and_a_split_without_labels_is_passed_over(tmp_path):
    splits = {
        "test": [{"sentence": "Hidden", "label": -1}],
        "validation": [{"sentence": "Fine", "label": 1}, {"sentence": "Poor", "label": 0}],
    }
    folder = repository(tmp_path / "set", {"sst": splits, "art": splits}, ["neg", "pos"])
    for labels in ((), ("bad", "good")):
        first, _ = open_benchmark("hf:some/set:sst", folder, FileOptions(labels=labels)).questions("und")
        assert (first.text, first.options, first.gold) == ("Fine", labels or ("neg", "pos"), 1)
    with pytest.raises(InputError, match="several configs: sst, art"):
        open_benchmark("hf:some/set", folder).languages()
    with pytest.raises(InputError, match="Its splits are: test, validation"):
        open_benchmark("hf:some/set:sst:dev", folder).languages()
    with pytest.raises(InputError, match="give a local copy with `data`"):
        open_benchmark("hf:some/set").languages()


HOPS = {
    "id": "h",
    "question": "Who?",
    "answer": "Ada",
    "type": "bridge",
    "context": {"title": ["T"], "sentences": [["S"]]},
}


@pytest.mark.parametrize(
    ("name", "config", "split", "row", "right"),
    [
        (
            "nq-open",
            "nq_open",
            "validation",
            {"question": "Who?", "answer": ["Ada", "Lovelace"]},
            ("Ada", "Lovelace"),
        ),
        (
            "triviaqa",
            "rc.nocontext",
            "validation",
            {"question": "Who?", "question_id": "t", "answer": {"value": "Ada", "aliases": ["Lovelace"]}},
            ("Ada", "Lovelace"),
        ),
        ("webquestions", "default", "test", {"url": "u", "question": "Who?", "answers": ["Ada"]}, ("Ada",)),
        ("hotpotqa", "distractor", "validation", HOPS, ("Ada",)),
        ("2wikimultihopqa", "default", "validation", HOPS, ("Ada",)),
        (
            "strategyqa",
            "default",
            "test",
            {"qid": "s", "question": "Who?", "answer": False, "facts": "F"},
            ("B",),
        ),
    ],
)
def test_the_english_qa_sets(tmp_path, name, config, split, row, right):
    [question] = open_benchmark(name, repository(tmp_path / "set", {config: {split: [row]}})).questions("en")
    assert (question.text, question.context, question.right_answers) == ("Who?", "", right)


def test_triviaqa_asks_a_repeated_question_once_and_says_so_once(tmp_path):
    rows = [
        {"question": f"Who {n}?", "question_id": f"t{n}", "answer": {"value": "Ada", "aliases": [alias]}}
        for alias in ("Lovelace", "King")
        for n in range(30)
    ]
    benchmark = open_benchmark(
        "triviaqa", repository(tmp_path / "set", {"rc.nocontext": {"validation": rows}})
    )
    assert [question.accepted for question in benchmark.questions("en")] == [("Ada", "Lovelace")] * 30
    [notice] = benchmark.notices
    assert "29 more rows" in notice
