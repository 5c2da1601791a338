"""Try every causal and image-text architecture that the installed Transformers lists, and T5Gemma.

    python scripts/sweep.py [--workers N] [MODEL_TYPE ...]

Each is built tiny from its default configuration, with noise on every weight, saved, and measured from that
folder as a user's model would be. The oracle for layer k is the model's own plain forward pass on one prompt,
with block k's output put in the place of the last block's. An architecture must be exact at every layer, or
be refused with a message. The exit status is 1 if any gives a traceback or a wrong number.
Each is then loaded without its last block, and without all but its first, and held to the same oracle.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from shrinking import tiny_model
from transformers.models.auto import modeling_auto

from depthcal.models.engine import cutting, loading
from depthcal.models.engine.anatomy import Anatomy
from depthcal.models.engine.answering import Answerer
from depthcal.models.engine.scoring import Engine
from depthcal.models.engine.tokens import Encoded
from depthcal.questions import prompts
from depthcal.records import shipped
from depthcal.records.errors import InputError
from depthcal.records.questions import Question
from depthcal.records.results import Generated, Scored

sys.path.insert(0, str(shipped.ROOT / "tests"))
import tiny

TOLERANCE = 2e-3  # of a log-probability, in float32
PATIENCE = 60  # seconds for one architecture
MEMORY = 10 * 2**30
FAMILIES = {
    "causal": (modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, transformers.AutoModelForCausalLM),
    "image-text": (
        modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
        transformers.AutoModelForImageTextToText,
    ),
    "encoder-decoder": (["t5gemma"], transformers.AutoModelForSeq2SeqLM),
}
TEXTS = ("Why?", "Why is the answer a country or territory?", "Which letter?")


def plain_logprobs(model: Any, encoder: tuple[int, ...], decoder: tuple[int, ...]) -> torch.Tensor:
    """The model's own log-probabilities of the next token."""
    inputs = {"input_ids": torch.tensor([encoder or decoder])}
    if encoder:
        inputs["decoder_input_ids"] = torch.tensor([decoder])
    return model(**inputs, use_cache=False).logits[0, -1].float().log_softmax(-1)


def at_layer(model: Any, blocks: Any, layer: int, item: Encoded) -> np.ndarray:
    """The labels' log-probabilities when the blocks after this one change nothing."""
    kept = []

    def keep(_: Any, __: Any, output: Any) -> None:
        kept.append((output if isinstance(output, torch.Tensor) else output[0]).clone())

    def put_back(_: Any, __: Any, output: Any) -> Any:
        return kept[0] if isinstance(output, torch.Tensor) else type(output)([kept[0], *output[1:]])

    with blocks[layer].register_forward_hook(keep), blocks[-1].register_forward_hook(put_back):
        return plain_logprobs(model, item.encoder, item.decoder)[[label[0] for label in item.labels]].numpy()


def choice_error(engine: Engine, model: Any) -> float:
    """The largest distance from the oracle, over some prompts and every layer."""
    questions = [Question(id=text, language="en", text=text, options=("x", "the option")) for text in TEXTS]
    asked = [prompts.build(question, template="{question}\n{options}\nA:") for question in questions]
    blocks, items, errors = Anatomy(model).blocks, engine.encoder.encode(asked), []
    for at, result in (outcome for batch in engine.measure(asked, keep_states=True) for outcome in batch):
        assert isinstance(result, Scored), result
        expected = np.stack([at_layer(model, blocks, layer, items[at]) for layer in range(engine.layers)])
        errors.append(np.abs(result.readings["normed"].logprobs - expected).max())
    return max(errors)


def cut_error(folder: Path, model: Any, layers: int) -> float | None:
    """Likewise for the model when it is loaded with so many blocks, or None if that is refused."""
    try:
        short, tokenizer = loading.load(folder, "", "float32", torch.device("cpu"), layers=layers)
        with cutting.cut_to_run(short, layers, ""):
            engine = Engine(short, tokenizer, name="", chat=False, pack=True)
    except InputError:
        return None
    assert engine.layers == layers
    with torch.inference_mode():
        return choice_error(engine, model)


