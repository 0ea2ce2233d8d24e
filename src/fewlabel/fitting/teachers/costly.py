"""What the teachers share whose every answer costs time or money."""

import threading
import time
from abc import abstractmethod
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fewlabel.core import progress
from fewlabel.core.wording import counted
from fewlabel.data import UNLABELED, Dataset, row_fingerprints
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.teachers.answer_cache import AnswerCache
from fewlabel.fitting.teachers.base import Teacher

DEFAULT_ROWS = 300
_SHARE_OF_TIME = 0.5  # of what is left of a time limit

# Pairs of a class and its score, where classes that are left out have 0. An empty list abstains.
Answer = list[tuple[int, float]]


class CostlyTeacher(Teacher):
    """Asks about each distinct row once, and keeps each answer in `cache` as soon as it comes."""

    cache: AnswerCache
    most_rows: int
    workers = 1  # how many rows are asked about at once

    def __init__(self, name: str, dataset: Dataset, context: FitContext) -> None:
        self.name, self.dataset, self.context = name, dataset, context
        self.most_rows = context.config.teacher_rows or DEFAULT_ROWS
        self.keys: list[int] = row_fingerprints(dataset.inputs).tolist()

    @abstractmethod
    def prepare(self, rows: list[int]) -> None:
        """Get ready to be asked about these rows, none of which has an answer yet."""

    @abstractmethod
    def answer(self, row: int) -> Answer | None:
        """Ask about a row. None abstains for now, and is not cached."""

    def answered(self, cache: AnswerCache) -> np.ndarray:
        """The distinct rows that have an answer in this cache."""
        known = cache.read()
        first = {key: row for row, key in reversed(list(enumerate(self.keys))) if key in known}
        return np.array(sorted(first.values()), dtype=np.intp)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        known, empty = self.cache.read(), self.dataset.inputs.empty
        missing = {
            self.keys[r]: r for r in rows[~empty[rows]].tolist() if self.keys[r] not in known
        }
        if missing and self.only_rows is None:
            # In case time runs out: labeled rows first, and the others in no order of the file's.
            order = sorted(missing, key=lambda k: (self.dataset.labels[missing[k]] == UNLABELED, k))
            self._ask([missing[key] for key in order])
            known = self.cache.read()
        scores = np.full((len(rows), len(self.dataset.classes)), np.nan, np.float32)
        for position, row in enumerate(rows):
            if answer := dict(known.get(self.keys[row], ())):
                scores[position] = [answer.get(index, 0) for index in range(scores.shape[1])]
        return scores

    def _ask(self, rows: list[int]) -> None:
        deadline = time.monotonic() + _SHARE_OF_TIME * self.context.budget.left
        self.cache.create()
        self.prepare(rows)
        stopped = threading.Event()

        def ask(row: int) -> bool:
            if stopped.is_set() or time.monotonic() > deadline:
                return False
            try:
                if (answer := self.answer(row)) is not None:
                    self.cache.append(self.keys[row], answer)
            except BaseException:
                stopped.set()
                raise
            return True

        with (
            progress.bar(f"Asking {self.name}", len(rows)) as advance,
            ThreadPoolExecutor(self.workers) as pool,
        ):
            late = int(not ask(rows[0]))  # alone, so that a faulty setup costs one request
            advance(1)
            try:
                for was_asked in pool.map(ask, rows[1:]):
                    late += not was_asked
                    advance(1)
            finally:  # Even on Ctrl-C, the answers that are under way are awaited and kept.
                stopped.set()
        if late:
            self.context.notes.append(
                f"The time limit left no time to ask {self.name} about {counted(late, 'row')}. "
                "Another fit goes on where this one stopped."
            )
