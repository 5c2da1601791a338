import os
import subprocess
import sys

import numpy as np
import pytest

import depthcal
import synthetic
from depthcal.calibration.methods import METHODS
from depthcal.ingest.importers import importing
from depthcal.store import Store


@pytest.fixture
def run():
    importing.save(Store(), synthetic.predictions(*synthetic.layered(n=150)))
    return depthcal.open_run()


class Accuracy(depthcal.Method):
    id = "my-base-rate"
    uses_layers = False

    def fit(self, items):
        assert items.confidence.shape == (len(items), 1)
        self.rates = {code: items.correct[items.language == code, -1].mean() for code in set(items.language)}

    def predict(self, items):
        return [self.rates[code] for code in items.language]


class MostAccurateLayer(depthcal.Method):
    id = "most-accurate"

    def fit(self, items):
        self.accuracy = items.correct.mean(axis=0)

    def predict(self, items):
        return items.probabilities[:, self.accuracy.argmax()]


def test_it_gets_the_same_folds_and_intervals_as_ours(run):
    assert Accuracy.id not in set(run.compare()["method"])
    depthcal.register(Accuracy)
    table = run.compare().set_index("method")[["brier", "ece", "loss_change_low", "loss_change_high"]]
    np.testing.assert_allclose(table.loc[Accuracy.id], table.loc["base-rate"], atol=1e-6)


def test_its_calibrator_is_saved_and_needs_the_class_to_open(run, tmp_path):
    depthcal.register(MostAccurateLayer)
    run.calibrator(MostAccurateLayer.id).save(tmp_path / "c.json")
    rows = [[0.5, 0.5], [0.5, 0.5], [0.1, 0.9], [0.8, 0.2]]
    answer = depthcal.load_calibrator(tmp_path / "c.json").calibrate_options(rows, "de")
    assert (answer.answer, answer.confidence) == ("B", pytest.approx(0.9))
    del METHODS[MostAccurateLayer.id]
    with pytest.raises(depthcal.DepthcalError, match="register or install it first"):
        depthcal.load_calibrator(tmp_path / "c.json")


@pytest.mark.parametrize(
    ("predict", "message"),
    [
        (lambda _, items: items.correct[:, -1], "hidden from `predict`"),
        (lambda _, items: items.gold, "hidden from `predict`"),
        (lambda _, items: [0.5], "must give the shape"),
        (lambda _, items: items.confidence[:, -1] * 100, "from 0 to 1"),
    ],
)
def test_a_method_that_peeks_or_errs_is_told(run, predict, message):
    depthcal.register(type("Bad", (MostAccurateLayer,), {"predict": predict}))
    with pytest.raises(depthcal.DepthcalError, match=message):
        run.compare()


def test_what_a_run_lacks_is_a_reason_and_our_ids_are_taken(run):
    depthcal.register(type("Deep", (MostAccurateLayer,), {"fit": lambda _, items: items.states(2)}))
    assert "hidden states" in run.compare().query("method == 'most-accurate'")["unavailable"].iloc[0]
    with pytest.raises(depthcal.DepthcalError, match="of its own"):
        depthcal.register(type("Mine", (Accuracy,), {"id": "final"}))


PLUGIN = """
import depthcal
class Half(depthcal.Method):
    id = "half"
    def fit(self, items): pass
    def predict(self, items): return [0.5] * len(items)
class Broken(Half):
    id = "broken"
    def fit(self, items): 1 / 0
"""


def test_an_entry_point_reaches_the_command_line_and_cannot_break_it(run, tmp_path):
    (tmp_path / "plug.py").write_text(PLUGIN)
    (about := tmp_path / "plug-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: plug\nVersion: 1\n")
    (about / "entry_points.txt").write_text(
        "[depthcal.methods]\na = plug:Half\nb = plug:Broken\nc = plug:Gone\n"
    )
    command = [sys.executable, "-m", "depthcal", "compare"]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True, check=True
    )
    [row] = [line.lower().split() for line in done.stdout.splitlines() if "yours" in line.lower().split()]
    accuracy, loss = float(row[2]), float(row[5])
    assert row[0] == "half" and loss == pytest.approx(25 + 100 - accuracy)  # a Brier score of 0.25
    assert "Not run: “broken”. It failed (ZeroDivisionError" in done.stdout and "c is left out" in done.stderr