def generation_error(engine: Engine, model: Any) -> float:
    """Likewise for the tokens of a short answer, against a greedy loop without a cache."""
    asked = [
        prompts.build(Question(id=text, language="en", text=text), template="{question}\nA:")
        for text in TEXTS[:2]
    ]
    items, errors = engine.encoder.encode(asked), []
    for at, result in (
        outcome for batch in Answerer(engine, max_new_tokens=3).answer(asked) for outcome in batch
    ):
        assert isinstance(result, Generated), result
        decoder = items[at].decoder
        for found in result.token_logprobs[-1]:
            best = plain_logprobs(model, items[at].encoder, decoder).max(-1)
            errors.append(abs(found - best.values.item()))
            decoder += (int(best.indices),)
    return max(errors, default=0.0)


def judge(family: str, kind: str, folder: Path) -> tuple[str, str]:
    """The result for one architecture, and what there is to say about it."""
    try:
        model = tiny_model(FAMILIES[family][1], kind, len(tiny.tokenizer()))
        model.save_pretrained(folder)
        tiny.tokenizer().save_pretrained(folder)
        try:
            plain_logprobs(model, (5, 6) if model.config.is_encoder_decoder else (), (7, 8, 9))
            cannot_run = ""
        except Exception as error:  # such as a model that cannot do without an image
            cannot_run = f"{type(error).__name__}: {error}"
    except Exception as error:
        return "not built", f"{type(error).__name__}: {error}"
    try:
        loaded = loading.load(folder, kind, "float32", torch.device("cpu"))
        engine = Engine(*loaded, name=kind, chat=False, pack=True)
        with torch.inference_mode():
            errors = choice_error(engine, model), generation_error(engine, model)
        cuts = [cut_error(folder, model, layers) for layers in {1, engine.layers - 1} - {0}]
    except InputError as error:
        return ("refused, as it does not run on text" if cannot_run else "refused"), cannot_run or str(error)
    except Exception:
        return "TRACEBACK", " ".join(traceback.format_exc().splitlines()[-4:])
    dropped = [check.name for check in engine.trials.checks if not check.passed]
    said = f"off by {errors[0]:.0e} and {errors[1]:.0e}" + (
        f"; without {', '.join(dropped)}" if dropped else ""
    )
    if max([*errors, *filter(None, cuts)]) >= TOLERANCE:
        return "WRONG", f"{said}; when cut, by {cuts}"
    return "exact, but cannot be cut" if None in cuts else "exact", said


def _in_child(family: str, kind: str, answer: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        answer.send(judge(family, kind, Path(folder)))


def try_one(family: str, kind: str) -> str:
    """In a process of its own, which may run out of time or memory. Prints a line, and returns the result."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    (child := context.Process(target=_in_child, args=(family, kind, theirs))).start()
    child.join(PATIENCE)
    result, said = ours.recv() if ours.poll() else ("UNFINISHED", f"exit status {child.exitcode}")
    child.kill()
    print(f"{family:<16}{kind:<32}{result}: {' '.join(said.split())[:260]}", flush=True)
    return result


def main() -> None:
    """Try the architectures that the command line names, or all."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="MODEL_TYPE")
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:  # so that no child imports what all of them need
        judge("causal", "llama", Path(folder))
    tried = [
        (family, kind)
        for family, (names, _) in FAMILIES.items()
        for kind in names
        if kind in (arguments.kinds or names)
    ]
    with ThreadPoolExecutor(arguments.workers) as pool:
        results = Counter(pool.map(lambda pair: try_one(*pair), tried))
    print(f"Transformers {transformers.__version__}, {len(tried)} architectures: {dict(results)}")
    sys.exit(any(result.isupper() for result in results))


if __name__ == "__main__":
    main()
