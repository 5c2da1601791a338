import json
import subprocess
import sys

import numpy as np
import pytest

import depthcal
import tiny
from depthcal.api import methods
from depthcal.questions import atlas
from depthcal.records.questions import LETTERS

LIVE = """
import json, sys, depthcal
for path, questions in json.load(sys.stdin).items():
    calibrator = depthcal.load_calibrator(path, sys.argv[1])
    answers = [calibrator.answer(text, options, language="de") for text, options in questions]
    print(json.dumps([[a.answer, a.confidence, a.abstain] for a in answers]))
"""


VARIANTS = [
    ("stack", {}),
    ("head", {}),
    ("probe", {"lens": "raw"}),
    ("attention-heads", {}),
    ("isotonic", {}),
    ("best-last-prob", {"lens": "raw", "readout": "vocabulary"}),
    *(("best-layer", {"lens": lens}) for lens in ("centred", "tuned", "attention")),
]


def test_a_calibrator_reproduces_its_confidences_in_a_new_process(run, model, tmp_path):
    run("--languages", "en,de", "--limit", 30, "--shots", 1, "--system", "Be brief.", "--dtype", "float32")
    texts = {q.id: (q.text, q.options) for q in atlas.questions("de")}
    asked, expected = {}, []
    for number, (name, view) in enumerate(VARIANTS):
        opened, path = depthcal.open_run(**view), tmp_path / f"{number}.json"
        calibrator = opened.calibrator(name, 0.99, rule="paper")
        calibrator.save(path)
        tested = methods.half_fit(opened.with_settings(rule="paper"), name)[0].test
        asked[str(path)] = [texts[item] for item in tested.data.item[-6:]]
        expected.append((tested.predictions[name].take(slice(-6, None)), calibrator.thresholds.get("de", 2)))

    command = [sys.executable, "-c", LIVE, model]
    done = subprocess.run(command, input=json.dumps(asked), capture_output=True, text=True, check=True)
    for variant, line, (prediction, threshold) in zip(
        VARIANTS, done.stdout.splitlines(), expected, strict=True
    ):
        letters, confidence, abstain = zip(*json.loads(line), strict=True)
        assert list(letters) == [LETTERS[at] if at >= 0 else "" for at in prediction.answer], variant
        np.testing.assert_allclose(confidence, prediction.confidence, atol=3e-3, err_msg=str(variant))
        assert all(held for held, sure in zip(abstain, confidence, strict=True) if sure < threshold)

    with pytest.raises(depthcal.DepthcalError, match="not the model that was measured"):
        depthcal.load_calibrator(path, tiny.save(tmp_path / "other", seed=1))
    with pytest.raises(depthcal.DepthcalError, match="another prompt"):
        depthcal.load_calibrator(path, model, system="Be long.")
    with pytest.raises(depthcal.DepthcalError, match="needs more than a confidence"):
        depthcal.load_calibrator(path).calibrate(0.5, "de")
