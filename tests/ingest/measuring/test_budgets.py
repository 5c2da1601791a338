"""`run --think`: each budget is a run, and all of them share one stored thought."""

import math
import zipfile

import pyarrow.parquet as pq
import pytest

import depthcal
import serving
import tiny
from depthcal.ingest import requests
from depthcal.ingest.measuring import runner
from depthcal.ingest.measuring.request import Request
from depthcal.models import sources
from depthcal.models.engine import held, thinking
from depthcal.records.errors import InputError
from depthcal.store import Store, reading
from depthcal.store.snapshot import Snapshot


@pytest.fixture(scope="module")
def sampler(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("models") / "sampler", tiny.model("llama")
    model.generation_config.update(do_sample=True)
    model.save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    return folder


def flags(model, limit=3):
    return "run", "--model", model, "--dtype", "float32", "--languages", "de", "--limit", limit


def results(run, store=None):
    snapshot = Snapshot(Store(store), run)
    return [reading.item(snapshot, language, item).result for language, item, _ in snapshot.keys]


def texts(run, store=None):
    return [result.thought.text for result in results(run, store)]


def test_each_budget_is_a_run_and_a_larger_one_goes_on_from_the_stored_thought(cli, sampler, monkeypatch):
    short, plain = cli.json(*flags(sampler), "--think", "4,0", "--name", "Mine")
    assert (short["computed"], plain["computed"]) == (3, 3)
    assert cli.json(*flags(sampler)).items() >= {"run": plain["run"], "computed": 0, "cached": 3}.items()
    assert [(row["name"], row["think"]) for row in cli.json("runs")] == [
        ("Mine", 0),
        ("Mine, thinking 4 tokens", 4),
    ]
    for result in results(short["run"]):
        assert (result.thought.length, result.thought.cut) == (4, True)
        assert result.prompt.endswith(f"Schritt für Schritt nach.{result.thought.text}\n\nAntwort:")

    steps, step = [], held.HeldCache.step
    monkeypatch.setattr(held.HeldCache, "step", lambda *given: steps.append(len(given[1])) or step(*given))
    longer = cli.json(*flags(sampler), "--think", 9)["run"]
    assert steps[2:] == [3] * 5  # after the two of its check
    anew = cli.json(*flags(sampler), "--think", 9, "--store", Store().path.with_name("anew.duckdb"))["run"]
    assert anew == longer and texts(longer) == texts(longer, Store().path.with_name("anew.duckdb"))
    assert Store().find(longer).title == "sampler on atlas, thinking 9 tokens"
    assert "--think 9" in requests.repeat_command(Snapshot(Store(), longer))


def test_an_interrupted_run_keeps_its_batches(sampler, monkeypatch):
    monkeypatch.setattr(thinking, "_MOST_ROWS_ON_CPU", 2)
    request = Request(
        model=str(sampler), languages="de", limit=4, think=[0, 3], benchmark="atlas-open", max_new_tokens=2
    )

    class Interrupting(runner.Listener):
        def progress(self, done, *_):
            if done:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runner.run_budgets(request, Store(), Interrupting())
    assert [(report.cached, report.computed) for report in runner.run_budgets(request, Store())] == [
        (2, 2)
    ] * 2


def test_thoughts_leave_the_store_only_with_the_text_and_go_with_their_run(cli, sampler, tmp_path):
    run, other = cli.json(*flags(sampler), "--think", 24)["run"], tmp_path / "other.duckdb"
    thoughts = texts(run)
    assert (
        "the model's thoughts" in cli("export", "--format", "bundle", "--out", tmp_path / "with.depthcal").out
    )
    cli("export", "--format", "bundle", "--no-text", "--out", tmp_path / "without.depthcal")
    with zipfile.ZipFile(tmp_path / "without.depthcal") as archive:
        items = pq.read_table(archive.open("items.parquet"))
    assert [items[name].null_count for name in ("thought", "thought_tokens", "thought_length")] == [3, 3, 0]
    cli("import", tmp_path / "without.depthcal", "--store", other)
    assert texts(run, other) == [""] * 3
    cli("import", tmp_path / "with.depthcal", "--store", other)
    assert all(thoughts) and texts(run, other) == thoughts
    cli("delete", run, "--yes")
    assert reading.longest_thoughts(Store(), [run]) == {} != reading.longest_thoughts(Store(other), [run])


def test_a_loaded_model_that_samples_otherwise_thinks_in_another_run():
    model, settings = tiny.model("llama"), {"tokenizer": tiny.tokenizer(), "languages": "de", "limit": 1}
    greedy = depthcal.measure(model, think=[0, 2], **settings)
    model.generation_config.do_sample = True
    assert greedy.info.think == 2 and depthcal.measure(model, think=[0, 2], **settings).id != greedy.id
    assert sorted(depthcal.list_runs()["think"]) == [0, 2, 2]
    with pytest.raises(InputError, match="generation config"):
        sources.find_again(greedy.info)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"think": "64,lots"}, "0,64,256"),
        ({"think": -1}, "0,64,256"),
        ({"think": True}, "0,64,256"),
        ({"think": ""}, "0,64,256"),
        ({"think": 8, "orders": 2}, "orders"),
        ({"think": 8, "chat": False, "endpoint": "http://127.0.0.1:1/v1"}, "chat"),
    ],
)
def test_a_budget_that_cannot_be_used_is_refused(settings, named):
    with pytest.raises(InputError, match=named):
        Request(model="any", **settings)


