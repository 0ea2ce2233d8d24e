import numpy as np
import pytest

from fewlabel.evaluation.threshold import (
    PrecisionSample,
    allowed_errors,
    chance_of_passing,
    error_of_look,
    fewest_rows,
    lowest_to_draw,
)

GRID = np.arange(1, 1001) / 1000  # the confidences of a population, all equally common
# Error rates by confidence. In the first three, no threshold or hardly any is 95% precise.
ERROR_RATES = {
    "flat": np.full(1000, 0.0505),
    "surest are worst": np.where(GRID > 0.95, 1.0, 0.001),
    "in waves": 0.0505 * (1 + np.cos(40 * (1 - GRID))),
    "rising": 0.3 * (1 - GRID) ** 3,
}


def sample(rates, size, seed, first=200):
    rng = np.random.default_rng(seed)
    rows = rng.integers(1000, size=size)
    return PrecisionSample(0.95, 0.0, first, GRID[rows], rng.random(size) >= rates[rows])


@pytest.mark.parametrize("name", ERROR_RATES)
def test_an_imprecise_threshold_is_rare_even_if_one_audits_again_and_again(name):
    rates, trials = ERROR_RATES[name], 1500
    found = [sample(rates, 800, seed).threshold() for seed in range(trials)]
    broken = sum(rates[each <= GRID].mean() > 0.05 for each in found if each is not None)
    assert broken / trials <= 0.05 + 2 * np.sqrt(0.05 / trials)


def test_most_rows_that_could_be_accepted_are():
    rates = ERROR_RATES["rising"]  # 87% of the rows could be.
    found = [sample(rates, 200, seed).threshold() for seed in range(100)]
    assert np.mean([0 if each is None else 1 - each for each in found]) > 0.5


@pytest.mark.parametrize(("size", "precision"), [(200, 0.95), (1000, 0.8)])
def test_the_computed_chance_of_passing_is_the_simulated_one(size, precision):
    allowed = allowed_errors(size, precision, 0.05)
    errors = np.cumsum(np.random.default_rng(0).random((10_000, size)) > precision, axis=1)
    simulated = (errors <= allowed[1:]).any(axis=1).mean()
    assert 0.04 < chance_of_passing(allowed, precision) <= 0.05
    assert chance_of_passing(allowed, precision) == pytest.approx(simulated, abs=0.006)


def test_all_looks_share_one_chance_of_error():
    assert sum(map(error_of_look, range(50))) == pytest.approx(0.05)


@pytest.mark.parametrize("precision", [0.8, 0.95, 0.99])
def test_the_fewest_rows_pass_only_without_an_error(precision):
    def threshold(size, wrong=0):
        right = np.arange(size) >= wrong
        return PrecisionSample(precision, 0.5, size, np.full(size, 0.9), right).threshold()

    size = fewest_rows(precision)
    assert (threshold(size), threshold(size - 1), threshold(size, wrong=1)) == (0.5, None, None)


def test_a_threshold_ends_just_above_the_first_row_that_it_must_leave_out():
    confidence = np.r_[np.full(100, 0.99), np.full(100, 0.8)]
    right = np.arange(200) < 150  # Rows of equal confidence cannot be told apart.
    assert PrecisionSample(0.95, 0.0, 200, confidence, right).threshold() == 0.8001


def test_the_rows_said_to_be_needed_do_suffice_at_the_same_error_rate():
    def every(period, size):
        return PrecisionSample(0.95, 0.5, 200, np.full(size, 0.9), np.arange(size) % period > 0)

    needed = every(40, 200).rows_needed()
    assert every(40, 200).threshold() is every(40, 200 + needed - 1).threshold() is None
    assert every(40, 200 + needed).threshold() == 0.5
    assert every(10, 200).rows_needed() is None


@pytest.mark.parametrize(("scale", "share"), [(0.3, 0.5), (1.0, 0.7), (1e4, 0.9)])
def test_the_draw_follows_the_confidence_only_within_bounds(scale, share):
    confidence = 1 - 0.2 * GRID / scale
    drawn_from = np.mean(confidence >= lowest_to_draw(confidence, 0.95, 200))
    assert drawn_from == pytest.approx(share, abs=0.01)
