"""Make any architecture's default configuration tiny, for scripts/sweep.py."""

import inspect
from typing import Any

import torch
import transformers

LAYERS = 4
MOST_WEIGHTS = 140_000_000
_SIZES = {
    1: "depth encoder_layers n_group topk_group first_k_dense_replace n_groups mamba_n_groups "
    "n_shared_experts",
    0: "num_kv_shared_layers num_nextn_predict_layers",
    64: "hidden_size d_model n_embd embed_dim emb_dim embedding_size word_embed_proj_dim out_hidden_size "
    "text_hidden_size output_embedding_size codebook_dim projection_dim hidden_size_global "
    "image_token_embed_dim adapter_in_dim adapter_input_size adapter_out_dim "
    "lru_width attention_hidden_size embedding_dim",
    48: "intermediate_size ffn_dim d_ff dff n_inner d_inner decoder_ffn_dim encoder_ffn_dim ffn_hidden_size "
    "moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size intermediate_size_mlp "
    "expert_ffn_hidden_size moe_shared_expert_intermediate_size dense_intermediate_size",
    4: "num_attention_heads n_head n_heads num_heads decoder_attention_heads encoder_attention_heads "
    "num_key_value_heads num_experts num_local_experts n_routed_experts moe_num_experts "
    "linear_num_heads linear_num_key_heads linear_num_value_heads index_n_heads",
    2: "num_experts_per_tok moe_topk moe_k top_k_experts experts_per_token",
    16: "head_dim d_kv d_head kv_channels v_head_dim kv_lora_rank q_lora_rank qk_head_dim state_size "
    "mamba_d_state ssm_state_size linear_head_dim linear_key_head_dim linear_value_head_dim global_head_dim "
    "hidden_size_per_layer_input mamba_chunk_size chunk_size mamba_d_head",
    8: "qk_rope_head_dim qk_nope_head_dim rotary_dim mamba_n_heads",
}
_TINY = {name: size for size, names in _SIZES.items() for name in names.split()}
_DEPTHS = "num_hidden_layers n_layer n_layers num_layers decoder_layers num_decoder_layers num_blocks"
_TINY |= dict.fromkeys(_DEPTHS.split(), LAYERS)
# Sizes that must fit each other in a way of the architecture's own.
_HYBRID = {"attn_layer_period": 2, "attn_layer_offset": 1}
_IMAGE_TOKENS = {"vocabulary_map": {"<image>": 1, "<|extra_200|>": 2, "<|image token|>": 3}}
_NO_TOWER = {"vision_feature_layer": [1, 2]}
_OWN: dict[str, dict[str, Any]] = {
    "blt": {"encoder_hash_byte_group_vocab": 100},
    "chameleon": _IMAGE_TOKENS,
    "cohere_compass_text": {
        "rope_parameters": {"full_attention": {"rope_type": "default", "rope_theta": 1e4}}
    },
    "deepseek_ocr2_text": {"mlp_layer_types": ["dense", "sparse"] * 2},
    "dbrx": {
        "attn_config": {"rope_theta": 1e4, "clip_qkv": 8.0, "kv_n_heads": 2},
        "ffn_config": {"hidden_size": 64, "ffn_hidden_size": 48},
    },
    "emu3": _IMAGE_TOKENS,
    "falcon_h1": {"mamba_d_ssm": 128},
    "glm5_next_text": {"qk_rope_head_dim": 0, "qk_nope_head_dim": 16},
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "granite4_vision": {"deepstack_layer_map": [], "downsample_rate": "1/2"},
    "granitemoehybrid": {"layer_types": ["linear_attention", "full_attention"] * 2},
    "jamba": _HYBRID,
    "kolibri1_1": {"index_layers": None, "kv_source_layers": None, "index_num_heads": 1, "layer_types": None},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "mamba2": {"num_heads": 8},
    "mimo_v2_flash": {"num_key_value_heads": 2},
    "molmo2_adapter": _NO_TOWER,
    "molmo3_adapter": _NO_TOWER,
    "qwen4_exp_text": {
        "indexer_n_heads": 2,
        "indexer_kv_heads": 1,
        "indexer_head_dim": 16,
        "indexer_budget": 64,
        "indexer_compress_ratio": 4,
    },
    "reformer": {"axial_pos_embds_dim": [16, 48], "attn_layers": ["local"] * LAYERS},
    "zamba": _HYBRID | {"layers_block_type": ["linear_attention", "hybrid"] * 2},
    "zaya": {"num_experts_per_tok": 1},
}
# A default configuration may leave these open, though its model cannot do without them.
_NEEDED = (
    "head_dim num_key_value_heads n_routed_experts n_shared_experts num_experts_per_tok n_group topk_group"
)


