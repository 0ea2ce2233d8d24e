import numpy as np

from fewlabel.evaluation.folds import NEVER_HELD_OUT, assign_folds, tie_together


def test_links_carry_across_keys():
    units = tie_together(np.array([7, 7, 8, 9, 5]), np.array([0, 1, 1, 2, 3]))
    assert units[0] == units[1] == units[2]
    assert len(set(units)) == 3


def test_each_fold_gets_one_of_five_labels_of_each_class():
    labels = np.repeat(np.arange(7), 5)
    folds = assign_folds(labels, np.arange(35), seed=0)
    assert len(set(zip(labels, folds, strict=True))) == 35
    assert not np.array_equal(folds, assign_folds(labels, np.arange(35), seed=1))


def test_a_unit_stays_whole():
    rng = np.random.default_rng(0)
    units = tie_together(rng.integers(15, size=100))
    folds = assign_folds(rng.integers(3, size=100), units, seed=0)
    assert len(set(zip(units, folds, strict=True))) == len(set(units))
    assert set(folds) == set(range(5))


def test_the_only_source_of_a_class_always_trains():
    folds = assign_folds(np.array([0, 0, 0, 1, 2, 2]), np.array([0, 1, 2, 3, 4, 4]), seed=0)
    np.testing.assert_array_equal(folds == NEVER_HELD_OUT, [0, 0, 0, 1, 1, 1])
