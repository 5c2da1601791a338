"""The paper's methods against their formulas, computed in torch from real hidden states."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import depthcal
import synthetic
import tiny
from depthcal.analysis import studies
from depthcal.api import lensing
from depthcal.calibration.methods.base import ANY
from depthcal.records.questions import LETTERS
from depthcal.records.settings import Fitting

LABELS = tiny.tokenizer().convert_tokens_to_ids([f"Ġ{letter}" for letter in "ABCD"])


def letter_loving(architecture):
    """A model whose top token is often, but not always, a label."""
    model = tiny.model(architecture)
    ending = tiny.tokenizer()("A. x</s>\n[assistant]\nAnswer:", return_tensors="pt").input_ids
    typical = model.model(ending).last_hidden_state[0, -1]
    model.lm_head.weight[LABELS] += 4 * typical / (typical @ typical)
    return model


def hidden_states(model, run):
    """(items, layers, width), as the head receives them under the run's lens."""
    states = []
    for prompt in run.texts.prompt:
        ids = tiny.tokenizer()(prompt, add_special_tokens=False, return_tensors="pt").input_ids
        *early, last = (state[0, -1] for state in model(ids, output_hidden_states=True).hidden_states[1:])
        states.append(
            torch.stack([*(model.model.norm(h) if run.lens == "normed" else h for h in early), last])
        )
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
    run = depthcal.open_run()
    h = hidden_states(model, run)
    cap = getattr(model.config, "final_logit_softcapping", None)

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
        context = lensing.fit_context(run.snapshot, run.view(readout=readout).current_view)
        hand = studies.ManualMix(best=2, good=(1, 2), alpha=0.3, beta=0.7)
        own, kept = (
            studies.by_hand(context.data, Fitting(answer=mode), context, hand) for mode in ("own", "keep")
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


def test_methods_that_need_states_say_so_and_travel_without_them(cli, model, tmp_path):
    run = ("run", "--model", model, "--languages", "en,de", "--limit", 20)

    def unavailable(*arguments):
        return {
            row["method"]: row["unavailable"] for row in cli.json("compare", *arguments) if row["unavailable"]
        }

    cli(*run, "--states", "none")
    baselines = ["last-layer-probe", "last-layer-head", "last-layer-attention"]
    assert list(unavailable()) == [*baselines, "head", "probe", "attention-heads"]
    assert all("--states all" in reason for reason in unavailable().values())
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


@pytest.mark.parametrize("lens", ["normed", "raw"])
def test_the_head_equals_a_logistic_regression_on_real_states(run, lens):
    run("--languages", "en", "--limit", 40, "--dtype", "float32")
    opened = depthcal.open_run(lens=lens)
    data = opened.data
    method = synthetic.fit("head", data, rule="paper")
    params = method.params[ANY]
    states = hidden_states(tiny.model("llama"), opened)[:, params["layer"]]
    oracle = make_pipeline(StandardScaler(), LogisticRegression(C=params["C"])).fit(states, data.gold)
    np.testing.assert_allclose(
        method.apply(data).confidence, oracle.predict_proba(states).max(axis=1), atol=5e-3
    )
