import numpy as np
import pytest
from sklearn.metrics import f1_score

from fewlabel.data import UNKNOWN_CLASS, UNLABELED
from fewlabel.evaluation import audit
from fewlabel.evaluation.acquisition import first_rows, next_rows
from fewlabel.evaluation.assessment import Assessment, Estimate
from fewlabel.evaluation.calibration import error_rates
from fewlabel.evaluation.strata import Rows
from fewlabel.model.objective import Objective
from fewlabel.model.predictions import Predictions

ACCURACY = Objective()


def rows_of(kinds, counts):
    """Each kind is the model's class, the baseline's, the true one and the stratum."""
    own, baseline, truth, stratum = np.repeat(kinds, counts, axis=0).T
    return Rows(own, baseline, np.full(len(own), 0.9), truth, stratum)


def pool(wins, losses, both_wrong=0.1, foreign=0.05, rows=600):
    kinds = [[0, 1, 0, 0], [1, 0, 0, 0], [1, 1, 0, 1], [0, 1, UNKNOWN_CLASS, 0], [0, 0, 0, 1]]
    counts = [round(rows * share) for share in (wins, losses, both_wrong, foreign)]
    return rows_of(kinds, [*counts, rows - sum(counts)])


def drawn(rows, seed, size=50):
    rng = np.random.default_rng(seed)
    strata = [rng.permutation(np.flatnonzero(rows.stratum == each)) for each in range(3)]
    sizes = audit.allocation(size, list(map(len, strata)))
    return rows[np.concatenate([each[:n] for each, n in zip(strata, sizes, strict=True)])]


def assessed(rows, checked, objective=ACCURACY):
    found = audit.assess_scores(rows, checked, 2, objective)
    gain = audit.assess_gain(rows, checked, 2, objective, look=1)
    return {"accuracy": found.accuracy, "f1": found.f1, "gain": gain}


def holds(estimate, truth):
    return estimate.interval[0] <= truth <= estimate.interval[1]


def skipping(rows, which):
    return Rows(**vars(rows) | {"truth": np.where(which, UNLABELED, rows.truth)})


@pytest.mark.parametrize(("wins", "losses"), [(0.15, 0.05), (0.02, 0.1), (0.01, 0.0)])
def test_estimates_are_unbiased_and_intervals_hold(wins, losses):
    rows = pool(wins, losses)
    found = [assessed(rows, drawn(rows, seed)) for seed in range(60)]
    for key, wanted in (("gain", wins - losses), ("accuracy", np.mean(rows.own == rows.truth))):
        assert np.mean([each[key].estimate for each in found]) == pytest.approx(wanted, abs=0.03)
        assert np.mean([holds(each[key], wanted) for each in found]) >= 0.9


def test_the_verdict_on_a_rare_class_is_about_its_f1():
    """The model finds more of the class than its baseline, and is less accurate for it."""
    kinds = [[1, 0, 1, 0], [1, 0, 0, 0], [1, 1, 1, 2], [0, 0, 1, 1], [0, 0, 0, 1]]
    rows, objective = rows_of(kinds, [36, 44, 10, 14, 896]), Objective("f1", 1)
    own, baseline = (f1_score(rows.truth, each) for each in (rows.own, rows.baseline))
    found = [assessed(rows, drawn(rows, seed, 150), objective) for seed in range(30)]
    assert np.mean([holds(each["f1"], own) for each in found]) >= 0.9
    assert np.mean([holds(each["gain"], own - baseline) for each in found]) >= 0.9
    assert np.mean([each["gain"].interval[0] > 0 for each in found]) >= 0.8
    assert assessed(rows, drawn(rows, 0, 150))["gain"].estimate < 0


