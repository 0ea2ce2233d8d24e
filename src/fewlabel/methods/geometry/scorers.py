"""The parts from which a method on features builds its scorer, so that it can be saved."""

from fewlabel.model.scorers.base import (
    LinearScorer,
    LogScorer,
    Scorer,
    SoftmaxScorer,
    SumScorer,
    VoteScorer,
    spread_of,
)

__all__ = [
    "LinearScorer",
    "LogScorer",
    "Scorer",
    "SoftmaxScorer",
    "SumScorer",
    "VoteScorer",
    "spread_of",
]
