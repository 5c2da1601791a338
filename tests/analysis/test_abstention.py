import numpy as np
from scipy.stats import binomtest

import synthetic
from depthcal.analysis import abstention
from depthcal.analysis.abstention import Status, Trial
from depthcal.records.folds import splits
from depthcal.records.settings import Fitting


def half_fit(data, name=None):
    [held_out] = splits(data, 1, seed=0)
    return abstention.fit_half(data.take(~held_out), data.take(held_out), Fitting(), name=name)


def test_certified_thresholds_keep_their_promise():
    def draw(seed, n):
        logits, gold = synthetic.calibrated(np.random.default_rng(seed), n)
        return synthetic.trajectories(2 * logits[:, :, None], gold)

    population, risks = draw(999, 30_000), []
    for seed in range(60):
        fitted = half_fit(data := draw(seed, 1000), "platt-per-language")
        [certificate] = abstention.certify(fitted.evidence(data), 0.25)
        if (threshold := certificate.threshold) is not None:
            risks.append(
                1 - population.correct[fitted.method.apply(population).confidence >= threshold].mean()
            )
    assert len(risks) >= 40 and sum(risk > 0.25 for risk in risks) <= 3


def test_each_status_of_a_language_and_the_threshold_that_it_shows():
    rng = np.random.default_rng(0)
    logits, gold = synthetic.calibrated(rng, 3000, 3, scale=3)
    logits[1] *= 5
    logits[2] = rng.normal(size=logits[2].shape)
    data = synthetic.trajectories(logits[:, :, None], gold, ("en", "de", "sw"))
    fitted = half_fit(data)
    as_it_is, calibrated, unusable = abstention.certify(fitted.evidence(data), 0.15)
    assert (as_it_is.status, calibrated.status) == (Status.AS_IT_IS, Status.CALIBRATED)
    for found in (as_it_is, calibrated):
        tested = fitted.test.data.only([found.language])
        prediction = fitted.method.apply(tested)
        answered = prediction.confidence >= found.threshold
        assert (found.coverage, found.risk) == (
            answered.mean(),
            (~prediction.correct(tested))[answered].mean(),
        )
    assert (unusable.status, unusable.threshold) == (Status.UNUSABLE, None)
    few = data.take(slice(30))
    assert abstention.certify(half_fit(few).evidence(few), 0.2)[0].status is Status.TOO_LITTLE


def test_labels_needed_is_given_only_where_the_error_rate_is_clearly_below_the_target():
    def needed(wrong):
        return Trial(np.zeros(1), accepted=np.array([100]), wrong=np.array([wrong]), n=100).items_needed(0.2)

    assert needed(19) is None and needed(16) is None
    assert 100 < needed(12) < needed(14) < 500
    assert binomtest(round(0.14 * needed(14)), needed(14), 0.2, "less").pvalue <= abstention.LEVEL
