import numpy as np
import pytest

from fewlabel.data import UNKNOWN_CLASS, UNLABELED
from fewlabel.evaluation.acquisition import first_rows, next_rows
from fewlabel.evaluation.audit import allocation, error_of_look
from fewlabel.workflow.audit_state import AuditState


def pool(wins, losses, both_wrong=0.1, foreign=0.05, rows=2000):
    """The model's classes, the baseline's and the true ones."""
    kinds = np.array([[0, 1, 0], [1, 0, 0], [1, 1, 0], [0, 1, UNKNOWN_CLASS], [0, 0, 0]])
    counts = [round(rows * share) for share in (wins, losses, both_wrong, foreign)]
    return np.repeat(kinds, [*counts, rows - sum(counts)], axis=0).T


def audits(own, baseline, answers, seed, looks=1):
    ledger = AuditState.begun(np.arange(len(own)), own, baseline, seed)
    for _ in range(looks):
        ledger.record({row: answers[row] for row in ledger.draw(50).tolist()})
        yield ledger.assessment()


def holds(estimate, truth):
    return estimate.interval[0] <= truth <= estimate.interval[1]


@pytest.mark.parametrize(("wins", "losses"), [(0.15, 0.05), (0.02, 0.1), (0.01, 0.0)])
def test_estimates_are_unbiased_and_intervals_hold(wins, losses):
    own, baseline, truth = pool(wins, losses)
    found = [next(audits(own, baseline, truth, seed)) for seed in range(200)]
    for key, wanted in (("gain", wins - losses), ("accuracy", np.mean(own == truth))):
        figures = [getattr(each, key) for each in found]
        assert np.mean([each.estimate for each in figures]) == pytest.approx(wanted, abs=0.02)
        assert np.mean([holds(each, wanted) for each in figures]) >= 0.93


def test_auditing_until_it_is_clear_seldom_finds_a_gain_that_is_not_there():
    case = pool(0.15, 0.15)
    alarms = [
        any(each.outcome != "inconclusive" for each in audits(*case, seed, looks=8))
        for seed in range(200)
    ]
    assert np.mean(alarms) <= 0.06
    assert sum(map(error_of_look, range(1, 10_000))) == pytest.approx(0.05, abs=1e-5)


def test_skipping_the_models_errors_cannot_fake_a_gain():
    own, baseline, truth = pool(0.1, 0.1)
    answers = np.where(own == truth, truth, UNLABELED)
    for seed in range(20):
        skipping, whole = (next(audits(own, baseline, each, seed)) for each in (answers, truth))
        for key in ("gain", "accuracy"):
            outer, inner = getattr(skipping, key).interval, getattr(whole, key).interval
            assert outer[0] <= inner[0] + 0.01
            assert outer[1] >= inner[1] - 0.01


def test_models_that_never_disagree_have_no_gain():
    found = next(audits(*pool(0, 0, foreign=0), seed=0))
    assert (found.gain.estimate, found.outcome, found.checked) == (0, "inconclusive", 50)
    assert max(map(abs, found.gain.interval)) < 0.01


@pytest.mark.parametrize(
    ("left", "drawn"),
    [((99, 99), (40, 10)), ((5, 99), (5, 45)), ((99, 2), (48, 2)), ((1, 2), (1, 2))],
)
def test_a_short_stratum_leaves_its_rows_to_the_other(left, drawn):
    assert allocation(50, *left) == drawn


def test_suggestions_are_torn_varied_and_reach_novel_rows():
    rng, region = np.random.default_rng(0), np.arange(1000) % 10
    vectors = 10 * np.eye(10)[region] + rng.normal(size=(1000, 10))
    first = np.where(region < 3, 0.5 + 0.05 * rng.random(1000), 0.99)
    picked = next_rows(vectors, np.c_[first, 1 - first], 2.0 * (region == 9), np.ones(2), 10, 0)
    assert len(set(picked)) == 10
    assert set(region[picked]) == {0, 1, 2, 9}
    assert sorted(region[first_rows(vectors, 10, 0)]) == list(range(10))
