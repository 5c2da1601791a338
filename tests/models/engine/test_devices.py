"""Several devices, quantized weights and running out of memory, simulated on a CPU."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers

import tiny
from depthcal.models import backends, locating, nvidia
from depthcal.models.base import DeviceOptions
from depthcal.models.engine import devices, loading
from depthcal.models.engine.answering import Answerer
from depthcal.models.engine.batching import Budget
from depthcal.questions import prompts
from depthcal.records.errors import DepthcalError, InputError
from engines import PROMPTS, engine_for, measure, normed, oracle, question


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


@pytest.fixture
def cards(monkeypatch):
    """Pretends that there are two cards. Put the free bytes of each into the list."""
    free = [0, 0]
    monkeypatch.setattr(devices, "_computes", lambda _: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(free))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda card: (free[card.index], 0))
    for name in ("memory_reserved", "memory_allocated"):
        monkeypatch.setattr(torch.cuda, name, lambda _: 0)
    return free


@pytest.mark.parametrize(
    ("wanted", "dtype", "room", "expected"),
    [
        ("cuda", "float32", (1.5, 2), torch.device("cuda:1")),
        ("cuda", "float32", (1, 1), "auto"),
        ("cuda", "float16", (1, 0.9), torch.device("cuda:0")),
        ("cuda:0", "float32", (0.1, 2), torch.device("cuda:0")),
    ],
)
def test_a_model_is_spread_only_if_no_card_holds_it(cards, monkeypatch, model, wanted, dtype, room, expected):
    asked, size = {}, sum(weight.nbytes for weight in tiny.model("llama").parameters())
    cards[:] = [share * size for share in room]
    monkeypatch.setattr(
        transformers.AutoModelForCausalLM, "from_pretrained", lambda _, **given: asked.update(given)
    )
    with pytest.raises(InputError):
        loading.load(model, "tiny", dtype, devices.pick_device(wanted))
    assert asked["device_map"] == expected


@pytest.mark.parametrize(
    ("capability", "architecture", "expected"),
    [
        ((8, 0), "gemma2", "bfloat16"),
        ((7, 5), "llama", "float16"),
        ((7, 5), "gemma2", "float32"),
        ((6, 1), "llama", "float32"),
    ],
)
def test_a_t4_takes_float16_unless_the_model_overflows_it(
    cards, monkeypatch, tmp_path, capability, architecture, expected
):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: capability >= (8, 0))
    (tmp_path / "config.json").write_text(f'{{"model_type": "{architecture}"}}')
    assert backends.native_dtype(locating.locate(str(tmp_path)), DeviceOptions(device="cuda")) == expected


@pytest.mark.parametrize(("available", "expected"), [(1, 2), (8, 3)])
def test_a_mac_s_free_memory_ends_where_it_would_swap(monkeypatch, available, expected):
    for name, size in (("recommended_max", 11), ("driver_allocated", 9), ("current_allocated", 8)):
        monkeypatch.setattr(torch.mps, f"{name}_memory", lambda size=size: size)
    monkeypatch.setattr(devices.psutil, "virtual_memory", lambda: SimpleNamespace(available=available))
    assert devices.free_memory(torch.device("mps")) == expected


def test_short_answers_keep_their_cache_within_the_free_memory(monkeypatch):
    model, free, caches = tiny.model("llama", num_hidden_layers=12), 4_000_000, []
    engine = engine_for(model)
    engine.forward.budget = Budget(16384, 1024)  # an accelerator's
    _ = engine.decoder

    def note_cache(_, __, output):
        if cache := output.past_key_values:
            caches.append(
                sum(layer.keys.nbytes + layer.values.nbytes for layer in cache.layers if layer.is_initialized)
            )

    model.register_forward_hook(note_cache)
    asked = [prompts.build(question(f"Why {number}?", 0)) for number in range(24)]

    def answers_and_peak(free):
        monkeypatch.setattr(devices, "free_memory", lambda _: free)
        caches.clear()
        found = dict(pair for batch in Answerer(engine, max_new_tokens=2).answer(asked) for pair in batch)
        return [found[index].answer for index in range(len(asked))], 2 * max(caches)

    (tight, tight_peak), (roomy, roomy_peak) = answers_and_peak(free), answers_and_peak(10**12)
    assert tight == roomy and free / 8 < tight_peak < free / 2 < free < roomy_peak


def test_an_offloaded_head_reads_its_labels_in_float32(tmp_path):
    settings = {"dtype": torch.bfloat16, "offload_folder": tmp_path / "off"}
    folder, load = tiny.save(tmp_path / "model"), transformers.AutoModelForCausalLM.from_pretrained
    offloaded = load(folder, device_map={"model": "cpu", "lm_head": "disk"}, **settings)
    state, labels = (
        torch.randn(5, 32, generator=torch.Generator().manual_seed(0)).bfloat16(),
        torch.tensor([7, 9]),
    )
    expected = state.double() @ load(folder, **settings).lm_head.weight[labels].detach().double().T
    anatomy = engine_for(offloaded).anatomy
    with torch.inference_mode():
        np.testing.assert_allclose(anatomy.project(state, labels)[:, labels], expected, atol=1e-5)
    assert offloaded.lm_head.weight.is_meta


def test_a_card_that_torch_has_no_code_for_is_passed_over_and_named(monkeypatch):
    def ones(_, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(nvidia, "find_card", lambda: nvidia.Card("Tesla V100", 580, 7.0))
    assert devices.pick_device() == torch.device("cpu")
    with pytest.raises(InputError, match=r"Tesla V100 is not used.*pip install torch==[\d.]+\+cu126"):
        devices.pick_device("cuda")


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
