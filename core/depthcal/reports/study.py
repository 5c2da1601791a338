"""One run with all that a report says about it, each part computed once."""

import shlex
from functools import cached_property
from importlib.metadata import version
from typing import Any

import pandas as pd

from depthcal import datasets
from depthcal.analysis import abstention, answers, health, questions, scores
from depthcal.analysis.comparison import Comparison
from depthcal.analysis.crossfit import Lab, Progress, cross_fit
from depthcal.errors import InputError
from depthcal.methods.base import Mixer
from depthcal.records import RunInfo, Settings, View, fingerprint
from depthcal.store import Store, loading


def run_command(info: RunInfo) -> str:
    """The command that measures this run again."""
    if info.imported:
        return shlex.join(["depthcal", "import", info.benchmark])
    spec = info.spec
    own_file = info.benchmark not in datasets.BENCHMARKS
    flags = {
        "model": info.model,
        "revision": None if spec["revision"].startswith("files-") else spec["revision"],
        "benchmark": info.benchmark.split(" (")[0] if own_file else info.benchmark,
        "languages": ",".join(info.languages),
        "limit": max(info.counts.values(), default=None),
    }
    flags |= {
        name: spec.get(name)
        for name in ("shots", "seed", "dtype", "lens", "system", "template", "max_new_tokens")
    }
    words = [
        word
        for name, value in flags.items()
        if value is not None
        for word in (f"--{name.replace('_', '-')}", str(value))
    ]
    return shlex.join(["depthcal", "run", *words, *(["--no-chat"] * (not spec["chat"]))])


class Study:
    def __init__(
        self,
        store: Store,
        info: RunInfo,
        view: View | None = None,
        settings: Settings | None = None,
        head: Mixer | None = None,
        progress: Progress = lambda done, total: None,
    ) -> None:
        self.store, self.info, self.settings = store, info, settings or Settings()
        self.data = loading.load(store, info, view)
        self.lab = Lab(store, self.data, head)
        self._progress = progress

    @cached_property
    def summary(self) -> pd.DataFrame:
        return scores.summary(self.data)

    @cached_property
    def by_layer(self) -> pd.DataFrame:
        return scores.by_layer(self.data)

    @cached_property
    def findings(self) -> list[health.Finding]:
        return health.check(self.data, self.store.tallies(self.info.run))

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(cross_fit(self.data, self.settings, self.lab, progress=self._progress))

    @property
    def comparable(self) -> bool:
        return len(set(self.data.item)) > 1

    def freeze(self, method: str | None = None) -> abstention.Frozen:
        return abstention.freeze(self.data, self.settings, self.lab, method)

    @cached_property
    def confidences(self) -> pd.DataFrame:
        return answers.by_confidence(self.store, self.info, self.data.view.rule)

    @cached_property
    def flip(self) -> tuple[dict[str, Any], pd.DataFrame] | None:
        """The most confident flip: its stored row, and its path through the layers."""
        if not self.data.has_options or self.data.layers < 2:
            return None
        lost, _ = questions.flips(self.data, scores.best_middle_layer(self.data))
        if lost.empty:
            return None
        first = lost.iloc[0]
        stored = self.store.item(self.info.run, first["language"], first["item"])
        return stored, questions.path(self.data, first["position"], stored)

    def table(self, name: str) -> pd.DataFrame:
        if name == "metrics":
            return self.by_layer
        if name == "methods":
            return self.comparison.table
        if name == "answers":
            return answers.listing(self.store, self.info, self.data.view.rule)
        if name == "predictions":
            order = "language != 'en', language, item, layer"
            sql = f"SELECT * EXCLUDE (run) FROM predictions WHERE run = ? ORDER BY {order}"
            return self.store.query(sql, [self.info.run]).to_pandas()
        raise InputError(f"There is no table {name!r}. Choose predictions, metrics, methods or answers.")

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """What it takes to trust and to repeat the run."""
        info, view = self.info, self.data.view
        rows = self.store.index(info.run)
        prompt = {
            name: info.spec[name]
            for name in ("wording", "system", "template", "shots", "chat")
            if name in info.spec
        }
        return {
            "run": info.run,
            "model": info.model,
            "revision": info.spec.get("revision"),
            "benchmark": info.benchmark,
            "data_fingerprint": fingerprint(sorted((r["language"], r["item"], r["digest"]) for r in rows)),
            "prompt": prompt,
            "seed": info.spec.get("seed"),
            "read_as": {"confidence": view.confidence, "rule": view.rule or info.details.get("rule")}
            if info.short_answer
            else {"readout": view.readout},
            "methods": {
                name: getattr(self.settings, name) for name in ("rule", "scope", "answer", "folds", "seed")
            },
            "measured_with": info.details.get("versions", {}),
            "reported_with": {"depthcal": version("depthcal")},
            "command": run_command(info),
        }
