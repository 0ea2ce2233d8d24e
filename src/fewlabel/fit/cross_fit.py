"""Fits one method on one view, with all labels and for every split."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from fewlabel.fit.feature_spaces import FeatureSpace
from fewlabel.fit.splits import Member, NestedSplits, Split, SplitScores
from fewlabel.methods.base import FeatureMethod
from fewlabel.model.feature_cache import FeatureCache
from fewlabel.model.scorers.base import Scorer


class Bench:
    """Each split stands on the same ground as the whole, unless it is given its own."""

    def __init__(
        self, ground: FeatureSpace, validation: NestedSplits, by_split: Sequence[FeatureSpace] = ()
    ) -> None:
        self.ground, self.classes = ground, len(validation.counts)
        labels, fair, lacking = validation.labels, validation.fair, validation.lacking
        _, self.whole = ground.problem(np.arange(len(labels)), labels, fair, lacking)
        self.parts = []
        for number, split in enumerate(validation.splits):
            own = by_split[number] if by_split else ground
            taught = own.problem(
                np.flatnonzero(split.train), labels[split.train], fair[split.train], lacking
            )
            self.parts.append((split, own, *taught))

    def fit(
        self,
        name: str,
        method: FeatureMethod,
        deadline: float,
        executor: Executor,
        advance: Callable[[int], None],
    ) -> Member | None:
        """Gives None if the deadline passes before every split has begun."""

        def score(part: tuple[Split, FeatureSpace, np.ndarray, Any]) -> SplitScores | None:
            split, ground, classes, problem = part
            if time.monotonic() > deadline:
                return None
            scorer = problem.fitted(method)
            held_out = ground.space.rows.take(np.flatnonzero(split.check))
            probe = None if len(split.folds) > 1 and method.uses_pool else ground.probe
            scores = SplitScores(*(self._scores(scorer, classes, r) for r in (held_out, probe)))
            advance(1)
            return scores

        if time.monotonic() > deadline:
            return None
        view, space = self.ground.view, self.ground.space
        scorer = self.whole.fitted(method)  # first, since it builds what the splits share
        start = time.monotonic()
        on_pool = self._scores(scorer, np.arange(self.classes), self.ground.probe)
        pace = (time.monotonic() - start) / max(1, len(on_pool))
        advance(1)
        finished = [scores for scores in executor.map(score, self.parts) if scores]
        if len(finished) < len(self.parts):
            return None
        typical = scorer.scores(space.rows.take(space.sample(200)))
        full_name = f"{name} ({view.name})" if view.name else name
        return Member(full_name, method, view, scorer, typical, on_pool, finished, pace)

    def _scores(self, scorer: Scorer, classes: np.ndarray, rows: FeatureCache | None) -> np.ndarray:
        """A column for every class. One that the scorer has not seen ranks last."""
        if not rows:
            return np.empty((0, self.classes))
        scores = scorer.scores(rows)
        padded = np.repeat(scores.min(axis=1)[:, None], self.classes, axis=1)
        padded[:, classes] = scores
        return padded
