import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, replace
from pathlib import Path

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


def lettered(n=800):
    logits, gold = synthetic.calibrated(np.random.default_rng(0), n, 2, scale=3)
    importing.save(Store(), synthetic.as_import(synthetic.choices(logits[:, :, None], gold, ("en", "de"))))
    return depthcal.open_run()


def test_arrays_give_what_single_calls_give_and_no_language_means_english():
    calibrator = lettered().calibrator("debiased")
    shares, codes = np.random.default_rng(1).dirichlet([0.2] * 4, 9), ["en", "German", "sw"] * 3
    many = calibrator.calibrate_options(shares, codes)
    for row, (own, code) in enumerate(zip(shares, codes, strict=True)):
        assert astuple(many[row]) == pytest.approx(astuple(calibrator.calibrate_options(own, code)))
    sure = [0.97, 0.01, 0.01, 0.01]
    assert calibrator.calibrate_options(sure) == calibrator.calibrate_options(sure, "en")
    assert (
        not calibrator.calibrate_options(sure).abstain and len(calibrator.calibrate_options(shares[:0])) == 0
    )
    with pytest.raises(depthcal.DepthcalError, match="one for each of the 9 items"):
        calibrator.calibrate_options(shares, ["en", "de"])


def test_more_options_are_refused_by_a_method_that_learns_each_option():
    run, five = lettered(), [0.02, 0.02, 0.02, 0.04, 0.9]
    assert run.calibrator("temperature").calibrate_options(five).answer == "E"
    assert run.calibrator("debiased").calibrate_options([0.1, 0.9]).answer == "B"
    with pytest.raises(depthcal.DepthcalError, match="at most 4 options, and these are 5"):
        run.calibrator("debiased").calibrate_options(five)


def test_options_that_all_questions_shared_cannot_be_changed(model):
    moods = ["good", "bad", "mixed"]
    texts = pd.DataFrame({"question": [f"Film {number}" for number in range(24)], "answer": moods * 8})
    labelled = depthcal.measure(model, texts, labels=moods).calibrator("temperature", 0.9)
    assert labelled.answer("Film", moods) == labelled.answer("Film")
    assert labelled.apply(pd.DataFrame({"text": ["Film"]}))["answer"][0] == labelled.answer("Film").text
    with pytest.raises(depthcal.DepthcalError, match="fitted on the classes good, bad, mixed"):
        labelled.answer("Film", [*moods, "dull"])
    with pytest.raises(depthcal.DepthcalError, match="fitted on 3 classes"):
        labelled.calibrate_options([0.1, 0.1, 0.1, 0.7])
    in_columns = depthcal.measure(model, texts.assign(A="good", B="bad", C="mixed")).calibrator("debiased")
    assert in_columns.answer("Film", moods).text in moods
    with pytest.raises(depthcal.DepthcalError, match="had the same options"):
        in_columns.answer("Film", moods[::-1])


def test_export_prints_the_thresholds_that_ship_and_says_where_it_is_all_or_nothing(cli, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "c.json"
    sure = np.concatenate(
        [rng.choice([0.3, 0.6, 0.9, 0.99], 900), np.full(400, 0.97), rng.uniform(0.1, 0.3, 400)]
    )
    codes = np.repeat(["en", "de", "sw"], [900, 400, 400])
    run = depthcal.from_predictions(
        pd.DataFrame(
            {"id": range(1700), "language": codes, "confidence": sure, "correct": rng.random(1700) < sure}
        )
    )
    said, shipped = cli("export", "--format", "calibrator", "--out", path).out, depthcal.load_calibrator(path)
    shown = methods.thresholds(run, 0.2).set_index("language").dropna(subset="threshold")
    assert (shipped.thresholds, shipped.coverage) == (
        shown["threshold"].to_dict(),
        shown["coverage"].to_dict(),
    )
    assert run.id in said and f"Method: {shipped.method}." in said
    assert f"English: threshold {shipped.thresholds['en']:.1%}, coverage {shipped.coverage['en']:.1%}" in said
    for remark in ("always abstain in Swahili", "never abstain in German", "a constant in German"):
        assert remark in said
    assert (
        "certifies nothing" in cli("export", "--format", "calibrator", "--out", path, "--target", 0.001).out
    )


def test_a_threshold_on_the_model_s_own_confidence_in_an_earlier_file_still_applies(tmp_path):
    content = json.loads((Path(__file__).parents[2] / "released" / "calibrator-1.json").read_text())
    (tmp_path / "c.json").write_text(json.dumps(content | {"thresholds": {}, "raw_thresholds": {"en": 0.8}}))
    answers = depthcal.load_calibrator(tmp_path / "c.json").calibrate([[0.79], [0.8]], "en")
    assert answers.abstain.tolist() == [True, False] and answers.confidence.max() < 0.8
