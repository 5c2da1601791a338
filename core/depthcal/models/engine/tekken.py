"""Correct the pattern with which some copies of Mistral's tokenizer, Tekken, split a text into words."""

import copy
from typing import Any

from tokenizers import Regex, pre_tokenizers

# The pattern in Mistral's tekken.json. Transformers' `fix_mistral_regex=True` sets the same.
_PATTERN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_INST_ID = 3  # of the token [INST]


def _splitting(tokenizer: Any) -> str:
    """Return a tokenizer's rules for splitting a text, as JSON."""
    splitter = tokenizer.backend_tokenizer.pre_tokenizer if tokenizer.is_fast else None
    return splitter.__getstate__().decode() if splitter else ""


def _lacks_pattern(tokenizer: Any) -> bool:
    return "p{Lu}" not in _splitting(tokenizer)


def has_wrong_pattern(tokenizer: Any) -> bool:
    """Return whether this is Tekken, converted with another tokenizer's pattern."""
    is_tekken = "ByteLevel" in _splitting(tokenizer) and tokenizer.convert_tokens_to_ids("[INST]") == _INST_ID
    return is_tekken and _lacks_pattern(tokenizer)


def is_suspect(tokenizer: Any) -> bool:
    """Return whether Transformers warns of a tokenizer's pattern, and the pattern is not Tekken's.

    It goes by the model's type alone, so it also warns of other tokenizers that a Mistral model may have.
    """
    core = tokenizer.backend_tokenizer if tokenizer.is_fast else None
    return getattr(core, "fix_mistral_regex", None) is False and _lacks_pattern(tokenizer)


def corrected(tokenizer: Any) -> Any:
    """Return a copy with Tekken's pattern if the tokenizer has the wrong one, and else the tokenizer."""
    if not has_wrong_pattern(tokenizer):
        return tokenizer
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.backend_tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(_PATTERN), behavior="isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    return tokenizer
