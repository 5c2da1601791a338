"""Logs of lm-evaluation-harness."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import depthcal
from depthcal.ingest.importers import harness_tasks
from saving import CASES


def test_real_harness_logs_give_their_recorded_accuracy(cli, real_data):
    logs = sorted((real_data / "lm_eval_samples").iterdir())
    done = cli.json("import", real_data / "lm_eval_samples")
    assert "kobest" in cli.last.err
    for entry, log in zip(done, logs[:2], strict=True):
        recorded = [json.loads(line)["acc"] for line in log.read_text(encoding="utf-8").splitlines()]
        [row] = cli.json("metrics", entry["run"])
        assert (row["language"], row["n"], row["accuracy"]) == (
            "it",
            len(recorded),
            pytest.approx(np.mean(recorded)),
        )
    assert "holds no probabilities" in cli.refusal("import", logs[2])


@pytest.mark.parametrize(
    ("task", "family", "language", "subject"),
    [
        ("global_mmlu_full_de_us_foreign_policy", "global_mmlu_full", "de", "us_foreign_policy"),
        ("global_mmlu_full_fil_anatomy", "global_mmlu_full", "fil", "anatomy"),
        ("mmmlu_sw_ke_us_foreign_policy", "mmmlu", "sw-KE", "us_foreign_policy"),
        ("belebele_zho_Hans", "belebele", "zh", ""),
        ("belebele_amh_prompt_2", "belebele_prompt_2", "am", ""),
        ("mmlu_us_foreign_policy", "mmlu", "en", "us_foreign_policy"),
        ("arc_challenge_mt_de", "arc_challenge_mt", "de", ""),
        ("arc_eu_easy", "arc_easy", "eu", ""),
        ("include_base_44_north_macedonian_few_shot_en_stem", "include_base_44_few_shot_en", "mk", "stem"),
        ("afrixnli_en_direct_yor", "afrixnli_en_direct", "yo", ""),
        ("global_piqa_parallel_cloze_por_latn_port", "global_piqa_parallel_cloze", "pt-PT", ""),
        ("xwinograd_jp", "xwinograd", "ja", ""),
        ("truthfulqa_hu_mc1", "truthfulqa_mc1", "hu", ""),
        ("agieval_lsat_ar", "agieval_lsat_ar", "en", ""),
        ("blimp_nl__passive__impersonal", "blimp_nl", "nl", "passive__impersonal"),
        ("tmmluplus_physics", "tmmluplus", "zh-TW", "physics"),
        ("mlmm_mmlu_deu_mcf:anatomy", "mlmm_mmlu_mcf", "de", "anatomy"),
        ("mmlu_de_anatomy", "mmlu", "de", "anatomy"),
        ("mmlu_it_llama_virology", "mmlu_llama", "it", "virology"),
        ("mmlu_virology_generative_spanish", "mmlu_generative", "es", "virology"),
        ("mmlu_xx_anatomy", "mmlu", None, "xx_anatomy"),
        ("mmlu_pro_biology", "mmlu", "en", "pro_biology"),
        ("hellaswag_deu", "hellaswag_deu", None, ""),
        ("piqa_translated", "piqa_translated", None, ""),
        ("arcade", "arcade", None, ""),
        ("physics_gre", "physics_gre", None, ""),
        ("my_task_fr", "my_task", "fr", ""),
        ("my_task_mt", "my_task_mt", None, ""),
        ("hellaswag_new_mt", "hellaswag_new_mt", None, ""),
        ("my_task_de_fr", "my_task_de_fr", None, ""),
    ],
)
def test_what_a_task_s_name_says(task, family, language, subject):
    assert harness_tasks.parse(task) == harness_tasks.TaskName(family, language, subject)


def case(task):
    return next((CASES / "harness").glob(f"samples_{task}_2026*"))


def log(folder, task, *changes):
    """A log with a sample for each change of a plain one, whose gold and likeliest option is the first."""
    plain = json.loads(case("multiblimp_deu").read_text().splitlines()[0])
    samples = [plain | {"doc_id": at} | change for at, change in enumerate(changes)]
    path = folder / f"samples_{task}_2026-01-02T03-04-05.jsonl"
    path.write_text("\n".join(json.dumps({k: v for k, v in s.items() if v is not None}) for s in samples))
    return path


def asking(*pairs):
    return {"arguments": pairs, "filtered_resps": [[-1.0 - at, False] for at in range(len(pairs))]}


def test_each_family_is_a_run_and_its_languages_join_it(cli, tmp_path):
    shutil.copytree(CASES / "harness", tmp_path / "logs")
    shutil.copy(
        case("multiblimp_deu"), tmp_path / "logs" / "samples_multiblimp_fra_2026-01-02T03-04-05.jsonl"
    )
    cli("import", tmp_path / "logs")
    assert "no single right answer" in cli.last.err
    assert {row["benchmark"]: row["languages"] for row in cli.json("runs")} == {
        "afrimmlu_direct_prompt_1": ["sw"],
        "arc_challenge_mt": ["de"],
        "include_base_44": ["de"],
        "multiblimp": ["de", "fr"],
        "piqa": ["en"],
        "sciq": ["en"],
    }


def test_two_families_with_the_same_numbers_are_two_runs(cli):
    ids = {cli.json("import", case(task))[0]["run"] for task in ("multiblimp_deu", "arc_challenge_mt_de") * 2}
    assert len(ids) == len(cli.json("runs")) == 2


def test_an_ambiguous_name_leaves_the_language_to_the_user(cli, tmp_path):
    path = log(tmp_path, "mine_mt", {})
    assert "--language" in cli("import", path).err and depthcal.open_run().languages == ["und"]
    cli("import", path, "--language", "Maltese")
    assert depthcal.open_run().languages == ["mt"]


def test_mutual_information_and_minus_infinity(cli):
    cli("import", case("piqa"))
    rows = depthcal.open_run().predictions()
    assert rows["confidence"].tolist() == pytest.approx([0.844, 0.690, 0.665, 0.936], abs=6e-4)
    assert "".join(rows["gold"]) == "ABCC"
    assert cli.json("import", case("sciq"))[0]["imported"] == 4
    assert depthcal.open_run().predictions()["confidence"][0] == pytest.approx(0.953, abs=6e-4)


def test_questions_that_share_an_id_are_all_kept(cli, tmp_path):
    samples = [
        asking([asked, " yes"], [asked, " no"]) | {"doc": {"id": tale}, "target": gold, "acc": 1 - int(gold)}
        for tale, asked, gold in zip(("t1", "t1", "t2", "t2"), "PQRS", "0101", strict=True)
    ]
    [done] = cli.json("import", log(tmp_path, "storyquiz_en", *samples))
    assert (done["imported"], done["skipped"], cli.json("metrics")[0]["accuracy"]) == (4, 0, 0.5)


def test_several_right_options_are_refused(cli, tmp_path):
    assert "no single right answer" in cli.refusal("import", case("truthfulqa_mc2"))
    assert "no single right answer" in cli.refusal("import", log(tmp_path, "mine", {"target": "[0, 2]"}))


def test_without_a_logged_accuracy_the_targets_decide_or_the_user_does(cli, tmp_path):
    def golds(path, *flags):
        cli("import", path, *flags)
        return "".join(depthcal.open_run().predictions()["gold"])

    no_acc, digits = {"acc": None, "acc_norm": 1}, asking(["Q", " 1"], ["Q", " 2"], ["Q", " 3"])
    assert golds(log(tmp_path, "a", no_acc | {"target": "2"}, no_acc | {"target": "1"})) == "CB"
    assert (
        golds(log(tmp_path, "b", no_acc | digits | {"target": "1"}, no_acc | digits | {"target": "3"}))
        == "AC"
    )
    unclear = log(tmp_path, "c", no_acc | digits | {"target": "1"})
    assert "--answers" in cli.refusal("import", unclear) and golds(unclear, "--answers", "from-0") == "B"
    in_the_context = asking(["Ann", " won."], ["Bo", " won."]) | {"target": " won.", "doc": {"answer": "2"}}
    assert golds(log(tmp_path, "winogrande", no_acc | in_the_context)) == "B"


@pytest.mark.parametrize("layout", ["present", "earlier"])
def test_lighteval_s_details(cli, tmp_path, layout):
    folder = tmp_path / "details" / "org" / "model" / "2026-01-02T03-04-05.6"
    folder.mkdir(parents=True)
    scores = np.log([[0.6, 0.2], [0.1, 0.4]]).tolist()
    for code in ("swa", "ita"):
        task = f"lighteval|xcopa_{code}_mcf|0"
        asked = [{"query": "Why?", "choices": [" A", " B"], "gold_index": [0]} for _ in scores]
        if layout == "present":
            rows = [
                {
                    "doc": doc | {"id": str(at), "task_name": task},
                    "model_response": {"logprobs": scores[at] * 2},
                }
                for at, doc in enumerate(asked)
            ]
        else:
            rows = [
                doc | {"predictions": str([(score, False) for score in scores[at]]), "pred_logits": "[]"}
                for at, doc in enumerate(asked)
            ]
        pq.write_table(pa.Table.from_pylist(rows), folder / f"details_{task}_2026-01-02T03-04-05.6.parquet")
    cli("import", tmp_path / "details")
    run = depthcal.open_run()
    assert (run.model, run.benchmark, run.languages) == ("org/model", "xcopa_mcf", ["it", "sw"])
    assert run.predictions()["confidence"].tolist() == pytest.approx([0.75, 0.8] * 2)
    assert run.predictions()["correct"].tolist() == [True, False] * 2
