"""Runs a study's fits through joblib, and keeps each result as it comes."""

import json
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import threadpool_limits

from fewlabel.core import progress
from fewlabel.core.atomic import new_file
from fewlabel.data import UNLABELED, Dataset, Inputs, row_fingerprints
from fewlabel.encoders.pretrained.quiet import first_line
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.pipeline import fit_classifier
from fewlabel.fitting.time_budget import TimeBudget
from fewlabel.studies.contents import contents
from fewlabel.studies.designs import Draw
from fewlabel.studies.entrants import Entrant

FITS = "fits"
_UNREAD = -3  # the prediction for an unreadable row, which matches no class
_one_at_a_time = threading.Lock()  # A worker's threads share torch's random numbers.


@dataclass(frozen=True)
class Result:
    """What one fit predicted for the test and validation rows, or why it failed."""

    test: list[int] = field(default_factory=list)  # the predicted classes
    checked: list[int] = field(default_factory=list)
    seconds: float = 0.0
    failure: str = ""


@dataclass(frozen=True)
class Fit:
    """One method on one draw."""

    entrant: Entrant
    draw: Draw
    is_tested: bool = True  # False for a tuning trial, which is scored on validation rows alone

    @property
    def pool(self) -> np.ndarray:
        return self.draw.pool if self.entrant.needs_pool else self.draw.pool[:0]


@dataclass(frozen=True)
class Runner:
    """Runs fits in parallel, and stores their results so that a stopped study can resume."""

    train: Dataset
    test: Inputs
    folder: Path
    jobs: int

    def key(self, fit: Fit) -> str:
        """A hash of all that decides a fit's result. A baseline has one for pools of any size."""
        draw, marks = fit.draw, row_fingerprints(self.train.inputs)
        source = contents(fit.entrant.settings)
        given = self.train.labels[draw.labeled], repr(self.train.classes.tolist()), source
        groups = "" if self.train.groups is None else self.train.groups[draw.labeled]
        scored = row_fingerprints(self.test) if fit.is_tested else ""
        rows = marks[draw.labeled], "pool", marks[fit.pool], "checked", marks[draw.checked], scored
        return self._context(fit).digest(*given, groups, *rows)

    def stored(self, key: str) -> Result | None:
        """The result of an earlier run, or None."""
        with suppress(OSError, ValueError, TypeError):
            return Result(**json.loads((self.folder / FITS / f"{key}.json").read_bytes()))
        return None

    def run(self, fits: Sequence[Fit], advance: Callable[..., None]) -> list[Result]:
        """Run the fits that have no stored result. A failure is not stored, so it is retried."""
        by_key = dict(zip(keys := [self.key(fit) for fit in fits], fits, strict=True))
        results = {key: result for key in by_key if (result := self.stored(key))}
        advance(len(results))
        missing = ((key, fit) for key, fit in by_key.items() if key not in results)
        for key, result in _in_parallel((self._task(*pair) for pair in list(missing)), self.jobs):
            results[key] = result
            if result.failure:
                progress.notice(f"A fit of {by_key[key].entrant.name} failed. {result.failure}")
            else:
                with new_file(self.folder / FITS / f"{key}.json") as draft:
                    draft.write_text(json.dumps(asdict(result)), "utf-8")
            advance(1)
        return [results[key] for key in keys]

    def _context(self, fit: Fit) -> FitContext:
        settings = replace(fit.entrant.settings, seed=fit.draw.seed)
        if settings.method.get_params().get("pool_rows", 0) is None:  # A study names its pool.
            rows = {"pool_rows": len(fit.pool) or None}
            settings = replace(settings, method=replace(settings.method, **rows))
        return FitContext(settings, TimeBudget(None), None, wants_verdict=False, labels_all=False)

    def _task(self, key: str, fit: Fit) -> Any:
        train, draw = self.train, fit.draw
        rows = np.r_[draw.labeled, fit.pool]
        known, labels = np.unique(train.labels[draw.labeled], return_inverse=True)
        dataset = Dataset(
            train.inputs.take(rows),
            np.r_[labels, np.full(len(fit.pool), UNLABELED)],
            train.classes[known],
            None if train.groups is None else train.groups[rows],
            wordings=[train.wordings[index] for index in known],
        )
        checkpoints = self.folder.resolve() / FITS / key
        context = replace(self._context(fit), checkpoints=checkpoints, resume=True)
        test = self.test if fit.is_tested else self.test.take(rows[:0])
        return delayed(_fitted)(key, dataset, context, known, test, train.inputs.take(draw.checked))


def _in_parallel(tasks: Iterable[Any], jobs: int) -> Iterator[tuple[str, Result]]:
    # Workers get plain arrays, since torch wants to be able to write to them.
    options = {"batch_size": 1, "max_nbytes": None}
    try:
        parallel = Parallel(jobs, return_as="generator_unordered", **options)
    except ValueError:  # Ray's backend gives results only once all that it was given are there.
        parallel, tasks = Parallel(jobs, **options), iter(tasks)
        while some := list(islice(tasks, 2 * effective_n_jobs(jobs))):
            yield from parallel(some)
    else:
        yield from parallel(tasks)


def _fitted(
    key: str, dataset: Dataset, context: FitContext, known: np.ndarray, *scored: Inputs
) -> tuple[str, Result]:
    with _one_at_a_time, progress.hidden():
        start = time.monotonic()
        try:
            with _one_thread(context):
                outcome = fit_classifier(dataset, context)
                found = [outcome.model.predict(inputs) for inputs in scored]
        except Exception as error:  # A method may be the user's own, and fail in any way.
            return key, Result(failure=f"{type(error).__name__}: {first_line(error)}.")
        if outcome.checkpoints:
            shutil.rmtree(outcome.checkpoints.folder, ignore_errors=True)
        test, checked = (np.where(p.readable, known[p.indices], _UNREAD).tolist() for p in found)
        return key, Result(test, checked, time.monotonic() - start)


@contextmanager
def _one_thread(context: FitContext) -> Iterator[None]:
    """The number of threads changes the last digits, which would make results depend on jobs."""
    import sklearn.linear_model  # noqa: F401  Only libraries that are loaded can be limited.

    with ExitStack() as stack:
        if context.config.trains_a_network or context.config.effort == "full":
            import torch

            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        stack.enter_context(threadpool_limits(1))
        yield
