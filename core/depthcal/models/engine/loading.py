"""Load a Hugging Face model, with clear errors."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
)
from transformers.models.auto import modeling_auto

from depthcal.models import checkpoints
from depthcal.models.engine import adapters, cutting, devices
from depthcal.models.engine.batching import is_out_of_memory
from depthcal.records.errors import InputError, setting
from depthcal.records.runs import Dtype


def unsupported(name: str, cause: str) -> InputError:
    """Return the error for a model that cannot be read layer by layer."""
    return InputError(
        f"The model {name} is not supported: {cause}. depthcal needs a causal or encoder-decoder "
        "language model in the Transformers format, such as HuggingFaceTB/SmolLM2-135M-Instruct."
    )


def _auto_class(name: str, config: Any) -> Any:
    """Return the class that loads a checkpoint, and refuse one that does not generate text.

    Transformers would load even BERT as a causal model.
    """
    saved_as = (config.architectures or [""])[0]
    with_images = modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    causal = modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    if config.model_type in with_images and (
        saved_as == with_images[config.model_type] or config.model_type not in causal
    ):
        return AutoModelForImageTextToText
    generating = ("CausalLM", "LMHeadModel", "ConditionalGeneration", "WithLMHeadModel")
    if saved_as and not saved_as.endswith(generating) and saved_as != causal.get(config.model_type):
        raise unsupported(name, f"it is a {saved_as}, which does not generate text")
    return AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM


def _config(folder: Path, *, trust_remote_code: bool) -> Any:
    """Read a checkpoint's config. Without timm, which its vision tower needs, Gemma 3n is text-only."""
    saved, _ = transformers.PreTrainedConfig.get_config_dict(folder)
    if saved.get("model_type") == "gemma3n" and not find_spec("timm"):
        return AutoConfig.for_model(**saved["text_config"])
    return AutoConfig.from_pretrained(folder, trust_remote_code=trust_remote_code)


def _no_tokenizer(name: str) -> InputError:
    return InputError(
        f"The model {name} has no tokenizer that fits it. Name the right one with {setting('tokenizer')}."
    )


def _has_own_code(name: str) -> InputError:
    return InputError(
        f"The model {name} needs to run Python code of its own. If you trust its "
        f"authors, measure it with {setting('trust_remote_code', True)}."
    )


def load_tokenizer(folder: Path, name: str, *, trust_remote_code: bool = False) -> Any:
    """Load the tokenizer in a folder.

    A vision-language model may keep its chat template in its processor's file, so that is read too.
    """
    transformers.logging.set_verbosity_error()
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=trust_remote_code)
    except Exception as error:  # the tokenizers' loaders raise all kinds
        raise (_has_own_code if "trust_remote_code" in str(error) else _no_tokenizer)(name) from error
    if not tokenizer.chat_template and (template_file := folder / "chat_template.json").is_file():
        tokenizer.chat_template = checkpoints.read_config(template_file, "chat_template")
    return tokenizer


def check_fit(name: str, model: Any, tokenizer: Any) -> None:
    """Refuse a tokenizer that is empty, or writes tokens which the model does not have."""
    is_tokenizer = isinstance(tokenizer, transformers.PreTrainedTokenizerBase)
    ids = tokenizer("A B. Question?", add_special_tokens=False).input_ids if is_tokenizer else []
    if len(set(ids)) < 3 or max(ids) >= model.get_input_embeddings().weight.shape[0]:
        raise _no_tokenizer(name)


def _weight_bytes(folder: Path, config: Any, dtype: Dtype) -> float:
    """Estimate the memory that a checkpoint's weights take in a dtype, from the size of their files."""
    files = checkpoints.in_folder("model", folder)
    saved = sum(size for name, size in files.items() if not name.endswith(checkpoints.SMALL_FILES))
    return saved * getattr(torch, dtype).itemsize / getattr(config.dtype, "itemsize", 2)


def load(
    folder: Path,
    name: str,
    dtype: Dtype,
    device: torch.device,
    *,
    trust_remote_code: bool = False,
    adapter: Path | None = None,
    tokenizer_folder: Path | None = None,
    layers: int | None = None,
) -> tuple[Any, Any]:
    """Return the (model, tokenizer) saved in a folder. `name` is for messages.

    With `layers`, the later blocks' weights are not read, unless an adapter has to be attached to them.
    """
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = _config(folder, trust_remote_code=trust_remote_code)
        model_class = _auto_class(name, config)
        if layers and not adapter:
            model_class, config = cutting.cut_class(
                model_class, config, layers, trust_remote_code=trust_remote_code
            )
        tokenizer = load_tokenizer(tokenizer_folder or folder, name, trust_remote_code=trust_remote_code)
        model, report = model_class.from_pretrained(
            folder,
            config=config,
            dtype=getattr(torch, dtype),
            device_map=devices.placement(device, _weight_bytes(folder, config, dtype)),
            output_loading_info=True,
            trust_remote_code=trust_remote_code,
        )
        if missing := sorted(report["missing_keys"]):
            raise unsupported(name, f"its files lack {len(missing)} weight(s), such as {missing[0]}")
        if adapter:
            model = adapters.unwrapped(adapters.attach(model, tokenizer, adapter), name)
        check_fit(name, model, tokenizer)
    except Exception as error:  # the loaders of weights and tokenizers raise all kinds
        if isinstance(error, InputError) or is_out_of_memory(error):
            raise
        if "trust_remote_code" in str(error):
            raise _has_own_code(name) from error
        cause = str(error).strip().partition("\n")[0].rstrip(".")[:300]
        raise unsupported(name, f"it could not be loaded ({cause})") from error
    return model.eval().requires_grad_(False), tokenizer
