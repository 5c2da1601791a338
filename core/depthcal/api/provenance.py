"""What it takes to trust a run's figures, and the commands that repeat them."""

from dataclasses import asdict
from importlib.metadata import version

from depthcal.api.viewed import ViewedRun
from depthcal.ingest import requests
from depthcal.records.commands import command_line
from depthcal.records.hashing import JsonObject
from depthcal.records.privacy import HIDDEN
from depthcal.records.runs import Kind

_PROMPT = ("wording", "system", "template", "shots", "chat", "scoring", "labels", "orders", "think")


def provenance(run: ViewedRun, **exported_as: object) -> JsonObject:
    """Return what every export carries. `exported_as` are the flags of `depthcal export` that it took."""
    info, view = run.info, run.current_view
    spec = info.spec.to_json() if info.spec else {}
    if not run.snapshot.scope.text:
        spec |= {name: HIDDEN for name in ("system", "template") if spec.get(name)}
    read_as: JsonObject = {"readout": view.readout}
    if info.kind is Kind.SHORT_ANSWER:
        read_as = {"confidence": view.confidence, "rule": run.match}
    filters = {name: list(chosen) for name in ("languages", "subjects") if (chosen := getattr(view, name))}
    return {
        "run": info.run,
        "model": info.model,
        "revision": spec.get("revision"),
        "benchmark": info.benchmark,
        "data_fingerprint": requests.data_fingerprint(run.snapshot),
        "prompt": {name: spec[name] for name in _PROMPT if name in spec},
        "seed": spec.get("seed"),
        "read_as": read_as | {"lens": view.lens} | filters,
        "methods": asdict(run.fitting) | {"fit_on": list(run.fitting.fit_on)},
        "measured_with": info.model_info.versions,
        "reported_with": {"depthcal": version("depthcal")},
        "command": requests.repeat_command(run.snapshot),
        "export_command": command_line("export", info.run, **exported_as, **run.changed_settings),
    }