def _of_each_kind(values: list[Any]) -> list[Any]:
    """One value for each layer, with as many kinds of layer among them as fit."""
    if len(set(map(str, values[:LAYERS]))) == len(set(map(str, values))):
        return values[:LAYERS]
    kinds = [value for at, value in enumerate(values) if value not in values[:at]]
    return [kinds[0]] * (LAYERS - len(kinds)) + kinds[:LAYERS]


def _fit_sections(settings: dict[str, Any]) -> None:
    """A vision-language model divides a head's rotary frequencies among time, height and width."""
    rope = settings.get("rope_parameters")
    if isinstance(rope, dict) and "rope_theta" in rope:
        count = int(settings.get("qk_rope_head_dim", 16) // 2 * rope.get("partial_rotary_factor", 1))
        settings["rope_parameters"] = rope | {
            "mrope_section": [count - 2 * (count // 3), count // 3, count // 3]
        }


def _shrunk(config: Any, vocabulary: int, *, with_images: bool) -> Any:
    settings, depth = config.to_dict(), getattr(config, "num_hidden_layers", None)
    accepted = inspect.signature(type(config).__init__).parameters
    for name, value in list(settings.items()):
        if isinstance(part := vars(config).get(name), transformers.PreTrainedConfig):
            settings[name] = _shrunk(part, vocabulary, with_images=with_images).to_dict()
        elif name == "per_layer_config" or (name not in accepted and name != "model_type"):
            del settings[name]
        elif name in _TINY and (type(value) is int or (value is None and name in _NEEDED.split())):
            settings[name] = _TINY[name]
        elif isinstance(value, list) and len(value) == depth:
            settings[name] = [_TINY[name]] * LAYERS if name in _TINY else _of_each_kind(value)
        elif name.startswith(("vocab_size", "unpadded_vocab_size")):
            settings[name] = vocabulary
        elif name.endswith(("token_id", "token_index")) and type(value) is int and value >= vocabulary:
            settings[name] = 0 if name == "pad_token_id" else vocabulary - 1
    if config.model_type.startswith(("gemma4", "diffusion_gemma")):
        settings["global_head_dim"] = 32
    if "qk_rope_head_dim" in settings and "head_dim" in settings:
        settings["head_dim"] = settings["qk_rope_head_dim"]
    if "is_decoder" in accepted and not config.is_encoder_decoder and not with_images:
        settings["is_decoder"] = True
    if with_images:
        _fit_sections(settings)
    return type(config).from_dict(settings | _OWN.get(config.model_type, {}))


def tiny_model(family: Any, kind: str, vocabulary: int) -> Any:
    """A model of this type, under one of the Auto classes, with noise on every weight."""
    torch.manual_seed(0)
    with_images = family is transformers.AutoModelForImageTextToText
    config = _shrunk(transformers.AutoConfig.for_model(kind), vocabulary + 8, with_images=with_images)
    with torch.device("meta"):
        weights = family.from_config(config).num_parameters()
    if weights > MOST_WEIGHTS:
        raise ValueError(f"it still has {weights:,} weights")
    model = family.from_config(config, dtype=torch.float32).eval().requires_grad_(False)
    for weight in model.parameters():
        weight += 0.1 * torch.randn_like(weight) if weight.is_floating_point() else 0
    return model