def test_with_every_row_checked_the_mean_f1_is_the_plain_one():
    rng = np.random.default_rng(0)
    truth = rng.integers(5, size=2000)
    own, baseline = (np.where(rng.random(2000) < p, truth, truth // 2) for p in (0.8, 0.6))
    rows = Rows(own, baseline, np.ones(2000), truth, (own == baseline).astype(int))
    found = audit.assess_scores(rows, rows, 5, ACCURACY)
    assert found.f1.estimate == pytest.approx(f1_score(truth, own, average="macro"), abs=0.005)
    assert found.accuracy.estimate == pytest.approx(np.mean(own == truth), abs=0.001)


def test_auditing_until_it_is_clear_seldom_finds_a_gain_that_is_not_there():
    rows = pool(0.2, 0.2)

    def is_alarm(seed, look):
        return not holds(
            audit.assess_gain(rows, drawn(rows, seed, 50 * look), 2, ACCURACY, look), 0
        )

    assert np.mean([any(is_alarm(s, look) for look in (1, 2)) for s in range(100)]) <= 0.06
    assert sum(map(audit.error_of_look, range(1, 10_000))) == pytest.approx(0.05, abs=1e-5)


def test_skipping_the_models_errors_cannot_fake_a_gain():
    rows = pool(0.1, 0.1)
    for seed in range(5):
        checked = drawn(rows, seed)
        whole = assessed(rows, checked)
        skipped = assessed(rows, skipping(checked, checked.own != checked.truth))
        for key in ("gain", "accuracy"):
            assert skipped[key].interval[0] <= whole[key].interval[0] + 0.02
            assert skipped[key].interval[1] >= whole[key].interval[1] - 0.02


def test_models_that_never_disagree_have_no_gain():
    rows = pool(0, 0, foreign=0)
    assert assessed(rows, drawn(rows, 0))["gain"] == Estimate(0, (0, 0))


@pytest.mark.parametrize(
    ("wins", "losses", "unanswered", "is_settled"),
    [(32, 0, 8, True), (10, 0, 30, False), (17, 17, 6, True), (22, 10, 8, False)],
)
def test_a_verdict_is_settled_once_no_answer_can_change_it(wins, losses, unanswered, is_settled):
    checked = rows_of(
        [[0, 1, 0, 0], [1, 0, 0, 0], [0, 1, UNLABELED, 0]], [wins, losses, unanswered]
    )
    assert audit.is_settled(pool(0.1, 0.1), checked, 2, ACCURACY, look=1) == is_settled


def test_cross_validation_narrows_an_audits_interval_unless_the_audit_contradicts_it():
    found = Assessment("audit", accuracy=Estimate(0.7, (0.5, 0.85)))

    def together(earlier):
        return audit.with_earlier(found, Assessment("cross-validation", accuracy=earlier))

    both = together(Estimate(0.8, (0.68, 0.88))).accuracy
    assert 0.7 < both.estimate < 0.8
    assert np.diff(both.interval) < 0.2
    refuted = together(Estimate(0.99, (0.93, 1.0)))
    assert refuted.accuracy == found.accuracy
    assert "contradict" in refuted.notes[0]


def test_checked_rows_correct_the_errors_that_an_overconfident_model_expects():
    rng = np.random.default_rng(0)
    confidence = rng.choice([0.6, 0.97], 4000)
    wrong = rng.random(4000) < np.where(confidence > 0.9, 0.15, 0.5)
    zeros = np.zeros(4000, int)
    rows, edges = Rows(zeros, zeros, confidence, wrong.astype(int), zeros), np.array([0, 0.9])
    assert error_rates(rows, rows[np.arange(0)], edges, None) == pytest.approx(
        [0.4, 0.03], abs=1e-3
    )
    assert error_rates(rows, rows[np.arange(600)], edges, None) == pytest.approx(
        [0.5, 0.15], abs=0.05
    )
    rates = error_rates(rows, rows[np.arange(30)], edges, accuracy=0.7)
    assert rates[(confidence > 0.9).astype(int)].mean() == pytest.approx(0.3, abs=1e-3)


@pytest.mark.parametrize(
    ("left", "sizes"),
    [
        ([99, 99], [40, 10]),
        ([5, 99], [5, 45]),
        ([99, 2], [48, 2]),
        ([1, 2], [1, 2]),
        ([99, 99, 4], [36, 10, 4]),
    ],
)
def test_a_short_stratum_leaves_its_rows_to_the_others(left, sizes):
    assert audit.allocation(50, left) == sizes


def test_suggestions_are_torn_varied_and_reach_novel_rows():
    rng, region = np.random.default_rng(0), np.arange(1000) % 10
    vectors = 10 * np.eye(10)[region] + rng.normal(size=(1000, 10))
    first = np.where(region < 3, 0.5 + 0.05 * rng.random(1000), 0.99)
    predictions = Predictions(np.c_[first, 1 - first], 2.0 * (region == 9), np.ones(2))
    picked = next_rows(vectors, predictions, np.ones(2), 10, 0)
    assert len(set(picked)) == 10
    assert set(region[picked]) == {0, 1, 2, 9}
    assert sorted(region[first_rows(vectors, 10, 0)]) == list(range(10))


def test_a_low_budget_goes_to_clusters_without_a_label():
    region = np.arange(600) % 6
    vectors = 9 * np.eye(6)[region] + np.random.default_rng(0).normal(size=(600, 6)) / 3
    torn_at_0 = np.where(region[:, None] == 0, 0.5, [0.99, 0.01])
    predictions = Predictions(torn_at_0, np.zeros(600), np.ones(2))
    picked = next_rows(vectors, predictions, np.ones(2), 4, 0, labeled=vectors[:2])
    assert sorted(region[picked]) == [2, 3, 4, 5]


def test_an_audit_of_part_of_the_pool_does_not_narrow_the_estimate_for_the_rest():
    bounds = Assessment("audit", accuracy=Estimate(0.88, (0.74, 1.0)))
    earlier = Assessment("cross-validation", accuracy=Estimate(0.85, (0.7, 0.95)))
    assert audit.with_earlier(bounds, earlier, is_partial=True).accuracy == Estimate(
        0.85, (0.74, 0.95)
    )
