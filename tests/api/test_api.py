import urllib.request
from typing import get_args

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
import torch

import depthcal
import tiny
from depthcal.api import serving
from depthcal.api.gallery import FigureName

ASKED = pd.DataFrame(
    {"question": [f"{n}?" for n in range(14)], "A": "None", "B": 7, "answer": ["A", "B"] * 7}
).rename_axis("id")


def test_a_loaded_model_is_known_by_its_weights_and_left_as_it_was(model, capsys):
    loaded, tokenizer = (
        tiny.model("llama", attention_dropout=0.5).requires_grad_(True).train(),
        tiny.tokenizer(),
    )

    def state():
        modules = [
            (type(part), part.training, len(part._forward_hooks), len(part._forward_pre_hooks))
            for part in loaded.modules()
        ]
        return (
            modules,
            loaded.config._attn_implementation,
            [(p.requires_grad, p.tolist()) for p in loaded.parameters()],
        )

    before = state()
    first = depthcal.measure(loaded, ASKED, tokenizer=tokenizer, name="step <0>")
    assert state() == before and "14/14" in capsys.readouterr().err
    from_files = depthcal.measure(model, ASKED, dtype="float32")
    np.testing.assert_allclose(
        first.predictions()["confidence"], from_files.predictions()["confidence"], atol=1e-5
    )
    assert "A. None\nB. 7" in first.predictions()["prompt"][0] and "step &lt;0&gt;" in first._repr_html_()

    assert depthcal.measure(loaded, ASKED, tokenizer=tokenizer).id == first.id
    calibrator = first.calibrator("temperature", 0.9)
    with torch.no_grad():
        loaded.lm_head.weight[0, 0] += 1e-3
    with pytest.raises(depthcal.DepthcalError, match="weights or its tokenizer have changed"):
        calibrator.answer("Why?", ["a", "b"])
    second = depthcal.measure(loaded, ASKED, tokenizer=tokenizer)
    assert depthcal.list_runs()[["run", "name"]].values.tolist() == [
        [second.id, ""],
        [first.id, "step <0>"],
        [from_files.id, ""],
    ]


def test_states_are_the_blocks_outputs(model):
    run = depthcal.measure(model, ASKED, dtype="float32")
    prompt = run.predictions().query("layer == 1")["prompt"].iloc[5]
    ids = tiny.tokenizer()(prompt, add_special_tokens=False, return_tensors="pt").input_ids
    expected = tiny.model("llama")(ids, output_hidden_states=True).hidden_states[2][0, -1]
    assert run.states().shape == (14, 3, 32)
    np.testing.assert_allclose(run.states([2])[5, 0], expected, rtol=1e-2, atol=1e-2)


def test_a_dataframe_is_imported_as_its_file_is(cli, tmp_path):
    frame = pd.DataFrame(
        {
            "probs": list(np.array([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]])),
            "gold": [0, 0, 1],
            "lang": ["de", "de", None],
        }
    )
    frame.to_parquet(tmp_path / "p.parquet")
    run = depthcal.from_predictions(frame, language="en", name="mine")
    assert (
        run.id == cli.json("import", tmp_path / "p.parquet", "--language", "en", "--name", "again")[0]["run"]
    )
    assert run.metrics()["accuracy"].tolist() == [1, 0.5] and cli.json("runs")[0]["name"] == "again"
    narrow = pd.DataFrame({"confidence": np.float32([0.7, 0.9]), "correct": [True, False]})
    assert set(depthcal.from_predictions(narrow).predictions()["confidence"]) == {0.7, 0.9}


@pytest.mark.parametrize("kind", ["choice", "short", "imported options", "stated"])
def test_every_figure_is_drawn_or_says_what_is_missing(ids, kind):
    run, refused = depthcal.open_run(ids[kind]), set()
    for name in get_args(FigureName):
        try:
            figure = run.figure(name, item=run.predictions()["item"][0], against=[run])
            assert isinstance(figure, go.Figure) and figure.data, name
        except depthcal.DepthcalError:
            refused.add(name)
    lacking = {
        "choice": {"flip", "confidences"},  # no layer of a random model beats chance
        "short": {"heads", "flip", "translations", "stop-early"},
        "imported options": {"entropy", "heads", "confidences"},
        "stated": {
            "entropy",
            "scale",
            "heads",
            "flip",
            "question",
            "translations",
            "chosen-layers",
            "by-hand",
            "stop-early",
            "confidences",
            "runs",  # without ids or texts, no question is known to be the same as another
        },
    }
    assert refused == lacking[kind] | {"thinking", "thought"}  # none of these runs thought


@pytest.mark.parametrize(
    "bad",
    [
        {"limit": 0},
        {"scoring": "words"},
        {"languages": 3},
        {"benchmark": 3},
        {"shard": "3/2"},
        {"model": 3},
        {"columns": 3},
        {"orders": 1.5},
    ],
)
def test_a_bad_argument_is_named(model, bad):
    with pytest.raises(depthcal.DepthcalError, match=f"`{next(iter(bad))}") as refusal:
        depthcal.measure(**{"model": model} | bad)
    assert "--" not in str(refusal.value)


def test_show_opens_the_dashboard_on_the_run(ids, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    address = depthcal.open_run(ids["choice"], lens="raw", languages="sw").show()
    try:
        assert opened == [address] and address.endswith(f"/?run={ids['choice']}&lens=raw&languages=sw")
        assert urllib.request.urlopen(address).status == 200
    finally:
        serving._STARTED.popitem()[1][0].kill()
