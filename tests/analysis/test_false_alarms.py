"""A few trials of each simulation in scripts/simulate.py, and the three values of the verdict."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import simulate

import depthcal
import synthetic
from depthcal.analysis.verdict import Layers, judge
from depthcal.calibration import groups
from depthcal.display.sentences import verdict as sentences
from depthcal.ingest.importers import importing
from depthcal.records.trajectories import Grouping
from depthcal.store import Store


@pytest.mark.parametrize("name", [name for name in simulate.SIMULATIONS if "AUROC" not in name])
def test_no_false_alarm(name):
    """Without groups and the last-layer baselines, each of these goes wrong within its first trials."""
    assert not any(map(simulate.SIMULATIONS[name], range(10 if "threshold" in name else 4)))


@pytest.mark.parametrize("name", [name for name in simulate.SIMULATIONS if "AUROC" in name])
def test_auroc_s_interval_covers(name):
    assert sum(map(simulate.SIMULATIONS[name], range(100))) <= 8


def in_two_languages(ids, gold=None, **columns):
    """The groups of 30 questions in English and German, as sets of ids, and the languages kept apart."""
    rng = np.random.default_rng(0)
    gold = np.tile(rng.integers(4, size=30), 2) if gold is None else gold
    frame = pd.DataFrame(rng.dirichlet(np.ones(4), 60), columns=["p_A", "p_B", "p_C", "p_D"])
    frame = frame.assign(id=ids, language=["en"] * 30 + ["de"] * 30, answer=["ABCD"[index] for index in gold])
    data = depthcal.from_predictions(frame.assign(**columns)).data
    return [set(data.item[data.question == group]) for group in set(data.question)], data.grouping.apart


@pytest.mark.parametrize("pattern", ["{code}-{n}", "art_{code}_{n}", "{n}{code}", "{flores}/{n}"])
def test_ids_that_differ_by_a_language_are_one_question(pattern):
    def name(code, flores, n):
        return pattern.format(code=code, flores=flores, n=n)

    ids = [name(*language, n) for language in (("en", "eng_Latn"), ("de", "deu_Latn")) for n in range(30)]
    found, apart = in_two_languages(ids, gold=np.zeros(60, int))
    assert sorted(map(sorted, found)) == sorted(sorted(pair) for pair in zip(ids[:30], ids[30:], strict=True))
    assert apart == ()


def test_the_same_golds_in_order_pair_and_other_golds_keep_the_languages_apart():
    found, apart = in_two_languages(range(60))
    assert {"9", "39"} in found and (len(found), apart) == (30, ())
    shuffled = np.random.default_rng(1).integers(4, size=60)
    found, apart = in_two_languages(range(60), gold=shuffled)
    assert (len(found), apart) == (60, (("en",), ("de",)))
    assert in_two_languages([*range(30), *range(30)], gold=shuffled)[1] == (("en",), ("de",))


def test_equal_text_is_one_question_unless_every_row_has_it():
    ids = [*range(30), *range(30)]
    found, _ = in_two_languages(ids, question=["Why? ", "why?", *map(str, range(58))])
    assert {"0", "1"} in found and len(found) == 29
    assert len(in_two_languages(ids, question="Is this spam?", subject="other")[0]) == 30


def test_equal_numbers_show_a_repeat_where_there_is_no_text():
    logits, gold, codes = synthetic.layered(n=20, codes=("en",))
    group, _ = groups.find(synthetic.choices(np.tile(logits, (1, 3, 1, 1)), np.tile(gold, 3), codes))
    assert group.tolist() == [*range(20)] * 3


def test_unpaired_languages_do_not_teach_each_other_even_in_a_calibrator(tmp_path):
    @depthcal.register
    class Count(depthcal.Method):
        id = "count"

        def fit(self, items):
            self.share = float((items.language == "de").mean())

        def predict(self, items):
            return np.full(len(items), self.share)

    frame = pd.DataFrame({"id": range(80), "language": ["en", "de"] * 40, "confidence": 0.5, "correct": 1})
    run = depthcal.from_predictions(pd.concat([frame.assign(layer=1), frame.assign(layer=2)]))
    brier = run.compare().query("method == 'count'").set_index("language")["brier"]
    assert (brier["en"], brier["de"]) == (1, 0)
    run.calibrator("count").save(tmp_path / "count.json")
    loaded = depthcal.load_calibrator(tmp_path / "count.json")
    stated = [loaded.calibrate([0.5, 0.5], code).confidence for code in ("en", "de", "fr")]
    assert stated[:2] == [0, 1] and 0 < stated[2] < 1


def test_a_gain_in_languages_that_may_be_translations_of_the_fitted_ones_cannot_be_told():
    data = synthetic.trajectories(*synthetic.layered(n=1500))
    compared = ["base-rate", "final", "temperature-per-language", "best-layer"]
    assert judge(synthetic.compare(data, compared, fit_on=("en",))).layers_help == "yes"
    unpaired = replace(data, grouping=Grouping(apart=(("en",), ("de",))))
    found = judge(synthetic.compare(unpaired, compared, fit_on=("en",)))
    assert (found.layers, found.recommended) == (Layers.MAY_HAVE_SEEN_THE_ANSWERS, "temperature-per-language")


def test_a_method_that_could_not_run_makes_the_verdict_unclear_and_is_named(run, cli):
    run("--languages", "en", "--limit", 14, "--states", "none")
    assert {row["layers_help"] for row in cli.json("compare")} == {"unclear"}
    assert (
        "cannot tell whether intermediate layers help: “Trained head”, “Probe” and “Attention heads”"
        in cli("compare").out
    )


def test_a_few_questions_cannot_rule_a_gain_out():
    def verdict(n):
        logits, gold, codes = synthetic.layered(n=n)
        return judge(synthetic.compare(synthetic.trajectories(logits[:, :, :3], gold, codes), folds=2))

    assert (verdict(20).layers_help, verdict(600).layers_help) == ("unclear", "no")
    assert "too few questions" in sentences.layers(verdict(20))


def test_no_loss_falls_by_more_than_all_of_it():
    logits, gold, codes = synthetic.layered(n=200, codes=("en",))
    logits[:, :, 2] = 20 * np.eye(4)[gold]
    saving = judge(synthetic.compare(synthetic.trajectories(logits, gold, codes), folds=2)).layer_gain.saving
    assert 0.98 < saving.low <= saving.share <= saving.high <= 1


def test_a_method_of_the_last_layer_reads_that_layer_s_state(ids):
    seen = []

    @depthcal.register
    class Last(depthcal.Method):
        id, uses_layers = "last", False

        def fit(self, items):
            seen.append(items.states(run.layers))

        def predict(self, items):
            return items.confidence[:, -1]

    run = depthcal.open_run(ids["choice"])
    run.calibrator("last")
    stored = run.states(run.layers)[:, 0]
    stored /= np.sqrt((stored**2).mean(axis=1, keepdims=True))
    assert all(np.abs(stored - state).max(axis=1).min() < 1e-4 for state in seen[0])


def test_the_paper_s_rule_admits_a_layer_that_only_guesses_and_says_so():
    logits, gold, codes = synthetic.layered(n=1000)
    run = depthcal.open_run(
        importing.save(Store(), synthetic.predictions(logits[:, :, [0, 3]], gold, codes)).run
    )
    assert run.claims()["result"][0] == "untestable"
    literal = run.claims(rule="paper").iloc[0]
    assert (
        literal["result"] == "holds" and "at layer 1. But that layer is right only 2" in literal["evidence"]
    )
