import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import depthcal
import synthetic
from depthcal.api import methods
from depthcal.ingest.importers import importing
from depthcal.models.engine import loading
from depthcal.questions import atlas
from depthcal.store import Store


def test_many_at_once_and_from_threads_equal_one_by_one(model):
    calibrator = depthcal.measure(model, languages="en,sw", limit=32).calibrator("probe", 0.9)
    asked = [
        {"question": q.text, "options": q.options, "language": q.language}
        for code in ("sw", "en")
        for q in atlas.questions(code)[:4]
    ]
    asked += asked[:1]
    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(lambda question: calibrator.answer(**question), asked))
    expected = [calibrator.answer(**question) for question in asked]
    *many, too_long = calibrator.answer_many(
        pd.DataFrame([*asked, {"question": "x " * 3000, "options": ["a", "b"]}])
    )
    assert (
        threaded == expected
        and too_long.abstain
        and too_long.answer == ""
        and calibrator.answer_many([]) == []
    )
    assert [answer.text for answer in many] == [answer.text for answer in expected]
    np.testing.assert_allclose([a.confidence for a in many], [a.confidence for a in expected], atol=5e-3)
    assert pickle.loads(pickle.dumps(calibrator)).answer(**asked[0]) == expected[0]


def test_the_device_and_remote_code_reach_the_model(ids, model, tmp_path, monkeypatch):
    depthcal.open_run(ids["choice"]).calibrator("final").save(tmp_path / "c.json")
    with pytest.raises(depthcal.DepthcalError, match="'cuda:9' is not available"):
        depthcal.load_calibrator(tmp_path / "c.json", model, device="cuda:9").answer("Why?", ["a", "b"])
    load, trusted = loading.load, []
    monkeypatch.setattr(
        loading, "load", lambda *a, **k: trusted.append(k["trust_remote_code"]) or load(*a, **k)
    )
    depthcal.load_calibrator(tmp_path / "c.json", model, trust_remote_code=True).answer("Why?", ["a", "b"])
    assert trusted == [True]


def imports():
    logits, gold, codes = synthetic.layered(n=60)
    rng = np.random.default_rng(0)
    sure = rng.random((120, 3))
    return {
        "options": synthetic.choices(logits[:, :, -1:], gold, codes),
        "options by layer": synthetic.choices(logits, gold, codes),
        "confidences": synthetic.stated(sure[:, -1:], rng.random(120) < sure[:, -1], codes),
        "one answer by layer": synthetic.stated(sure, rng.random(120) < sure[:, 1], codes),
        "answers by layer": synthetic.stated(sure, rng.random((120, 3)) < sure ** [1, 0.2, 3], codes),
    }


@pytest.mark.parametrize("kind", imports())
def test_every_method_of_an_import_takes_what_was_imported(kind):
    found = imports()[kind]
    importing.save(Store(), synthetic.as_import(found))
    run = depthcal.open_run()
    for name in methods.available(run):
        calibrator, tested = run.calibrator(name), methods.half_fit(run, name)[0].test
        row, expected = tested.data.row[-1], tested.predictions[name].confidence[-1]
        if "options" in kind:
            answer = calibrator.calibrate_options(100 * np.exp(found.logprobs[row]).squeeze(), "de")
        else:
            answer = calibrator.calibrate(found.confidence[row].squeeze().tolist(), "de")
        assert answer.confidence == pytest.approx(expected, abs=1e-4), name


def test_a_run_without_languages_serves_any():
    sure = np.linspace(0.3, 1, 600)
    found = synthetic.stated(sure[:, None], np.random.default_rng(0).random(600) < sure)
    importing.save(Store(), synthetic.as_import(replace(found, language=np.full(600, "und", dtype=object))))
    calibrator = depthcal.open_run().calibrator(target=0.3)
    assert (
        calibrator.calibrate(0.99, "en") == calibrator.calibrate(0.99)
        and not calibrator.calibrate(0.99, "sw").abstain
    )
    assert calibrator.calibrate(0.3, "en").abstain
