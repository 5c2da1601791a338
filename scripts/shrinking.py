"""Make any architecture's default configuration tiny, for scripts/sweep.py."""

import inspect
from typing import Any

import torch
import transformers

LAYERS = 4
MOST_WEIGHTS = 60_000_000
_SIZES = {
    1: "depth encoder_layers n_group topk_group first_k_dense_replace n_groups mamba_n_groups",
    0: "num_kv_shared_layers num_nextn_predict_layers",
    64: "hidden_size d_model n_embd embed_dim emb_dim embedding_size word_embed_proj_dim out_hidden_size "
    "lru_width attention_hidden_size embedding_dim",
    48: "intermediate_size ffn_dim d_ff dff n_inner d_inner decoder_ffn_dim encoder_ffn_dim ffn_hidden_size "
    "moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size intermediate_size_mlp "
    "expert_ffn_hidden_size moe_shared_expert_intermediate_size dense_intermediate_size",
    4: "num_attention_heads n_head n_heads num_heads decoder_attention_heads encoder_attention_heads "
    "num_key_value_heads num_experts num_local_experts n_routed_experts moe_num_experts "
    "linear_num_key_heads linear_num_value_heads index_n_heads",
    2: "num_experts_per_tok moe_topk moe_k top_k_experts experts_per_token",
    16: "head_dim d_kv d_head kv_channels v_head_dim kv_lora_rank q_lora_rank qk_head_dim state_size "
    "mamba_d_state ssm_state_size linear_key_head_dim linear_value_head_dim global_head_dim "
    "hidden_size_per_layer_input mamba_chunk_size chunk_size mamba_d_head",
    8: "qk_rope_head_dim qk_nope_head_dim rotary_dim mamba_n_heads",
}
_TINY = {name: size for size, names in _SIZES.items() for name in names.split()}
_DEPTHS = "num_hidden_layers n_layer n_layers num_layers decoder_layers num_decoder_layers num_blocks"
_TINY |= dict.fromkeys(_DEPTHS.split(), LAYERS)
# Sizes that must fit each other in a way of the architecture's own.
_OWN: dict[str, dict[str, Any]] = {
    "falcon_h1": {"mamba_d_ssm": 128},
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "mamba2": {"num_heads": 8},
}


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
        count = int(8 * rope.get("partial_rotary_factor", 1))
        settings["rope_parameters"] = rope | {
            "mrope_section": [count - 2 * (count // 3), count // 3, count // 3]
        }


def _shrunk(config: Any, vocabulary: int, *, with_images: bool) -> Any:
    settings, depth = config.to_dict(), getattr(config, "num_hidden_layers", None)
    accepted = inspect.signature(type(config).__init__).parameters
    for name, value in list(settings.items()):
        if isinstance(part := getattr(config, name, None), transformers.PreTrainedConfig):
            settings[name] = _shrunk(part, vocabulary, with_images=with_images).to_dict()
        elif name not in accepted and name != "model_type":
            del settings[name]
        elif name in _TINY and type(value) is int:
            settings[name] = _TINY[name]
        elif isinstance(value, list) and len(value) == depth:
            settings[name] = [_TINY[name]] * LAYERS if name in _TINY else _of_each_kind(value)
        elif name.startswith("vocab_size"):
            settings[name] = vocabulary
        elif name.endswith(("token_id", "token_index")) and type(value) is int and value >= vocabulary:
            settings[name] = 0 if name == "pad_token_id" else vocabulary - 1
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
