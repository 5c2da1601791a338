"""Several devices, quantized weights and running out of memory, simulated on a CPU."""

import numpy as np
import pytest
import torch
import transformers

import tiny
from depthcal.models.engine import loading
from depthcal.models.engine.batching import Budget
from depthcal.records.errors import DepthcalError, InputError
from engines import PROMPTS, engine_for, measure, normed, oracle


def test_nothing_is_read_back_from_the_device_inside_a_batch():
    model, events = tiny.model("llama"), []
    engine = engine_for(model)
    engine.forward.budget, engine.rows_at_once = Budget(10**4, 10**3), 2
    model.model.layers[0].register_forward_hook(lambda *_: events.append("block"))
    model.lm_head.register_forward_hook(lambda *_: events.append("head"))

    class Reads(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function.__name__ in ("item", "tolist", "cpu", "nonzero", "__bool__", "__int__", "__index__"):
                events.append("read")
            return function(*args, **(kwargs or {}))

    with Reads():
        measure(engine, PROMPTS)
    start = events.index("block")
    assert events[start : start + 5] == ["block", "head", "head", "head", "read"]


def test_a_model_that_is_spread_over_devices_gives_the_same_numbers(tmp_path):
    """With one device here, accelerate's hooks are exercised by keeping a block and the head on disk."""
    places = dict.fromkeys(["embed_tokens", "layers.0", "layers.1", "norm", "rotary_emb"], "cpu")
    places = {f"model.{name}": place for name, place in (places | {"layers.2": "disk"}).items()}
    spread = transformers.AutoModelForCausalLM.from_pretrained(
        tiny.save(tmp_path / "model"),
        device_map=places | {"lm_head": "disk"},
        offload_folder=tmp_path / "off",
    )
    assert spread.lm_head.weight.is_meta
    found = measure(engine_for(spread, pack=True), PROMPTS)
    for got, want in zip(found, measure(engine_for(tiny.model("llama")), PROMPTS), strict=True):
        np.testing.assert_allclose(normed(got).logprobs, normed(want).logprobs, atol=1e-4)


def test_a_model_that_is_already_quantized(tmp_path):
    pytest.importorskip("bitsandbytes")
    transformers.AutoModelForCausalLM.from_pretrained(
        tiny.save(tmp_path / "whole", hidden_size=64, intermediate_size=128),
        quantization_config=transformers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4"),
        device_map="cpu",
    ).save_pretrained(tmp_path / "small")
    tiny.tokenizer().save_pretrained(tmp_path / "small")
    model, tokenizer = loading.load(
        tmp_path / "small", "small", "float32", torch.device("cpu"), trust_remote_code=False
    )
    assert model.model.layers[0].mlp.up_proj.weight.dtype == torch.uint8
    for got, prompt in zip(measure(engine_for(model, tokenizer, pack=True), PROMPTS), PROMPTS, strict=True):
        labels, _ = oracle(model, tokenizer, got.prompt, len(prompt.labels))
        np.testing.assert_allclose(normed(got).logprobs[-1], labels, atol=0.05)


def test_out_of_memory_halves_the_batch():
    model = tiny.model("llama")
    engine = engine_for(model)
    engine.forward.budget = Budget(10**4, 10**3)
    expected, room = measure(engine, PROMPTS), [150]

    def small_card(_, args):
        if args[0].shape[:2].numel() > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model.model.layers[1].register_forward_pre_hook(small_card)
    for got, want in zip(measure(engine, PROMPTS), expected, strict=True):
        np.testing.assert_allclose(normed(got).logprobs, normed(want).logprobs, atol=1e-4)
    room[0] = 0
    with pytest.raises(DepthcalError, match="Out of memory on a single prompt"):
        measure(engine, PROMPTS)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA"),
        RuntimeError("MPS backend out of memory"),
        RuntimeError("Invalid buffer size: 9 GB"),
    ],
)
def test_out_of_memory_in_the_read_out_decodes_fewer_at_once(error):
    model = tiny.model("llama")
    engine = engine_for(model)
    expected, room = measure(engine, PROMPTS), [2 * tiny.LAYERS]

    def small_card(_, args):
        if args[0].shape[:2].numel() > room[0]:
            raise error

    model.lm_head.register_forward_pre_hook(small_card)
    for got, want in zip(measure(engine, PROMPTS), expected, strict=True):
        np.testing.assert_allclose(normed(got).logprobs, normed(want).logprobs, atol=1e-4)
    room[0] = 0
    with pytest.raises(DepthcalError, match="Out of memory while decoding"):
        measure(engine, PROMPTS)


@pytest.mark.parametrize(
    "where",
    [
        "transformers.AutoModelForCausalLM.from_pretrained",
        "depthcal.models.engine.forward.Forward.prefix_cache",
    ],
)
def test_out_of_memory_on_loading_is_a_message(cli, model, monkeypatch, where):
    def full(*_, **__):
        raise RuntimeError("MPS backend out of memory")

    monkeypatch.setattr(where, full)
    result = cli.attempt("run", "--model", model, "--limit", 1)
    assert result.status == 1 and "Out of memory while loading" in result.err


def test_out_of_memory_on_a_shared_prefix_is_a_message(monkeypatch):
    engine = engine_for(tiny.model("mistral"))
    monkeypatch.setattr(engine.forward, "prefix_cache", lambda _: torch.empty(2**50))
    with pytest.raises(DepthcalError, match="Out of memory on a shared prefix"):
        measure(engine, PROMPTS)


def test_cuda_without_an_index_means_every_card(monkeypatch, model):
    asked = {}
    monkeypatch.setattr(torch, "empty", lambda *_, **__: None)
    devices = [loading.pick_device(name) for name in ("cuda", "cuda:1")]
    monkeypatch.undo()
    monkeypatch.setattr(
        transformers.AutoModelForCausalLM, "from_pretrained", lambda _, **given: asked.update(given)
    )
    for device, expected in zip(devices, ("auto", torch.device("cuda:1")), strict=True):
        with pytest.raises(InputError):
            loading.load(model, "tiny", "float32", device)
        assert asked["device_map"] == expected


class OnSecondCard(torch.Tensor):
    """Stands for a tensor on another device: it mixes with no plain one until `to` brings it back."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        if function is torch.Tensor.to and isinstance(args[1], torch.device):
            return args[0].as_subclass(torch.Tensor)
        if function is torch.cat and len({type(part) for part in args[0]}) > 1:
            raise RuntimeError("Expected all tensors to be on the same device")
        return super().__torch_function__(function, types, args, kwargs)


def test_the_raw_lens_with_its_head_on_a_second_card():
    spread = tiny.model("opt")
    for module in (spread.model.decoder.project_out, spread.lm_head):
        module.register_forward_hook(lambda _, __, output: output.as_subclass(OnSecondCard))
    [got], [want] = (measure(engine_for(model), PROMPTS[:1]) for model in (spread, tiny.model("opt")))
    np.testing.assert_allclose(got.readings["raw"].logprobs, want.readings["raw"].logprobs, atol=1e-5)
