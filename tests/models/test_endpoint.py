import math
import subprocess
import sys

import numpy as np
import pytest
import torch

import depthcal
import serving
import tiny

ATLAS = ("--languages", "en", "--limit", 6)
SURE_OF_B = {"B": math.log(0.6), " B": math.log(0.1), "A": math.log(0.1), "C": math.log(0.1), "D": -9999}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A tiny model that likes letters, as a folder and behind llama.cpp."""
    if not serving.LLAMA_SERVER:
        pytest.skip("needs llama.cpp's llama-server on the PATH")
    folder, model, tokenizer = tmp_path_factory.mktemp("served"), tiny.model("llama"), tiny.tokenizer()
    model.model.embed_tokens.weight[:, 0] = 10
    model.lm_head.weight[:, 0] = 0
    model.lm_head.weight[tokenizer.convert_tokens_to_ids([f"Ġ{letter}" for letter in "ABCD"]), 0] = 3
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    serving.write_gguf(gguf := tmp_path_factory.mktemp("gguf") / "tiny.gguf", model, tokenizer)
    with serving.llama_cpp(gguf) as address:
        yield address, folder, model


def test_llama_cpp_gives_what_the_weights_give(served, tmp_path):
    address, folder, _ = served
    settings = {"languages": "en,de", "limit": 14, "chat": False}
    remote = depthcal.measure("tiny", endpoint=address, **settings)
    local = depthcal.measure(folder, dtype="float32", **settings).predictions().query("layer == 3")
    assert remote.layers == 1
    np.testing.assert_allclose(
        np.stack(remote.predictions()["option_probs"]), np.stack(local["option_probs"]), atol=3e-3
    )

    remote.calibrator("temperature", 0.9).save(tmp_path / "c.json")
    with pytest.raises(depthcal.DepthcalError, match="Name the server to ask with `endpoint`"):
        depthcal.load_calibrator(tmp_path / "c.json").answer("Why?", ["a", "b"])
    assert (
        depthcal.load_calibrator(tmp_path / "c.json", endpoint=address).answer("Why?", ["a", "b"]).text
        in "ab"
    )


def test_llama_cpp_s_chat_endpoint_is_read_at_the_start_of_the_reply(served):
    address, _, model = served
    rows, tokenizer = (
        depthcal.measure("tiny", endpoint=address, languages="en", limit=3).predictions(),
        tiny.tokenizer(),
    )
    for prompt, found in zip(rows["prompt"], rows["option_probs"], strict=True):
        turn = [{"role": "user", "content": prompt.removeprefix("[user]\n")}]
        ids = tokenizer.apply_chat_template(turn, add_generation_prompt=True, return_tensors="pt")[
            "input_ids"
        ]
        letters = tokenizer.convert_tokens_to_ids([f"Ġ{letter}" for letter in "ABCD"])
        np.testing.assert_allclose(found, torch.softmax(model(ids).logits[0, -1, letters], 0), atol=3e-3)


def test_llama_cpp_s_short_answers_need_no_torch(served, store_path):
    address, folder, _ = served
    settings = {"languages": "en", "limit": 3, "max_new_tokens": 3, "chat": False, "samples": 2}
    code = (
        "import sys, depthcal; sys.modules.update(torch=None); depthcal.measure('t', 'atlas-open', "
        f"endpoint={address!r}, **{settings})"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    remote, local = depthcal.open_run(), depthcal.measure(folder, "atlas-open", dtype="float32", **settings)
    ours, theirs = remote.table("answers"), local.table("answers")
    assert ours["model_answer"].tolist() == theirs["model_answer"].tolist()
    np.testing.assert_allclose(ours["sequence"], theirs["sequence"], atol=5e-3)
    assert ours["self-consistency"].notna().all()


def test_it_backs_off_counts_tokens_and_keeps_the_key_to_itself(cli, store_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    with serving.mock(lambda _, n: (429, {}) if n % 3 == 1 else serving.said("B", SURE_OF_B)) as (
        address,
        requests,
    ):
        report = cli.json("run", "--model", "m", "--endpoint", address, *ATLAS)
    assert (report["computed"], report["device"], report["dtype"]) == (6, None, None)
    assert "60 tokens read and 6 written" in cli.last.err and "secret" not in cli.last.err
    assert {request["key"] for request in requests} == {"Bearer sk-very-secret"}
    assert b"secret" not in store_path.read_bytes()
    np.testing.assert_allclose(
        depthcal.open_run().predictions()["option_probs"][0], [1 / 9, 7 / 9, 1 / 9, 0], atol=1e-6
    )
    assert "left out some options in English (6 of 6" in cli("metrics").err


def test_a_run_that_the_server_breaks_off_resumes(cli):
    failing = range(4, 15)
    with serving.mock(lambda _, n: (500, {}) if n in failing else serving.said("B", SURE_OF_B)) as (
        address,
        _,
    ):
        command = ("run", "--model", "m", "--endpoint", address, "--workers", 1, *ATLAS)
        assert cli.attempt(*command).status == 1 and "run it again to resume" in cli.last.err
        report = cli.json(*command)
    assert (report["cached"], report["computed"]) == (3, 3)


def test_without_log_probabilities_stated_and_sampled_confidences_remain(cli):
    def reply(body, _):
        if body.get("logprobs"):
            return 400, {"error": {"message": "logprobs are not supported with this model"}}
        return serving.said("80%" if len(body["messages"]) > 1 else "Kenya")

    with serving.mock(reply) as (address, _):
        command = ("run", "--model", "m", "--endpoint", address, *ATLAS)
        assert "gives no log-probabilities" in cli.refusal(*command)
        assert "--confidence verbalized" in cli(*command, "--benchmark", "atlas-open", "--samples", 2).err
    assert "--confidence verbalized" in cli.refusal("metrics", "--confidence", "sequence")
    assert cli.json("metrics") == cli.json("metrics", "--confidence", "self-consistency")
    assert set(depthcal.open_run(confidence="verbalized").predictions()["confidence"]) == {0.8}
    assert set(depthcal.open_run(confidence="self-consistency").predictions()["confidence"]) == {1}


def test_refusals_name_the_way_out_and_never_the_key(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    for status, way_out in ((401, "OPENAI_API_KEY"), (404, "--model")):
        with serving.mock(lambda *_, status=status: (status, {"error": "no sk-very-secret"})) as (address, _):
            message = cli.refusal("run", "--model", "m", "--endpoint", address, *ATLAS)
            assert way_out in message and "secret" not in message
            assert "--scoring does not apply" in cli.refusal(
                "run", "--model", "m", "--endpoint", address, "--scoring", "text"
            )
            assert "secret" not in cli.refusal("run", "--model", "m", "--endpoint", f"{address}?key=secret")
    (tmp_path / "m.gguf").touch()
    assert "--endpoint" in cli.refusal("run", "--model", tmp_path / "m.gguf")


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    with serving.mock(None) as (address, _):
        assert "depthcal[endpoint]" in cli.refusal("run", "--model", "m", "--endpoint", address)
