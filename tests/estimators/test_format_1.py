"""Models that the first release saved give the numbers that it gave."""

import json
from pathlib import Path

import numpy as np
import pytest
from samples import own_network_case, stored_cases

from fewlabel import load

STORED = Path(__file__).parents[1] / "stored" / "format-1"
NOVELTY = json.loads((STORED / "novelty.json").read_text())


@pytest.mark.parametrize("name", sorted(set(NOVELTY) - {"own-network"}))
def test_novelty_scores_are_unchanged(name):
    # Whether an encoder runs in int8 depends on the CPU.
    slack = 0.2 if name in ("tuned", "vision") else 1e-3
    found = load(STORED / name).novelty(stored_cases()[name][0])
    np.testing.assert_allclose(found, NOVELTY[name], atol=slack)


def test_a_model_of_ones_own_module_predicts_as_before():
    rows, _, options = own_network_case()
    model = load(STORED / "own-network", network=options["network"])
    expected = json.loads((STORED / "own-network.json").read_text())
    np.testing.assert_allclose(model.predict_proba(rows), expected, atol=1e-4)
    np.testing.assert_allclose(model.novelty(rows), NOVELTY["own-network"], atol=1e-3)
