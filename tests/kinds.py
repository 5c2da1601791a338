"""One small run of each kind."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd

import synthetic
from depthcal.api.run import open_run
from depthcal.ingest.importers import importing
from depthcal.ingest.measuring import runner
from depthcal.ingest.measuring.request import Request
from depthcal.store import Store


def _short_answers(folder, model, store):
    """The tiny model talks nonsense, so the gold answers are made from what it said, to suit each rule."""
    path = folder / "open.csv"
    asked = pd.DataFrame(
        {
            "id": number,
            "language": code,
            "subject": "ab"[number % 2],
            "question": f"{number}, {code}?",
            "answer": "x",
        }
        for code in ("en", "sw")
        for number in range(14)
    )
    request = Request(model=str(model), benchmark=str(path), max_new_tokens=4, samples=2, dtype="float32")
    asked.to_csv(path, index=False)
    said = open_run(runner.run(request, store).run, store=store.path).table("answers")
    said = said.set_index(["language", said["item"].astype(int)])["model_answer"]
    forms = ("{}", "{} and more", "«{}»", "wrong")
    asked["answer"] = [
        json.dumps([forms[number // 2 % 4].format(said[code, number]), "x"])
        for code, number in zip(asked["language"], asked["id"], strict=True)
    ]
    asked.to_csv(path, index=False)
    run = runner.run(request, store).run
    with store.changing(run) as connection:  # nor does it state a number, or repeat itself
        connection.execute(
            "UPDATE short_answers SET verbalized = nullif(item::INT, 3) / 14, consistency = item::INT % 3 / 2"
        )
    return run


def make(folder, model):
    store, rng = Store(folder / "store.duckdb"), np.random.default_rng(0)
    choice = Request(model=str(model), languages=["en", "sw"], limit=16, dtype="float32")
    subjects = np.array(["a", "b"] * 40, dtype=object)
    imports = {
        "imported options": synthetic.choices(*synthetic.layered(n=40, codes=("en", "sw"))),
        "stated": synthetic.stated(rng.random((80, 1)), rng.random(80) < 0.5, ("en", "sw")),
        "stated layers": synthetic.stated(rng.random((80, 3)), rng.random((80, 3)) < 0.5, ("en", "sw")),
    }
    ids = {"choice": runner.run(choice, store).run, "short": _short_answers(folder, model, store)}
    for name, found in imports.items():
        ids[name] = importing.save(store, synthetic.as_import(replace(found, subject=subjects))).run
    return store, ids
