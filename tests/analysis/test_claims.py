import numpy as np
import pandas as pd

import depthcal
import synthetic
from depthcal.analysis.claims import Claim, Lack, Lead, Result, assess
from depthcal.analysis.claims import ClaimTest as Outcome
from depthcal.api import tables
from depthcal.display.sentences import claims, layers
from depthcal.ingest.importers import importing
from depthcal.store import Store
from synthetic import compare


def assessed(n, sharpness, kept=slice(None)):
    logits, gold, codes = synthetic.layered(n=n, codes=("en", "hi"))
    logits[:, :, 3] = logits[:, :, 2] * np.reshape(sharpness, (-1, 1, 1))
    data = synthetic.trajectories(logits[:, :, kept], gold, codes)
    comparison = compare(data, ["base-rate", "final", "best-layer", "good-layers-hidden"])
    return {tested.claim: tested for tested in assess(data, comparison)}


GAPS = (Claim.LOW_RESOURCE_IS_WORSE, Claim.NON_LATIN_IS_WORSE)


def test_claims_hold_where_planted_and_fail_where_reversed():
    planted, reverse = assessed(3000, [1, 4]), assessed(3000, [4, 1])
    for claim in (*GAPS, Claim.MIDDLE_LAYER_IS_BETTER, Claim.OTHERS_PEAK_EARLIER):
        assert planted[claim].result is Result.HOLDS, claim
    assert planted[Claim.MIDDLE_LAYER_IS_BETTER].evidence.layer == 3
    assert planted[Claim.ACCURACY_RISES].result is Result.FAILS
    for claim in (*GAPS, Claim.MIDDLE_LAYER_IS_BETTER, Claim.ENGLISH_PEAKS_LAST):
        assert reverse[claim].result is Result.FAILS, claim


def test_few_questions_settle_nothing():
    assert {tested.result for tested in assessed(8, [1, 4]).values()} == {Result.UNCLEAR, Result.UNTESTABLE}


def test_the_final_layer_is_never_compared_with_itself():
    only_a_guesser_before_it = assessed(1000, [1, 4], kept=[0, 3])
    for claim, tested in only_a_guesser_before_it.items():
        assert (tested.result is Result.UNTESTABLE) == (claim not in GAPS), claim
    assert only_a_guesser_before_it[Claim.ACCURACY_RISES].evidence is Lack.ONLY_THE_FINAL_LAYER
    assert only_a_guesser_before_it[Claim.ENGLISH_PEAKS_LAST].evidence is Lack.INFORMED_LAYER


def test_the_command_prints_each_claim_with_its_evidence(cli):
    importing.save(Store(), synthetic.predictions(*synthetic.layered(n=600)))
    rows = cli.json("claims", "--lens", "centred", "--rule", "paper", "--languages", "de")
    assert [list(row) for row in rows] == [["claim", "result", "evidence"]] * len(Claim)
    assert [row["result"] for row in rows[:4]] == ["holds", "untestable", "untestable", "untestable"]
    assert rows[3]["evidence"] == "It needs English questions."
    assert rows == depthcal.open_run(lens="centred", languages="de").claims(rule="paper").to_dict("records")


def test_a_low_ece_of_a_layer_that_barely_knows_is_no_better_calibration(cli):
    importing.save(Store(), synthetic.predictions(*synthetic.barely_knowing(), codes=("de",)))
    run = depthcal.open_run()
    assert run.metrics(1)["ece"][0] < run.metrics()["ece"][0] / 2
    assert run.claims()["result"][0] == "fails"
    assert tables.best_calibrated_layer(run) == 2


def test_the_sentence_says_whether_a_layer_s_ece_is_lower():
    means = pd.DataFrame({"ece": [0.3, 0.05, 0.1], "accuracy": [0.5, 0.6, 0.7]}, index=[1, 2, 3])
    assert "no informed layer has a lower ECE" in layers.best_calibrated(means, 1, "raw")
    assert "The lowest, at layer 2, is 5.0% against the last layer's 10.0%" in layers.best_calibrated(
        means, 2, "raw"
    )


def test_an_ensemble_that_is_behind_is_said_to_raise_the_loss():
    behind = Outcome(
        Claim.ENSEMBLES_ARE_BEST, Result.FAILS, Lead("best-last-prob", "final", -0.14, (-0.16, -0.12))
    )
    assert "changes answer loss by +14.0 points (95% interval +12.0 to +16.0)" in claims.evidence(behind)
