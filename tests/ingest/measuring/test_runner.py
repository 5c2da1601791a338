"""`depthcal run` on a tiny model."""

import json
import shutil
import subprocess
import sys

import tiny
from depthcal.store import Store

QUESTIONS = "id,language,question,A,B,C,answer\n1,en,One?,x,y,z,A\n2,en,Two?,x,y,,y\n1,de,Eins?,x,y,z,a\n"


def test_only_what_is_new_is_computed(run, cli, sql):
    assert run("--languages", "en", "--limit", 5) == (5, 0, 0)
    first = run.id
    assert run("--languages", "en", "--limit", 8) == (3, 5, 0)
    assert run("--languages", "English,DE_DE", "--limit", 8) == (8, 8, 0)
    assert cli.json("runs") == [
        {
            "run": first,
            "model": "tiny-llama",
            "benchmark": "atlas",
            "languages": ["en", "de"],
            "layers": 3,
            "items": 16,
            "name": "",
            "kind": "multiple choice",
            "lens": "normed",
            "tails": ["normed", "raw"],
            "state_form": "block",
            "think": 0,
        }
    ]
    assert sql("SELECT count(DISTINCT item), count(*) FROM predictions") == [(8, 48)]


def test_a_repeated_request_is_cached_until_the_data_or_the_run_changes(run, cli, tmp_path):
    english, german = tmp_path / "mmlu/test/art_test.csv", tmp_path / "mmmlu/test/mmlu_DE-DE.csv"
    for path, text in (
        (english, "One?,w,x,y,z,A\n"),
        (german, ",Question,A,B,C,D,Answer,Subject\n0,Eins?,w,x,y,z,A,art\n"),
    ):
        path.parent.mkdir(parents=True)
        path.write_text(text)
    asked = ("--benchmark", "mmmlu", "--data", tmp_path / "mmmlu")
    assert run(*asked) == (2, 0, 0)
    first = run.id
    run("--languages", "en", "--limit", 1)
    assert run(*asked) == (0, 2, 0)
    assert cli.json("runs")[0]["run"] == first
    for path in (english, german):
        path.write_text(path.read_text().replace("?", " then?"))
        assert run(*asked) == (1, 1, 0)
    cli("delete", first, "--yes")
    assert run(*asked) == (2, 0, 0)


def test_a_cached_run_imports_no_torch_and_ignores_the_folder_s_place(run, model, tmp_path):
    run("--languages", "en", "--limit", 3)
    moved = shutil.copytree(model, tmp_path / "elsewhere")
    script = (
        "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules)); from depthcal.cli "
        "import main; main()"
    )
    command = [
        sys.executable,
        "-c",
        script,
        "run",
        "--model",
        moved,
        "--languages",
        "en",
        "--limit",
        "3",
        "--json",
    ]
    report, imported = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert json.loads(report) == {
        "run": run.id,
        "computed": 0,
        "cached": 3,
        "skipped": 0,
        "tokens": 0,
        "seconds": 0,
        "device": "cpu",
        "dtype": Store().find(run.id).spec.dtype,  # it depends on the processor
    }
    assert imported == "False"


def test_whatever_changes_a_number_makes_another_run(run, cli, tmp_path):
    changes = [
        [],
        ["--no-chat"],
        ["--shots", 1],
        ["--seed", 1],
        ["--dtype", "float16"],
        ["--system", "Hi"],
        ["--template", "{question} {options}"],
    ]
    for change in changes:
        assert run("--languages", "en", "--limit", 1, *change) == (1, 0, 0)
    cli("run", "--model", tiny.save(tmp_path / "tiny-llama", seed=1), "--languages", "en", "--limit", 1)
    assert len(cli.json("runs")) == len(changes) + 1


def test_the_prompt_is_in_the_question_s_language_or_the_user_s(run, sql):
    run("--languages", "de", "--limit", 1, "--no-chat")
    [(prompt,)] = sql("SELECT DISTINCT prompt FROM predictions")
    assert prompt.startswith("Beantworte die") and prompt.endswith("\nAntwort:")
    run(
        "--languages",
        "de",
        "--limit",
        1,
        "--no-chat",
        "--system",
        "S {x}",
        "--template",
        r"Q: {question}\n{options}\nSo:",
    )
    [(prompt,)] = sql(f"SELECT DISTINCT prompt FROM predictions WHERE run = '{run.id}'")
    assert prompt.startswith("S {x}\n\nQ: ") and prompt.endswith("\nSo:") and "Antwort" not in prompt


