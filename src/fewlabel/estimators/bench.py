"""Fits one method on one view, with all labels and for every split."""

import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
from threadpoolctl import ThreadpoolController

from fewlabel.encoders import View
from fewlabel.estimators.cross_validation import Candidate, CrossValidation, Split, SplitScores
from fewlabel.methods.base import FeatureMethod, Problem
from fewlabel.methods.geometry.rows import Rows
from fewlabel.methods.geometry.scorers import Scorer
from fewlabel.methods.geometry.space import Space


@contextmanager
def workers() -> Iterator[Executor]:
    """The cores that BLAS would use, as threads that fit one split each.

    That keeps them busy in sparse products and small solves too, which BLAS cannot share out.
    """
    import sklearn.linear_model  # noqa: F401  Loads SciPy's BLAS, so that it is limited too.

    blas = ThreadpoolController().select(user_api="blas")
    count = max((library["num_threads"] for library in blas.info()), default=4)
    with blas.limit(limits=1), warnings.catch_warnings(), ThreadPoolExecutor(count) as executor:
        # About as many classes as labels is normal here.
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield executor


class Bench:
    """The labeled rows come first in the space. `probe` is a sample of the unlabeled rows."""

    def __init__(self, view: View, space: Space, probe: Rows, validation: CrossValidation) -> None:
        self.view, self.space, self.probe = view, space, probe
        labels = validation.labels
        self.whole = Problem(space, np.arange(len(labels)), labels)
        self.parts = []
        for split in validation.splits:
            classes, renumbered = np.unique(labels[split.train], return_inverse=True)
            problem = Problem(space, np.flatnonzero(split.train), renumbered)
            self.parts.append((split, classes, problem))

    def fit(
        self,
        name: str,
        method: FeatureMethod,
        deadline: float,
        executor: Executor,
        advance: Callable[[int], None],
    ) -> Candidate | None:
        """Gives None if the deadline passes before every split has begun."""

        def score(part: tuple[Split, np.ndarray, Problem]) -> SplitScores | None:
            split, classes, problem = part
            if time.monotonic() > deadline:
                return None
            scorer = problem.fitted(method)
            held_out = self.space.rows.take(np.flatnonzero(split.check))
            probe = self.probe if len(split.folds) == 1 else None
            scores = SplitScores(*(self._scores(scorer, classes, r) for r in (held_out, probe)))
            advance(1)
            return scores

        if time.monotonic() > deadline:
            return None
        scorer = self.whole.fitted(method)  # first, since it builds what the splits share
        on_pool = self._scores(scorer, np.arange(len(self.whole.counts)), self.probe)
        advance(1)
        finished = [scores for scores in executor.map(score, self.parts) if scores]
        if len(finished) < len(self.parts):
            return None
        typical = scorer.scores(self.space.rows.take(self.space.sample(200)))
        full_name = f"{name} ({self.view.name})" if self.view.name else name
        return Candidate(full_name, method, self.view, scorer, typical, on_pool, finished)

    def _scores(self, scorer: Scorer, classes: np.ndarray, rows: Rows | None) -> np.ndarray:
        """A column for every class. One that the scorer has not seen ranks last."""
        if not rows:
            return np.empty((0, len(self.whole.counts)))
        scores = scorer.scores(rows)
        padded = np.repeat(scores.min(axis=1)[:, None], len(self.whole.counts), axis=1)
        padded[:, classes] = scores
        return padded
