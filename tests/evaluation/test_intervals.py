import numpy as np
import pytest
from scipy.stats import binomtest

from fewlabel.evaluation.intervals import paired, wilson


@pytest.mark.parametrize(("right", "rows"), [(0, 10), (7, 10), (10, 10), (433, 1000)])
def test_wilson_is_scipys(right, rows):
    expected = binomtest(right, rows).proportion_ci(method="wilson")
    assert wilson(right / rows, rows) == pytest.approx(tuple(expected), abs=1e-6)


@pytest.mark.parametrize(("rows", "wins", "losses"), [(20, 0.1, 0.05), (100, 0.15, 0.03)])
def test_the_paired_interval_holds_the_true_difference(rows, wins, losses):
    draws = np.random.default_rng(0).multinomial(rows, [wins, losses, 1 - wins - losses], 2000)
    low, high = np.array([paired(won / rows, lost / rows, rows) for won, lost, _ in draws]).T
    assert 0.93 < ((low <= wins - losses) & (wins - losses <= high)).mean() < 0.995
