"""Titles that tell runs apart."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from depthcal.questions.prompts import WORDING_VERSION
from depthcal.records.hashing import fingerprint
from depthcal.records.runs import RunInfo


def _settings(info: RunInfo) -> dict[str, str]:
    """A run's settings in a few words each. An unremarkable one is empty."""
    spec = info.spec
    if spec is None:
        return {"place": "imported"}
    prompt = fingerprint(spec.system, spec.template)[:4]
    return {
        "shots": f"{spec.shots}-shot" if spec.shots else "zero-shot",
        "scoring": "by text" if spec.by_text else "by letter",
        "orders": f"{spec.orders} orders" if spec.orders else "",
        "chat": "" if spec.chat else "no chat template",
        "prompt": f"own prompt {prompt}" if spec.system or spec.template else "",
        "wording": "earlier prompts" if spec.wording < WORDING_VERSION else "",
        "seed": f"seed {spec.seed}",
        "place": "served" if info.served else spec.dtype,
        "lens": "raw lens" if spec.lens == "raw" else "",
        "length": f"{spec.max_new_tokens} tokens" if spec.max_new_tokens else "",
        "revision": f"revision {spec.revision.rpartition('-')[2][:7]}",
    }


def _among(info: RunInfo, namesakes: Sequence[RunInfo]) -> str:
    others = [_settings(other) for other in namesakes]
    own = [
        words
        for name, words in _settings(info).items()
        if words and any(other.get(name, words) != words for other in others)
    ]
    return f"{info.title} ({', '.join(own)})" if own else info.title


def titles(infos: Sequence[RunInfo]) -> dict[str, str]:
    """By run id. Runs of one title get the settings in which they differ, or else the start of their ids."""
    namesakes = defaultdict(list)
    for info in infos:
        namesakes[info.title].append(info)
    found = {info.run: _among(info, namesakes[info.title]) for info in infos}
    uses = Counter(found.values())
    return {run: title if uses[title] == 1 else f"{title} ({run[:6]})" for run, title in found.items()}
