"""A calibrator's `answer_many` against measuring the same questions: python benchmarks/deploying.py

The calibrator is `stack`, which reads the layers. Neither is timed while its model loads.
"""

import tempfile
from functools import partial
from pathlib import Path

from common import SMALL, seconds, spread

import depthcal
from depthcal.ingest.measuring import plan, runner
from depthcal.ingest.measuring.request import Request
from depthcal.models.local import LocalBackend
from depthcal.records.listeners import Listener
from depthcal.store import Store

QUESTIONS, TURNS = 120, 3

with tempfile.TemporaryDirectory() as folder:
    run = depthcal.measure(SMALL, languages="en", limit=24, seed=1, store=Path(folder, "fitted.duckdb"))
    calibrator, request = run.calibrator("stack"), Request(model=SMALL, languages=["en"], limit=QUESTIONS)
    calibrator.answer("Is it loaded?", ["Yes", "No"])
    backend, ratios = None, []
    for turn in range(TURNS):
        store = Store(Path(folder, f"{turn}.duckdb"))
        planned = plan.make(request, store)
        backend = backend or LocalBackend(planned.source, planned.spec)
        asked = [(task.question.text, task.question.options) for task in planned.missing]
        measuring = seconds(partial(runner.feed, backend, request, [planned], store, Listener()))
        ratios.append(measuring / seconds(partial(calibrator.answer_many, asked)))
    print(f"On {QUESTIONS} questions, answer_many has {spread(ratios, '.0%')} of a run's speed.")
