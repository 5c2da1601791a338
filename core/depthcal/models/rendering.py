"""Find out whether a model's prompts are rendered differently than in the first releases.

Only then does its run get `RunSpec.rendering`, and with that an id and a cache of its own.
"""

from dataclasses import replace

from depthcal.models import weights
from depthcal.models.base import DeviceOptions
from depthcal.models.locating import Lookup, ModelSource
from depthcal.models.sources import Loaded, Served, Source
from depthcal.questions import prompts
from depthcal.records.hashing import fingerprint
from depthcal.records.questions import RENDERING_VERSION, Prompt, Question
from depthcal.records.runs import RunSpec


def _typical_prompts(spec: RunSpec) -> list[Prompt]:
    """Return a prompt of each shape that a run with these settings has."""
    options = () if spec.max_new_tokens else ("x", "y")
    question = Question(
        id="", language="en", text="Why?", options=options, gold=0 if options else None, accepted=("x",)
    )
    prompt = prompts.of_stand_in(question, spec, spec.shots)
    return [prompt] if options else [prompt, *prompts.follow_ups(prompt, "x")]


def _differs(source: ModelSource | Loaded, spec: RunSpec, machine: DeviceOptions) -> bool:
    tokenizer = source.tokenizer if isinstance(source, Loaded) else weights.load_tokenizer(source, machine)
    from depthcal.models.engine import chat, tekken

    if tekken.has_wrong_pattern(tokenizer):
        return True
    if not (spec.chat and getattr(tokenizer, "chat_template", None)):
        return False
    return not all(map(chat.ChatTemplate(tokenizer).renders_as_first_released, _typical_prompts(spec)))


def resolve(
    source: Source, spec: RunSpec, machine: DeviceOptions, lookup: Lookup
) -> tuple[RunSpec, dict[str, str]]:
    """Return `spec` with its `rendering`, and the metadata that spares loading the tokenizer next time."""
    if isinstance(source, Served):
        return spec, {}
    today = replace(spec, rendering=RENDERING_VERSION)
    model = (spec.revision, spec.base, spec.tokenizer)
    key = f"rendering {fingerprint(model, spec.chat, *map(repr, _typical_prompts(today)))}"
    if (verdict := lookup(key)) is None:
        verdict = "differs" if _differs(source, today, machine) else "same"
    return today if verdict == "differs" else spec, {key: verdict}
