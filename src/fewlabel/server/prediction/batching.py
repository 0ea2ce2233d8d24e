"""Runs the rows of concurrent requests through the model together."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np

from fewlabel.data import Inputs

# A larger request takes several turns, so that others need not wait for all of it.
ROWS_A_TURN = 128


class Batcher:
    """Labels whatever rows are waiting each time that the model is free, so no row waits idly.

    Parameters
    ----------
    label : callable
        Gives an answer for each row. It runs in one thread, since tokenizers and networks keep
        state. The encoders spread a batch over the CPUs themselves.
    """

    def __init__(self, label: Callable[[Inputs], list[Any]]) -> None:
        self._label = label
        self._waiting: deque[tuple[Inputs, asyncio.Future]] = deque()
        self._thread = ThreadPoolExecutor(1)
        self._draining: asyncio.Task | None = None

    async def answers(self, inputs: Inputs) -> list[Any]:
        """Return an answer for each row, or raise what `label` raises for these rows alone."""
        if len(inputs) > ROWS_A_TURN:
            parts = np.array_split(np.arange(len(inputs)), -(-len(inputs) // ROWS_A_TURN))
            return [each for rows in parts for each in await self.answers(inputs.take(rows))]
        self._waiting.append((inputs, future := asyncio.get_running_loop().create_future()))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            batch, rows = [], 0
            while self._waiting and rows < ROWS_A_TURN:
                batch.append(self._waiting.popleft())
                rows += len(batch[-1][0])
            parts, futures = zip(*batch, strict=True)
            results = await loop.run_in_executor(self._thread, self._results, list(parts))
            for future, result in zip(futures, results, strict=True):
                if future.cancelled():
                    continue
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)

    def _results(self, parts: list[Inputs]) -> list[list[Any] | Exception]:
        """Each request's answers. If the batch fails, each is tried alone, to find whose fault."""
        try:
            answers = iter(self._label(Inputs.stacked(parts)))
        except Exception as error:
            return [error] if len(parts) == 1 else [self._results([part])[0] for part in parts]
        return [list(islice(answers, len(part))) for part in parts]
