import math

import numpy as np
import pytest
import torch

from fewlabel.nn.augment.text import TfidfReplacement, drop_words
from fewlabel.nn.augment.vectors import corrupt_features

SPECIAL = torch.arange(8) == 0
CORPUS = np.array([[1, 2, 3, 3, 0], [1, 2, 4, 0, -1], [1, 5, 0, -1, -1], [0, -1, -1, -1, -1]])


def test_dropping_keeps_the_order_the_end_token_and_at_least_a_word():
    torch.manual_seed(0)
    tokens = torch.tensor([[1, 2, 3, 4, 5, 6, 0, -1]]).repeat(2000, 1)
    lengths = []
    for row in drop_words(tokens, SPECIAL, 0.4).tolist():
        words = row[: row.index(0)]
        assert words == sorted(set(words) - {-1})
        assert set(row[len(words) + 1 :]) == {-1}
        lengths.append(len(words))
    assert min(lengths) == 1
    assert np.mean(lengths) == pytest.approx(3.6, abs=0.1)


def test_replacement_chances_follow_udas_formula():
    scores = np.array([math.log(4 / 3), math.log(4 / 2), 2 * math.log(4), 2 * math.log(4)]) / 4
    gaps = scores.max() - scores
    found = TfidfReplacement(CORPUS, SPECIAL, 0.3).chances(torch.tensor(CORPUS))
    np.testing.assert_allclose(found[0], [*(0.3 * 4 * gaps / gaps.sum()), 0], atol=1e-6)
    assert not found[3].any()


def test_the_top_word_is_never_replaced_and_substitutes_are_real_words():
    torch.manual_seed(0)
    tokens = torch.tensor(CORPUS[1:2]).repeat(500, 1)
    replaced = TfidfReplacement(CORPUS, SPECIAL, 0.7)(tokens)
    assert torch.equal(replaced[:, 2:], tokens[:, 2:])
    assert {1, 2, 4} <= set(replaced[:, :2].flatten().tolist()) <= {1, 2, 3, 4, 5}


def test_corruption_takes_values_from_the_same_column():
    torch.manual_seed(0)
    rows = torch.arange(3000.0).view(1000, 3)
    corrupted = corrupt_features(rows, 0.3)
    assert torch.equal(corrupted % 3, rows % 3)
    assert (corrupted != rows).float().mean() == pytest.approx(0.3, abs=0.03)
