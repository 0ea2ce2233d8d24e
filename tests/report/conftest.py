from types import SimpleNamespace

import numpy as np
import pytest

from fewlabel.data.dataset import UNLABELED, Column, Dataset, Inputs, Schema
from fewlabel.evaluation.assessment import Assessment, Estimate, MemberScore
from fewlabel.fitting.context import FitResult
from fewlabel.model.objective import Objective
from fewlabel.model.predictions import Predictions
from fewlabel.report import build_report


def _assessment(class_count=3, gain=(0.02, 0.1), basis="cross-validation", accuracy=0.8):
    confusions = 4 * np.eye(class_count, dtype=int)
    confusions[0, 1] = 3
    middle = sum(gain) / 2
    return Assessment(
        basis=basis,
        checked=int(confusions.sum()),
        accuracy=Estimate(accuracy, (accuracy - 0.1, accuracy + 0.05)),
        baseline_accuracy=Estimate(accuracy - middle, (0.4, 0.95)),
        gain=Estimate(middle, gain),
        recall=[Estimate(4 / 7, (0.2, 0.8))] + [Estimate(1.0, (0.5, 1.0))] * (class_count - 1),
        confusions=confusions,
    )


@pytest.fixture
def make_assessment():
    """An assessment whose first class is the weak one."""
    return _assessment


@pytest.fixture
def make_report():
    """A report on clusters of rows. Row i is in class i % classes, and the first are labeled."""

    def make(
        classes=("billing", "login", "shipping"),
        rows=60,
        labeled=None,
        inputs=None,
        input_notes=(),
        picked=(),
        **changes,
    ):
        rng, count = np.random.default_rng(0), len(classes)
        truth = np.arange(rows) % count
        labels = np.where(np.arange(rows) < (labeled or 2 * count), truth, UNLABELED)
        odds = np.exp(rng.normal(size=(rows, count)) / 2)
        odds[np.arange(rows), truth] = 10 * count
        if inputs is None:
            texts = {"text": [f"ticket {row}" for row in range(rows)]}
            inputs = Inputs(Schema("text", [Column("text", "text")]), rows, texts=texts)
        arguments = {
            "name": "tickets.csv",
            "method": "auto",
            "baseline": "labels-only",
            "encoders": ["tfidf"],
            "dataset": Dataset(
                inputs, labels, np.array(classes), notes=list(input_notes), picked=list(picked)
            ),
            "probabilities": odds / odds.sum(axis=1, keepdims=True),
            "vectors": 3 * rng.normal(size=(count, 16))[truth] + rng.normal(size=(rows, 16)),
            "shares": np.full(count, 1 / count),
            "assessment": _assessment(count),
            "candidates": [
                MemberScore("linear", False, 0.3, Estimate(0.7, (0.6, 0.8))),
                MemberScore("poisson", True, 0.7, Estimate(0.78, (0.66, 0.88))),
            ],
            "notes": [],
            "seed": 0,
            "objective": Objective(),
            "curves": [],
            "positive": None,
            "doubts": [],
            "conflicts": [],
            "novelty": np.zeros(rows),
        }
        given = SimpleNamespace(**arguments | changes)
        model = SimpleNamespace(
            task="classify",
            objective=given.objective,
            baseline=given.baseline,
            encoders=[SimpleNamespace(label=name) for name in given.encoders],
            vectors=lambda encoded, rows: given.vectors[rows],
        )
        novelty = np.where(np.isnan(given.probabilities[:, 0]), np.nan, given.novelty)
        result = FitResult(
            model,
            Predictions(given.probabilities, novelty, np.ones(count)),
            given.baseline,
            SimpleNamespace(shares=given.shares),
            given.assessment,
            given.notes,
            given.candidates,
            given.doubts,
            given.conflicts,
            given.curves,
            encoded=object(),
        )
        config = SimpleNamespace(
            method=SimpleNamespace(name=given.method), seed=given.seed, positive=given.positive
        )
        return build_report(result, given.dataset, config, given.name)

    return make
