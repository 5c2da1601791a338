"""What it takes to trust a run's figures, and the commands that repeat them."""

from dataclasses import asdict, replace
from importlib.metadata import version

from depthcal.api.viewed import ViewedRun
from depthcal.records.commands import command_line
from depthcal.records.hashing import JsonObject, fingerprint
from depthcal.records.privacy import HIDDEN
from depthcal.records.runs import Kind, RunInfo
from depthcal.records.settings import DEFAULT_FITTING, Fitting, View
from depthcal.store import Store, reading

_PROMPT = ("wording", "system", "template", "shots", "chat", "scoring", "labels", "orders")


def repeat_command(store: Store, info: RunInfo) -> str:
    """The command that measures a run again. FOLDER stands for a local copy of the benchmark."""
    spec = info.spec
    if spec is None:
        return command_line("import", info.benchmark)
    has_commit = not spec.revision.startswith(("files-", "weights-", "served-"))
    listed = [held for held in reading.cached_items(store, info.run).values() if held.listed]
    return command_line(
        "run",
        model=info.model,
        revision=spec.revision if has_commit else None,
        tokenizer=info.model_info.tokenizer,
        endpoint=spec.endpoint,
        benchmark=spec.benchmark if spec.source else spec.benchmark.split(" (")[0],
        data="FOLDER" if info.model_info.local_copy else None,
        sheet=spec.sheet,
        columns=spec.columns,
        labels=spec.labels,
        languages=info.languages,
        limit=max(info.counts.values(), default=None),
        shots=spec.shots,
        seed=spec.seed,
        dtype=None if info.served else spec.dtype,
        lens=None if info.served else info.lens,
        scoring=spec.scoring,
        orders=spec.orders,
        system=spec.system,
        template=spec.template,
        max_new_tokens=spec.max_new_tokens,
        samples=max((held.samples for held in listed), default=0) or None,
        chat=None if spec.chat else False,
    )


def changed_settings(info: RunInfo, view: View, fitting: Fitting = DEFAULT_FITTING) -> JsonObject:
    """The settings that a command must be given to read a run in this way."""
    defaults = asdict(View(lens=info.lens)) | asdict(DEFAULT_FITTING)
    return {
        name: value for name, value in (asdict(view) | asdict(fitting)).items() if value != defaults[name]
    }


def provenance(viewed: ViewedRun, fitting: Fitting) -> JsonObject:
    """What every export carries."""
    info, view = viewed.info, viewed.view
    if info.spec and not viewed.stored.store.scope.text:
        system, template = (text and HIDDEN for text in (info.spec.system, info.spec.template))
        info = replace(info, spec=replace(info.spec, system=system, template=template))
    spec = info.spec.to_json() if info.spec else {}
    listed = [held for held in reading.cached_items(viewed.stored.store, info.run).values() if held.listed]
    read_as: JsonObject = {"readout": view.readout}
    if info.kind is Kind.SHORT_ANSWER:
        read_as = {"confidence": view.confidence, "rule": view.match or info.match}
    filters = {name: list(chosen) for name in ("languages", "subjects") if (chosen := getattr(view, name))}
    return {
        "run": info.run,
        "model": info.model,
        "revision": spec.get("revision"),
        "benchmark": info.benchmark,
        "data_fingerprint": fingerprint(sorted(held.key for held in listed)),
        "prompt": {name: spec[name] for name in _PROMPT if name in spec},
        "seed": spec.get("seed"),
        "read_as": read_as | {"lens": view.lens} | filters,
        "methods": asdict(fitting) | {"fit_on": list(fitting.fit_on)},
        "measured_with": info.model_info.versions,
        "reported_with": {"depthcal": version("depthcal")},
        "command": repeat_command(viewed.stored.store, info),
    }