def reasoner(body, _):
    """Needs 20 tokens to think, and is surer of B the more of its thought it has seen."""
    thinks, limit = body["chat_template_kwargs"]["enable_thinking"], body["max_tokens"]
    assert body["reasoning_effort"] == ("medium" if thinks else "none")
    if thinks and limit <= 20:
        choice = {"message": {"content": "", "reasoning": "Kenya, or"}, "finish_reason": "length"}
        return 200, {"choices": [choice], "usage": {"completion_tokens": limit}}
    sure = 0.9 if thinks else 0.7 if "Kenya, or" in body["messages"][-1]["content"] else 0.6
    status, reply = serving.said("B", {"B": math.log(sure), "A": math.log(1 - sure)})
    if thinks:
        reply["choices"][0]["message"]["reasoning"] = "Kenya, or not? Kenya."
        reply["usage"]["completion_tokens"] = 21
    return status, reply


def test_a_server_reasons_within_the_budget_and_answers_after_a_cut_thought(cli):
    with serving.mock(reasoner) as (address, _):
        asked = ("run", "--model", "mock", "--endpoint", address, "--languages", "en", "--limit", 2)
        plain, cut, whole = (report["run"] for report in cli.json(*asked, "--think", "0,4,64"))
    confidences = [depthcal.open_run(run).predictions()["confidence"][0] for run in (plain, cut, whole)]
    assert confidences == pytest.approx([0.6, 0.7, 0.9])
    assert results(plain)[0].thought is None
    for run, expected in ((cut, ("Kenya, or", 10, True)), (whole, ("Kenya, or not? Kenya.", 20, False))):
        [result, _] = results(run)
        assert (result.thought.text, result.thought.length, result.thought.cut) == expected
        assert expected[0] in result.prompt


def test_a_server_that_does_not_think_is_named(cli):
    with serving.mock(lambda *_: serving.said("B", {"B": -0.1, "A": -3})) as (address, _):
        said = cli(
            "run", "--model", "mock", "--endpoint", address, "--languages", "en", "--limit", 1, "--think", 9
        )
    assert "showed no thought" in said.err


@pytest.mark.parametrize("benchmark", ["atlas", "atlas-open"])
def test_a_server_s_answer_is_read_after_a_thought_in_tags_that_names_another_option(benchmark):
    def reply(body, _):
        status, said = serving.said("B", {"B": math.log(0.8), "A": math.log(0.2)})
        if body["reasoning_effort"] != "none":
            [choice], thought = said["choices"], ["<think>", "A", "?", "</think>"]
            choice["message"]["content"] = "<think>A?</think>B"
            choice["logprobs"]["content"][:0] = [{"token": token, "logprob": 0} for token in thought]
            said["usage"]["completion_tokens"] = 5
        return status, said

    with serving.mock(reply) as (address, _):
        run = depthcal.measure("mock", benchmark, endpoint=address, languages="en", limit=2, think=[0, 8])
    assert run.table("thoughts")[["thought", "length", "cut"]].to_numpy().tolist() == [["A?", 4, False]] * 2
    assert run.table("thinking")["confidence"].tolist() == pytest.approx([0.8] * 4)
    assert len(run.figure("thought", item=run.predictions()["item"][0]).data[0].z) == 2
