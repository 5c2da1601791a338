"""The paper's methods against their formulas, computed in torch from real hidden states."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import depthcal
import tiny
from depthcal.analysis import studies
from depthcal.analysis.crossfit import Lab, fit
from depthcal.datasets import atlas
from depthcal.measure.head import head_of
from depthcal.methods.base import ANY
from depthcal.records import LETTERS, Settings, View
from depthcal.reports.study import Study
from depthcal.store import Store, loading

LABELS = tiny.tokenizer().convert_tokens_to_ids([f"Ġ{letter}" for letter in "ABCD"])


def letter_loving(architecture):
    """A model whose top token is often, but not always, a label."""
    model = tiny.model(architecture)
    ending = tiny.tokenizer()("A. x</s>\n[assistant]\nAnswer:", return_tensors="pt").input_ids
    typical = model.model(ending).last_hidden_state[0, -1]
    model.lm_head.weight[LABELS] += 4 * typical / (typical @ typical)
    return model


def hidden_states(model, store, data, lens):
    """(items, layers, width), as the head receives them."""
    states = []
    for code, item in zip(np.array(data.codes)[data.language], data.item, strict=True):
        ids = tiny.tokenizer()(
            store.item(data.info.run, code, item)["prompt"], add_special_tokens=False, return_tensors="pt"
        )
        *early, last = (
            state[0, -1] for state in model(ids.input_ids, output_hidden_states=True).hidden_states[1:]
        )
        states.append(torch.stack([*(model.model.norm(h) if lens == "normed" else h for h in early), last]))
    return torch.stack(states)


@pytest.mark.parametrize(
    ("architecture", "lens"), [("llama", "normed"), ("llama", "raw"), ("gemma2", "normed")]
)
def test_each_mix_equals_its_formula(cli, tmp_path, architecture, lens):
    model = letter_loving(architecture)
    model.save_pretrained(tmp_path / "model")
    tiny.tokenizer().save_pretrained(tmp_path / "model")
    cli(
        "run",
        "--model",
        tmp_path / "model",
        "--languages",
        "en",
        "--limit",
        12,
        "--lens",
        lens,
        "--dtype",
        "float32",
    )
    store = Store()
    info = store.find()
    h = hidden_states(model, store, loading.load(store, info), lens)
    cap = getattr(model.config, "final_logit_softcapping", None)
    head = head_of(store, info)

    for readout in ("options", "vocabulary"):

        def p(state, readout=readout):
            logits = state @ model.lm_head.weight.T
            logits = cap * torch.tanh(logits / cap) if cap else logits
            return (logits[:, LABELS] if readout == "options" else logits).softmax(-1)

        first, best, last = h.unbind(1)
        expected = {
            "final": p(last),
            "best-layer": p(best),
            "best-last-prob": (p(best) + p(last)) / 2,
            "best-last-hidden": p((best + last) / 2),
            "good-layers-prob": (p(first) + p(best) + p(last)) / 3,
            "good-layers-hidden": p((first + best + last) / 3),
            "contrastive": (p(best).log() - 0.3 * p(last).log()).softmax(-1),
            "steering": p(last + 0.7 * (best - last)),
        }
        data = loading.load(store, info, View(readout=readout))
        own, kept = (
            studies.by_hand(
                data,
                Settings(answer=mode),
                Lab(store, data, head),
                layer=1,
                layers=[0, 1],
                alpha=0.3,
                beta=0.7,
            )
            for mode in ("own", "keep")
        )
        assert set(own.predictions) == set(expected)
        tokens = list(range(4)) if readout == "options" else LABELS
        final = expected["final"].argmax(-1)
        labelled = np.isin(final, tokens)
        assert labelled.any()
        for name, probabilities in expected.items():
            top = probabilities.max(-1)
            np.testing.assert_allclose(own.predictions[name].confidence, top.values, atol=2e-3, err_msg=name)
            spelled = [
                tiny.tokenizer().decode([t]).strip() if readout == "vocabulary" else LETTERS[t]
                for t in top.indices
            ]
            assert own.predictions[name].answer.tolist() == [
                "ABCD".find(s) if len(s) == 1 else -1 for s in spelled
            ]
            np.testing.assert_allclose(
                kept.predictions[name].confidence[labelled],
                probabilities[range(12), final][labelled],
                atol=2e-3,
                err_msg=name,
            )


def test_the_head_equals_a_logistic_regression_on_real_states(cli, model):
    cli("run", "--model", model, "--languages", "en", "--limit", 40, "--dtype", "float32")
    store = Store()
    data = loading.load(store, store.find())
    method = fit("head", data, Settings(), None)
    params = method.params[ANY]
    states = hidden_states(tiny.model("llama"), store, data, "normed")[:, params["layer"]]
    oracle = make_pipeline(StandardScaler(), LogisticRegression(C=params["C"])).fit(states, data.gold)
    got = method.apply(data).confidence
    np.testing.assert_allclose(got, oracle.predict_proba(states).max(axis=1), atol=5e-3)
    direct = (
        states.double() @ torch.tensor(params["weights"]).double().T + torch.tensor(params["offsets"])
    ).softmax(-1)
    np.testing.assert_allclose(got, direct.max(-1).values, atol=5e-3)


def test_methods_that_need_states_say_so_and_travel_without_them(cli, model, tmp_path):
    run = ("run", "--model", model, "--languages", "en,de", "--limit", 20)

    def unavailable(*arguments):
        return {
            row["method"]: row["unavailable"] for row in cli.json("compare", *arguments) if row["unavailable"]
        }

    cli(*run, "--states", "none")
    assert list(unavailable()) == ["head"] and "--states all" in unavailable()["head"]
    assert "best-last-prob" in unavailable("--preset", "paper")
    assert cli.json(*run, "--states", "all")["computed"] == 40
    here = cli.json("compare"), cli.json("compare", "--readout", "vocabulary", "--rule", "paper")
    assert not any(row["unavailable"] for rows in here for row in rows)
    cli("export", "--format", "bundle", "--out", tmp_path / "run.depthcal")
    laptop = ("--store", tmp_path / "laptop.duckdb")
    cli("import", tmp_path / "run.depthcal", *laptop)
    assert here == (
        cli.json("compare", *laptop),
        cli.json("compare", "--readout", "vocabulary", "--rule", "paper", *laptop),
    )


LIVE = """
import json, sys, depthcal
for path, questions in json.load(sys.stdin).items():
    calibrator = depthcal.load_calibrator(path, sys.argv[1])
    answers = [calibrator.answer(text, options, language="de") for text, options in questions]
    print(json.dumps([[a.answer, a.confidence, a.abstain] for a in answers]))
