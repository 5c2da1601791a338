"""Where a run's time goes, by torch's profiler: python benchmarks/shares.py [--data MMMLU_FOLDER]

It also counts the tokens that go through the first block, which leaves out those that prompts share.
"""

import argparse
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import torch
from common import LARGE, SMALL, seconds

from depthcal.ingest.measuring import plan, runner
from depthcal.ingest.measuring.request import Request
from depthcal.models.local import LocalBackend
from depthcal.models.orders import InOrders
from depthcal.records.listeners import Listener
from depthcal.store import Store

CASES: list[dict[str, Any]] = [
    {"model": SMALL, "languages": ["en"], "limit": 24},
    {"model": SMALL, "languages": ["en"], "limit": 24, "orders": 4},
    {"model": SMALL, "languages": ["zh"], "limit": 24},
    {"model": SMALL, "languages": ["en"], "limit": 12, "scoring": "text"},
    {"model": LARGE, "languages": ["en"], "limit": 4},
    {"model": LARGE, "languages": ["zh"], "limit": 2},
]


def kind_of(operation: Any, vocabulary: int) -> str:
    """The share under which one of torch's operations is counted."""
    if str(vocabulary) in str(operation.input_shapes) and "embedding" not in operation.key:
        return "decoding"
    if "attention" in operation.key or "bmm" in operation.key:
        return "attention"
    return "products" if "mm" in operation.key or "linear" in operation.key else "other operations"


def profiled(request: Request, store: Store) -> str:
    """Make a run, and describe its time."""
    planned = plan.make(request, store)
    local = LocalBackend(planned.source, planned.spec, request.device_options)
    backend = InOrders(local, request.orders) if request.orders > 1 else local
    tokens: list[int] = []
    local.engine.anatomy.blocks[0].register_forward_pre_hook(
        lambda _, inputs: tokens.append(inputs[0].shape[:-1].numel())
    )
    with torch.profiler.profile(record_shapes=True) as profile:
        total = seconds(partial(runner.feed, backend, request, [planned], store, Listener()))
    spent: Counter[str] = Counter()
    for operation in profile.key_averages(group_by_input_shape=True):
        spent[kind_of(operation, local.engine.vocabulary)] += operation.self_cpu_time_total
    shares = {kind: microseconds / 1e6 / total for kind, microseconds in spent.most_common()}
    shares["outside torch"] = 1 - sum(shares.values())
    return f"{sum(tokens):,} tokens; " + ", ".join(f"{kind} {share:.0%}" for kind, share in shares.items())


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path)
data = parser.parse_args().data
for case in CASES:
    with tempfile.TemporaryDirectory() as folder:
        asked = Request(benchmark="mmmlu", data=data, device="cpu", **case)
        print(f"{case}\n  {profiled(asked, Store(Path(folder, 'store.duckdb')))}", flush=True)
