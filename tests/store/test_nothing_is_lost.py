"""Any sequence of measuring, editing, importing, grading, exporting and deleting loses nothing."""

from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from depthcal.api.exports import writing
from depthcal.api.exports.settings import Export
from depthcal.ingest.importers import importing
from depthcal.ingest.measuring import runner
from depthcal.ingest.measuring.request import Request
from depthcal.records.errors import InputError
from depthcal.records.results import Generated, Skipped
from depthcal.records.runs import ModelInfo
from depthcal.store import Store
from depthcal.store.snapshot import Snapshot

FILES = st.sampled_from(["a/mine.csv", "b/mine.csv", "a/other.csv"])
ROWS = st.dictionaries(
    st.sampled_from("123"),
    st.tuples(st.sampled_from(["Who?", "Where?", "When?", "too long"]), st.sampled_from(["art", "law"])),
    min_size=1,
).filter(lambda rows: len({text for text, _ in rows.values()}) == len(rows))


class Parrot:
    """A backend that answers at once, and notes what it was asked."""

    window = 2

    def __init__(self):
        self.asked = []

    def model_info(self):
        return ModelInfo(layers=1)

    def result(self, text):
        self.asked.append(text)
        if text == "too long":
            return Skipped("too long")
        return Generated(
            prompt=text,
            tokens=1,
            unknown_tokens=0,
            answer=text[:-1],
            answer_tokens=["x"],
            token_logprobs=np.array([[-len(text) / 9]]),
            entropy=np.ones(1),
            p_true=np.ones(1) / 2,
            verbal_reply="",
            samples=[],
        )

    def work(self, windows, *, keep_states, samples):
        for tasks in windows:
            yield [(task, self.result(task.question.text)) for task in tasks]


@dataclass
class Expected:
    """What a run should list, and what it has ever measured."""

    listed: dict = field(default_factory=dict)  # id -> (text, subject)
    measured: set = field(default_factory=set)  # texts


class Lab(RuleBasedStateMachine):
    def __init__(self, model, backend):
        super().__init__()
        self.model, self.backend, self.home = model, backend, TemporaryDirectory()
        self.folder = Path(self.home.name)
        self.store = Store(self.folder / "store.duckdb")
        self.runs, self.run_of, self.bundles, self.kept = {}, {}, [], {}

    def teardown(self):
        self.home.cleanup()

    def rows(self, table):
        return {tuple(row.values()) for row in self.store.query(table).to_pylist()}

    def a_run(self, data):
        return data.draw(st.sampled_from(sorted(self.runs)))

    @initialize(rows=ROWS)
    def begin(self, rows):
        self.edit_and_measure("a/mine.csv", rows)

    @rule(name=FILES, rows=ROWS)
    def edit_and_measure(self, name, rows):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        lines = [f"{item},en,{text},{subject},gold" for item, (text, subject) in rows.items()]
        path.write_text("\n".join(["id,language,question,subject,answer", *lines]))
        self.backend.asked.clear()
        run = runner.run(Request(model=str(self.model), benchmark=str(path), dtype="float32"), self.store).run
        assert all(known == run if file == name else known != run for file, known in self.run_of.items())
        assert not set(self.backend.asked) & {text for own in self.runs.values() for text in own.measured}
        self.run_of[name] = run
        expected = self.runs.setdefault(run, Expected())
        expected.listed = dict(rows)
        expected.measured |= {text for text, _ in rows.values()}

    @precondition(lambda self: self.runs)
    @rule(data=st.data())
    def grade(self, data):
        run = self.a_run(data)
        item = data.draw(st.sampled_from(sorted(self.runs[run].listed)))
        (self.folder / "graded.csv").write_text(f"run,language,id,correct\n{run},en,{item},yes\n")
        [done] = importing.import_files(self.store, [self.folder / "graded.csv"])
        said = self.rows(f"SELECT correct FROM predictions WHERE run = '{run}' AND item = '{item}'")
        assert said == ({(True,)} if done.imported else set())

    @precondition(lambda self: self.runs)
    @rule(data=st.data())
    def export(self, data):
        run, path = self.a_run(data), self.folder / f"{len(self.bundles)}.depthcal"
        writing.write_bundles([Snapshot(self.store, run)], Export(format="bundle"), path)
        self.bundles.append((path, dict(self.runs[run].listed)))

    @precondition(lambda self: self.run_of)
    @rule(data=st.data())
    def export_over_a_question_file(self, data):
        path = self.folder / data.draw(st.sampled_from(sorted(self.run_of)))
        with pytest.raises(InputError, match="force"):
            writing.write_bundles(
                [Snapshot(self.store, self.store.find().run)], Export(format="bundle"), path
            )

    @precondition(lambda self: self.bundles)
    @rule(data=st.data())
    def import_a_bundle(self, data):
        path, listed = self.bundles[data.draw(st.integers(0, len(self.bundles) - 1))]
        grades = self.rows("SELECT * FROM grades")
        [done] = importing.import_files(self.store, [path])
        assert grades <= self.rows("SELECT * FROM grades")
        expected = self.runs.setdefault(done.run, Expected())
        # A question that the run's file has dropped since stays cached, and off the list.
        now = self.rows(f"SELECT item FROM items WHERE run = '{done.run}' AND listed")
        expected.listed = {item: row for item, row in listed.items() if (item,) in now} | expected.listed
        expected.measured |= {text for text, _ in listed.values()}

    @precondition(lambda self: self.runs)
    @rule(data=st.data())
    def delete(self, data):
        self.store.delete(run := self.a_run(data))
        del self.runs[run]
        self.run_of = {name: known for name, known in self.run_of.items() if known != run}

    @invariant()
    def each_run_lists_its_source(self):
        assert self.rows("SELECT run, item, question, subject FROM items WHERE listed") == {
            (run, item, *row) for run, expected in self.runs.items() for item, row in expected.listed.items()
        }

    @invariant()
    def measurements_and_grades_only_grow(self):
        assert self.rows("SELECT run, question FROM items") == {
            (run, text) for run, expected in self.runs.items() for text in expected.measured
        }
        for table in ("short_answers", "grades"):
            now = self.rows(f"SELECT run, item, digest, answer FROM {table}")
            assert {row for row in self.kept.get(table, ()) if row[0] in self.runs} <= now
            self.kept[table] = now


def test_nothing_is_lost(model, monkeypatch):
    backend = Parrot()
    monkeypatch.setattr("depthcal.models.backends.connect", lambda *_: nullcontext(backend))
    seeded = settings(
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=10,
        stateful_step_count=12,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Lab(model, backend), settings=seeded)