def test_long_prompts_are_counted_and_not_tried_again(run, cli, tmp_path, monkeypatch):
    file = tmp_path / "long.csv"
    file.write_text(f"question,A,B,answer\n{'ß' * 3000},x,y,A\nShort?,x,y,B\n", encoding="utf-8")
    assert run("--benchmark", file) == (1, 0, 1)
    assert "cannot be paired" in cli.last.err and "English is used" in cli.last.err
    monkeypatch.setattr("depthcal.models.backends.connect", None)
    assert run("--benchmark", file) == (0, 1, 1)
    assert "too long" in cli("metrics").err


def test_nan_is_reported_and_not_stored(cli, sql, tmp_path):
    broken = tiny.model("llama")
    broken.get_input_embeddings().weight[tiny.tokenizer().convert_tokens_to_ids("!")] = float("nan")
    broken.save_pretrained(tmp_path / "broken")
    tiny.tokenizer().save_pretrained(tmp_path / "broken")
    (tmp_path / "q.csv").write_text(QUESTIONS.replace("Two?", "!"))
    report = cli.json("run", "--model", tmp_path / "broken", "--benchmark", tmp_path / "q.csv")
    assert (report["computed"], report["skipped"]) == (2, 1) and "gave NaN" in cli.last.err
    assert sql("SELECT DISTINCT item FROM predictions") == [("1",)] and "NaN" in cli("metrics").err


def test_states_stay_within_the_budget_and_damaged_ones_are_filled_in(run, cli, store_path, monkeypatch):
    monkeypatch.setenv("DEPTHCAL_STATES_GB", "0.0000001")
    run("--languages", "en", "--limit", 20)
    assert "not kept" in cli.last.err and not list(store_path.parent.rglob("*.safetensors"))
    for damage in (lambda file: file.write_bytes(file.read_bytes()[:-10]), lambda file: file.unlink()):
        assert run("--languages", "en", "--limit", 20, "--states", "all")[0] > 0
        assert run("--languages", "en", "--limit", 20, "--states", "all") == (0, 20, 0)
        damage(max(store_path.parent.rglob("*.safetensors"), key=lambda file: file.stat().st_mtime_ns))
        assert (
            "--states all"
            in next(row for row in cli.json("compare") if row["method"] == "head")["unavailable"]
        )
    cli("delete", run.id)
    assert cli.json("runs") == [] and not list(store_path.parent.rglob("*.safetensors"))


def test_bad_input_gets_one_message_and_leaves_the_store_alone(run, cli, model, store_path, tmp_path):
    run("--languages", "en", "--limit", 1)
    before = store_path.read_bytes()

    def file(text):
        path = tmp_path / f"{len(text)}.csv"
        path.write_text(text)
        return path

    bert, torn, strange = (shutil.copytree(model, tmp_path / name) for name in ("bert", "torn", "strange"))
    (bert / "config.json").write_text('{"model_type": "bert", "architectures": ["BertForMaskedLM"]}')
    (strange / "config.json").write_text('{"model_type": "no-such-kind"}')
    (torn / "model.safetensors").write_bytes(b"123")
    cases = {
        "no questions in the language 'xx'": ["--languages", "xx"],
        "not a language": ["--languages", "Klingonese"],
        "neither a file nor a benchmark": ["--benchmark", "mmmmlu"],
        "does not exist": ["--benchmark", "mmmlu", "--data", tmp_path / "none"],
        "holds no files of belebele": ["--benchmark", "belebele", "--data", model],
        "lacks the column 'answer'": ["--benchmark", file("question,A,B\nWhy?,x,y\n")],
        "Row 3 of": ["--benchmark", file("question,A,B,answer\nWhy?,x,y,A\nHow?,x,y,E\n")],
        "--limit must": ["--limit", 0],
        "unknown field {foo}": ["--template", "{question}{options}{foo}"],
        "--shard 3/2": ["--shard", "3/2"],
        "'warp' is not available": ["--device", "warp"],
        "has no config.json": ["--model", tmp_path],
        "neither a folder nor an id": ["--model", "./no/such/folder"],
        "does not generate text": ["--model", bert],
        "could not be loaded": ["--model", torn],
        "is not supported": ["--model", strange],
    }
    for message, arguments in cases.items():
        usual = [] if "--model" in arguments else ["--model", model]
        assert message in cli.refusal("run", *usual, *arguments)
    assert "There is no run 'zz'" in cli.refusal("metrics", "zz")
    assert store_path.read_bytes() == before


def test_the_lens_of_a_run_only_sets_its_default(run, cli):
    run("--languages", "en", "--limit", 4)
    normed, raw = (cli.json("metrics", "--layer", 1, "--lens", lens) for lens in ("normed", "raw"))
    assert cli.json("metrics", "--layer", 1) == normed != raw
    assert run("--languages", "en", "--limit", 4, "--lens", "raw") == (0, 4, 0)
    assert cli.json("metrics", "--layer", 1) == raw
