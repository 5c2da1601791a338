"""Titles that tell runs apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from depthcal.questions.prompts import WORDING_VERSION
from depthcal.records.hashing import fingerprint
from depthcal.records.runs import RunInfo


def _settings(info: RunInfo) -> dict[str, str]:
    """Return a run's settings in a few words each, with "" for an unremarkable one."""
    spec = info.spec
    if spec is None:
        return {"place": "imported"}
    prompt = fingerprint(spec.system, spec.template)[:4]
    return {
        "shots": f"{spec.shots}-shot" if spec.shots else "zero-shot",
        "scoring": "by text" if spec.by_text else "by letter",
        "orders": f"{spec.orders} orders" if spec.orders else "",
        "think": f"thinking {spec.think}" if spec.think else "",
        "sampling": f"sampling {spec.sampling[:4]}" if spec.sampling else "",
        "chat": "" if spec.chat else "no chat template",
        "prompt": f"own prompt {prompt}" if spec.system or spec.template else "",
        "wording": "earlier prompts" if spec.wording < WORDING_VERSION else "",
        "rendering": "corrected prompts" if spec.rendering else "",
        "swap": f"model {spec.swap + 1} of that name" if spec.swap else "",
        "seed": f"seed {spec.seed}",
        "place": "served" if info.served else spec.dtype,
        "lens": "raw lens" if spec.lens == "raw" else "",
        "length": f"{spec.max_new_tokens} tokens" if spec.max_new_tokens else "",
        "revision": f"revision {spec.revision.rpartition('-')[2][:7]}",
    }


def _distinct_title(info: RunInfo, namesakes: Sequence[RunInfo]) -> str:
    """Return a run's title, with the settings in which it differs from runs of the same title."""
    others = [_settings(other) for other in namesakes]
    differences = [
        words
        for name, words in _settings(info).items()
        if words and any(other.get(name, words) != words for other in others)
    ]
    return f"{info.title} ({', '.join(differences)})" if differences else info.title


def in_reading_order(title: str) -> str:
    """Return a sort key under which "thinking 64 tokens" comes before "thinking 1,024 tokens"."""
    return re.sub(r"\d+(,\d{3})*", lambda number: number[0].replace(",", "").zfill(12), title)


def titles(infos: Sequence[RunInfo]) -> dict[str, str]:
    """Return titles by run id. Equal titles get the settings that differ, or else the start of the id."""
    namesakes = defaultdict(list)
    for info in infos:
        namesakes[info.title].append(info)
    by_run = {info.run: _distinct_title(info, namesakes[info.title]) for info in infos}
    uses = Counter(by_run.values())
    return {run: title if uses[title] == 1 else f"{title} ({run[:6]})" for run, title in by_run.items()}
