"""Logs of Inspect, in the shape that its release 0.3.298 writes."""

import json
import math
import struct
import zlib

import pyarrow as pa
import pytest

import depthcal
from saving import zipped


def token(text, listed):
    top = [{"token": other, "logprob": math.log(p)} for other, p in listed.items()]
    return {"token": text, "logprob": math.log(listed.get(text, 1)), "top_logprobs": top}


def sample(name, tokens, verdict, **entries):
    reply = {"logprobs": {"content": tokens}} if tokens else {}
    scored = {"output": {"choices": [reply]}, "scores": {"choice": {"value": verdict}}}
    return {"id": name, "epoch": 1, "input": f"Question {name}?"} | scored | entries


def choice(name, target, said, listed, verdict):
    tokens = [token(text, {}) for text in ("A", " guess.", " ANSWER", ":")] + [token(said, listed)]
    return sample(name, tokens, verdict, choices=["iron", "air", "wax"], target=target)


SAMPLES = [
    choice(1, "B", " B", {" B": 0.6, "B": 0.1, " A": 0.2, " C": 0.1}, "C"),
    choice(2, "A", " C", {" C": 0.6, " A": 0.2, " The": 0.2}, "I"),
]


def zstandard_zip(members):
    """A zip archive with the compression method 93, which `zipfile` cannot write."""
    body = directory = b""
    for name, text in members.items():
        content, packed = text.encode(), pa.compress(text.encode(), "zstd", asbytes=True)
        sizes = zlib.crc32(content), len(packed), len(content), len(name), 0
        described = struct.pack("<5H3L2H", 63, 0, 93, 0, 33, *sizes)
        directory += b"PK\1\2?\3" + described + struct.pack("<3H2L", 0, 0, 0, 0, len(body)) + name.encode()
        body += b"PK\3\4" + described + name.encode() + packed
    end = struct.pack("<4H2LH", 0, 0, len(members), len(members), len(directory), len(body), 0)
    return body + directory + b"PK\5\6" + end


def save(folder, samples, form="json", task="inspect_evals/quiz_de", model="hf/tiny", **about):
    header = {"version": 2, "eval": {"task": task, "task_id": "x", "model": model} | about}
    name = f"2026-01-02T03-04-05+00-00_quiz_{len(list(folder.glob('2026*')))}"
    if form == "json":
        (path := folder / f"{name}.json").write_text(json.dumps(header | {"samples": samples}))
        return path
    members = {f"samples/{each['id']}_epoch_{each['epoch']}.json": json.dumps(each) for each in samples}
    archive = {"deflate": zipped, "zstandard": zstandard_zip}[form]
    (path := folder / f"{name}.eval").write_bytes(archive(members | {"header.json": json.dumps(header)}))
    return path


def outcomes():
    rows = depthcal.open_run().predictions()
    return list(zip(rows["confidence"].round(3), rows["correct"], strict=True))


@pytest.mark.parametrize("form", ["json", "deflate", "zstandard"])
def test_the_letters_probabilities_are_read(cli, tmp_path, form):
    cli("import", save(tmp_path, [*SAMPLES, SAMPLES[0] | {"epoch": 2}], form))
    run = depthcal.open_run()
    assert (run.model, run.benchmark, run.languages) == ("hf/tiny", "quiz", ["de"])
    assert outcomes() == [(0.7, True), (0.75, False)] and "later epoch" in cli.last.err
    assert list(run.predictions()["option_probs"][0]) == pytest.approx([0.2, 0.7, 0.1])


def test_a_sampled_or_a_free_answer_keeps_its_logged_verdict(cli, tmp_path):
    cli("import", save(tmp_path, [SAMPLES[0], choice(2, "A", " A", {" C": 0.6, " A": 0.2}, "C")]))
    assert outcomes() == [(0.7, True), (0.25, True)]
    free = sample(1, [token("Par", {"Par": 0.9}), token("is", {"is": 0.4})], "C", target="Paris")
    cli("import", save(tmp_path, [free]))
    assert outcomes() == [(0.6, True)]


def test_a_folder_has_a_run_for_each_model_with_its_languages(cli, tmp_path):
    save(tmp_path, SAMPLES, task="mmlu_0_shot", task_args={"language": "DE_DE"})
    save(tmp_path, SAMPLES, "deflate", task="mmlu_0_shot", task_args={"language": "EN_US"})
    save(tmp_path, SAMPLES, task="mmlu_0_shot", model="hf/other")
    cli("import", tmp_path)
    assert {row["model"]: row["languages"] for row in cli.json("runs")} == {
        "hf/tiny": ["en", "de"],
        "hf/other": ["en"],
    }


@pytest.mark.parametrize("form", ["json", "zstandard"])
def test_a_log_without_log_probabilities_or_cut_short_is_named(cli, tmp_path, form):
    path = save(tmp_path, [sample(1, None, "C", target="A", choices=["x", "y"])], form)
    assert "is an Inspect log without log-probabilities" in cli.refusal("import", path)
    path.write_bytes(path.read_bytes()[:-10])
    assert "cannot be read as" in cli.refusal("import", path)