"""


def test_a_calibrator_reproduces_its_confidences_in_a_new_process(cli, model, tmp_path):
    prompt = ("--shots", 1, "--system", "Be brief.")
    cli("run", "--model", model, "--languages", "en,de", "--limit", 30, *prompt, "--dtype", "float32")
    store, texts = Store(), {q.id: (q.text, q.options) for q in atlas.questions("de")}
    asked, expected = {}, []
    for name, readout in [
        ("stack", "options"),
        ("head", "options"),
        ("isotonic", "options"),
        ("best-last-prob", "vocabulary"),
    ]:
        path = tmp_path / f"{name}.json"
        cli(
            "export",
            "--format",
            "calibrator",
            "--method",
            name,
            "--readout",
            readout,
            "--rule",
            "paper",
            "--target",
            0.99,
            "--out",
            path,
        )
        study = Study(
            store, store.find(), View(readout=readout), Settings(rule="paper"), head_of(store, store.find())
        )
        some = study.data.only(["de"]).take(slice(6))
        asked[str(path)] = [texts[item] for item in some.item]
        expected.append(
            (study.freeze(name).method.apply(some), json.loads(path.read_text())["thresholds"].get("de", 2))
        )
    done = subprocess.run(
        [sys.executable, "-c", LIVE, model],
        input=json.dumps(asked),
        capture_output=True,
        text=True,
        check=True,
    )
    for line, (prediction, threshold) in zip(done.stdout.splitlines(), expected, strict=True):
        letters, confidence, abstain = zip(*json.loads(line), strict=True)
        assert list(letters) == [LETTERS[at] if at >= 0 else "" for at in prediction.answer]
        np.testing.assert_allclose(confidence, prediction.confidence, atol=3e-3)
        assert all(held for held, sure in zip(abstain, confidence, strict=True) if sure < threshold)

    with pytest.raises(depthcal.DepthcalError, match="not the model that was measured"):
        depthcal.load_calibrator(path, tiny.save(tmp_path / "other", seed=1))
    with pytest.raises(depthcal.DepthcalError, match="another prompt"):
        depthcal.load_calibrator(path, model, system="Be long.")
    with pytest.raises(depthcal.DepthcalError, match="needs more than a confidence"):
        depthcal.load_calibrator(path).calibrate(0.5, "de")
