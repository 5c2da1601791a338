"""Tiny real architectures with every weight perturbed, built offline."""

import copy
from functools import cache

import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from depthcal.records.questions import LETTERS

LAYERS = 3
CHAT = (
    "<s>{% for m in messages %}[{{ m.role }}]\n{{ m.content }}</s>\n{% endfor %}"
    "{% if add_generation_prompt %}[assistant]\n{% endif %}"
)
_SHAPE = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
}
_T5 = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": LAYERS, "num_heads": 4}
_WINDOW = {"head_dim": 8, "sliding_window": 16}
ARCHITECTURES = {
    "llama": _SHAPE,
    "mistral": _SHAPE | _WINDOW,
    "qwen2": _SHAPE,
    "qwen3": _SHAPE | {"head_dim": 8},
    "gemma2": _SHAPE | _WINDOW | {"final_logit_softcapping": 2.0},
    "gemma3_text": _SHAPE
    | _WINDOW
    | {"layer_types": ["sliding_attention", "full_attention", "sliding_attention"]},
    "cohere": _SHAPE | {"logit_scale": 0.3},
    "granite": _SHAPE | {"logits_scaling": 3.0, "residual_multiplier": 0.5},
    "phi3": _SHAPE,
    "mixtral": _SHAPE | {"num_local_experts": 4},
    "gpt2": {"n_embd": 32, "n_layer": LAYERS, "n_head": 4, "n_positions": 2048},
    "gpt_neox": _SHAPE,
    "opt": _SHAPE | {"ffn_dim": 48, "word_embed_proj_dim": 16},
    "mamba": {"hidden_size": 32, "num_hidden_layers": LAYERS, "state_size": 4},
    "lfm2": _SHAPE | {"layer_types": ["conv", "full_attention", "conv"], "block_auto_adjust_ff_dim": False},
    "t5": _T5 | {"num_decoder_layers": LAYERS, "decoder_start_token_id": 0},
    "bart": {
        "d_model": 32,
        "encoder_layers": 2,
        "decoder_layers": LAYERS,
        "encoder_attention_heads": 4,
        "decoder_attention_heads": 4,
        "encoder_ffn_dim": 48,
        "decoder_ffn_dim": 48,
    },
}


@cache
def tokenizer(*, merged=LETTERS, chat=CHAT):
    """Byte-level BPE in which " A" is one token for the letters in `merged`, and two otherwise."""
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        special_tokens=["<pad>", "<s>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    words = "answer the multiple-choice question with letter of correct option country or territory"
    core.train_from_iterator([words, *(f" {letter}" for letter in merged)], trainer)
    core.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token="<s>", eos_token="</s>", pad_token="<pad>", chat_template=chat
    )


@cache
def _vocabulary_size():
    return len(tokenizer())


def model(architecture, seed=0, **changes):
    """Fresh norms have unit scale, which would hide a norm applied twice; so all weights get noise."""
    torch.manual_seed(seed)
    settings = copy.deepcopy(ARCHITECTURES[architecture]) | changes
    ids = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    config = tf.AutoConfig.for_model(architecture, vocab_size=_vocabulary_size(), **ids, **settings)
    family = tf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else tf.AutoModelForCausalLM
    built = family.from_config(config).eval().requires_grad_(False)
    for weight in built.parameters():
        weight += 0.15 * torch.randn_like(weight)
    return built


def cut(full, layers):
    """The oracle for a layer: a model built with fewer blocks, holding the same weights."""
    kind = full.config.model_type
    depth = {"t5": "num_decoder_layers", "bart": "decoder_layers", "gpt2": "n_layer"}
    config = copy.deepcopy(full.config)
    setattr(config, depth.get(kind, "num_hidden_layers"), layers)
    if kind != "mamba" and getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:layers]
    short = type(full)(config).eval().requires_grad_(False)
    assert not short.load_state_dict(full.state_dict(), strict=False).missing_keys
    return short


def save(folder, architecture="llama", seed=0, **changes):
    model(architecture, seed, **changes).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder
