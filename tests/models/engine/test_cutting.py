"""A model that is loaded with its first blocks alone gives what the whole pass gives at those layers."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from shrinking import tiny_model
from sweep import FAMILIES

import tiny
from depthcal.models.engine import cutting, loading
from depthcal.records.errors import InputError
from engines import PROMPTS, engine_for, measure, normed


def load(folder, layers=None):
    return loading.load(folder, "tiny", "float32", torch.device("cpu"), layers=layers)[0]


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_a_cut_model_equals_the_whole_pass(architecture, tmp_path):
    whole, short = (
        measure(engine_for(load(tiny.save(tmp_path, architecture), layers)), PROMPTS[:2], keep_states=True)
        for layers in (None, 2)
    )
    for expected, found in zip(whole, short, strict=True):
        np.testing.assert_allclose(normed(found).logprobs, normed(expected).logprobs[:2], atol=1e-4)
        np.testing.assert_allclose(found.states.values, expected.states.values[:2], rtol=2e-3, atol=1e-3)
        if expected.attention is not None:
            np.testing.assert_allclose(found.attention, expected.attention[:2], rtol=2e-3, atol=1e-3)


def test_the_later_blocks_are_not_read(tmp_path):
    path = tiny.save(tmp_path) / "model.safetensors"
    early = {name: weight.clone() for name, weight in load_file(path).items() if "layers.2." not in name}
    save_file(early, path)
    assert load(tmp_path, 2).state_dict().keys() == early.keys()
    with pytest.raises(InputError, match="files lack 9 weight"):
        load(tmp_path)


def test_an_architecture_that_needs_all_its_blocks_says_so():
    model = tiny_model(FAMILIES["causal"][1], "ergo", len(tiny.tokenizer()))
    refusal = pytest.raises(InputError, match=r"cannot be cut after layer 2.*without `max_layer`")
    with refusal, cutting.cut_to_run(model, 2, "tiny"):
        engine_for(model)
