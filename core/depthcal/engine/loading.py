"""Choose a device and load a Hugging Face model, with clear errors."""

from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from depthcal.errors import InputError, setting
from depthcal.records.runs import Dtype


def pick_device(wanted: str | None = None) -> torch.device:
    """The device that the user named, or else the best one present."""
    if wanted is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.empty(1, device=wanted).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"The device {wanted!r} is not available here. Use cpu, cuda or mps, "
            f"or leave {setting('device')} out to have one chosen."
        ) from error


def native_dtype(device: torch.device) -> Dtype:
    """bfloat16 where the hardware computes in it. Emulated, it is several times slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    elif device.type == "mps":
        native = torch.backends.mps.is_macos_or_newer(14, 0)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


def unsupported(name: str, cause: str) -> InputError:
    """The error for a model that cannot be read layer by layer."""
    return InputError(
        f"The model {name} is not supported: {cause}. depthcal needs a causal or encoder-decoder "
        "language model in the Transformers format, such as HuggingFaceTB/SmolLM2-135M-Instruct."
    )


def _check_generates_text(name: str, config: Any) -> None:
    """Transformers would load BERT as a causal model, and its numbers would mean nothing."""
    classes = config.architectures or []
    generating = ("CausalLM", "LMHeadModel", "ConditionalGeneration", "WithLMHeadModel")
    if classes and not any(entry.endswith(generating) for entry in classes):
        raise unsupported(name, f"it is a {classes[0]}, which does not generate text")


def load(
    folder: str, name: str, dtype: Dtype, device: torch.device, *, trust_remote_code: bool
) -> tuple[Any, Any]:
    """Return the (model, tokenizer) saved in a folder. `name` is for messages."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    trust = {"trust_remote_code": trust_remote_code}
    try:
        config = AutoConfig.from_pretrained(folder, **trust)
        _check_generates_text(name, config)
        tokenizer = AutoTokenizer.from_pretrained(folder, **trust)
        family = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        spread = device.type == "cuda" and device.index is None
        model, report = family.from_pretrained(
            folder,
            dtype=getattr(torch, dtype),
            device_map="auto" if spread else device,
            output_loading_info=True,
            **trust,
        )
    except (InputError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # the loaders of weights and tokenizers raise all kinds
        if "trust_remote_code" in str(error):
            raise InputError(
                f"The model {name} needs to run Python code of its own. If you trust its "
                f"authors, measure it with {setting('trust_remote_code', True)}."
            ) from error
        cause = str(error).strip().partition("\n")[0].rstrip(".")[:300]
        raise unsupported(name, f"it could not be loaded ({cause})") from error
    if missing := sorted(report["missing_keys"]):
        raise unsupported(name, f"its files lack {len(missing)} weight(s), such as {missing[0]}")
    return model.eval().requires_grad_(False), tokenizer
