import numpy as np
import pandas as pd
import pytest
import torch

import depthcal
import tiny
from depthcal.api import tables

OPTIONS = ["the letter", "an option of the country", "territory", "东京"]
ASKED = pd.DataFrame(
    {
        "id": range(14),
        "question": [f"Question {n}?" for n in range(14)],
        "options": [OPTIONS] * 14,
        "answer": ["ABCD"[n % 4] for n in range(14)],
    }
)
REVIEWS = "id,text,label\n" + "".join(f"{n},Review {n},{n % 3}\n" for n in range(14))


def log_likelihood(model, prompt, option):
    tokenizer = tiny.tokenizer()
    if model.config.is_encoder_decoder:
        labels = torch.tensor([tokenizer(option, add_special_tokens=False).input_ids])
        return -model(**tokenizer(prompt, return_tensors="pt"), labels=labels).loss.item() * labels.shape[1]
    start, ids = (
        len(tokenizer(prompt).input_ids),
        tokenizer(f"{prompt} {option}", return_tensors="pt").input_ids,
    )
    return model(ids).logits[0, start - 1 : -1].log_softmax(-1).gather(1, ids[0, start:, None]).sum().item()


@pytest.mark.parametrize("architecture", ["llama", "gemma2", "mamba", "t5"])
def test_text_scoring_is_each_option_s_summed_log_probability_at_every_layer(architecture, sql):
    model = tiny.model(architecture)
    run = depthcal.measure(model, ASKED[:3], tokenizer=tiny.tokenizer(), scoring="text", chat=False)
    for prompt, stored in sql(
        "SELECT prompt, logprobs FROM items JOIN choices USING (run, language, item, digest)"
    ):
        expected = [
            [log_likelihood(tiny.cut(model, layer), prompt, option) for option in OPTIONS]
            for layer in (1, 2, 3)
        ]
        np.testing.assert_allclose(stored, expected, atol=2e-3)
    rows = run.predictions().query("layer == 3")
    assert rows["gold"].tolist() == OPTIONS[:3] and set(rows["answer"]) <= set(OPTIONS)
    assert sql("SELECT gold, answer FROM predictions WHERE layer = 3 ORDER BY item") == list(
        zip(rows["gold"], rows["answer"], strict=True)
    )


def test_orders_are_the_mean_over_rotations_in_the_file_s_own_order(model, sql):
    each = []
    for shift in range(3):
        rotated = ASKED.assign(options=[OPTIONS[shift:] + OPTIONS[:shift]] * len(ASKED))
        found = depthcal.measure(model, rotated, dtype="float32").predictions()["option_probs"]
        each.append(np.roll(np.stack(found), shift, axis=1))
    run = depthcal.measure(model, ASKED, dtype="float32", orders=3)
    np.testing.assert_allclose(np.stack(run.predictions()["option_probs"]), np.mean(each, axis=0), atol=1e-4)
    in_sql = sql(f"SELECT option_probs FROM predictions WHERE run = '{run.id}' ORDER BY item, layer")
    np.testing.assert_allclose([row[0] for row in in_sql], np.mean(each, axis=0), atol=1e-4)
    answers = np.argmax(each, axis=-1)[:, 2::3]
    assert tables.order_dependence(run)["changes"].item() == (answers != answers[0]).any(axis=0).mean() > 0
    live = run.calibrator("final", 0.9).answer("Question 0?", OPTIONS)
    assert live.confidence == pytest.approx(run.predictions()["confidence"][2], abs=1e-4)


def test_labels_make_a_file_of_texts_a_task(run, cli, sql, tmp_path):
    (tmp_path / "r.csv").write_text(REVIEWS)
    assert run("--benchmark", tmp_path / "r.csv", "--labels", "bad,mixed,good") == (14, 0, 0)
    assert "texts with one of 3 labels" in cli.last.err
    [(gold, prompt)] = sql("SELECT gold, prompt FROM predictions WHERE item = '5' AND layer = 1")
    assert gold == "C" and "Review 5\nA. bad\nB. mixed\nC. good" in prompt
    calibrator = depthcal.open_run().calibrator("temperature", 0.9)
    assert calibrator.answer("Fine.").text in ("bad", "mixed", "good")
    assert calibrator.calibrate_options([0.1, 0.1, 0.8]).text == "good"


def test_200_labels_need_their_own_words(cli, model, tmp_path):
    labels = [f"i{number}" for number in range(200)]
    (tmp_path / "r.csv").write_text("text,intent\nHello,i199\nBye,I30\n")
    command = ("run", "--model", model, "--benchmark", tmp_path / "r.csv", "--labels", ",".join(labels))
    assert "--scoring text" in cli.refusal(*command)
    cli(*command, "--scoring", "text")
    rows = depthcal.open_run().predictions()
    assert set(rows["gold"]) == {"i199", "i30"} and len(rows["option_probs"][0]) == 200
    assert "2 to 200" in cli.refusal(*command[:-1], ",".join([*labels, "one more"]))


@pytest.mark.parametrize(
    ("cells", "labels", "golds"),
    [
        ("2 1 3", "1,2,3", [1, 0, 2]),
        ("TRUE FALSE", "no,yes", [1, 0]),
        ("Spam ham", "ham,spam", [1, 0]),
        ("2 1", "a lot,little", [1, 0]),
    ],
)
def test_a_label_is_its_text_before_it_is_a_number(read, cells, labels, golds):
    content = "text,label\n" + "".join(f"t{at},{cell}\n" for at, cell in enumerate(cells.split()))
    assert [question.gold for question in read.questions(content, labels=tuple(labels.split(",")))] == golds
