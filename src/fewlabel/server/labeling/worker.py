"""Runs slow jobs one at a time in a process of their own, so that no request waits for them."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError

T = TypeVar("T")


class Worker:
    """A process that stays, with its imports and encoders, and ends when this one does.

    A thread would share the interpreter's lock with the server, and `concurrent.futures` cannot
    stop a job that has begun.
    """

    def __init__(self) -> None:
        self._process: BaseProcess | None = None
        self._is_closed, self._lock = False, threading.Lock()

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Return what the function gives in the other process, or raise `FewLabelError`."""
        with self._lock:
            if self._is_closed:
                raise FewLabelError("fewlabel is stopping.")
            if not (self._process and self._process.is_alive()):
                context = multiprocessing.get_context("spawn")
                self._pipe, other_end = context.Pipe()
                self._process = context.Process(target=_work, args=[other_end])
                self._process.start()
                other_end.close()
        try:
            self._pipe.send((function, arguments))
            result, problem = self._pipe.recv()
        except (EOFError, OSError):
            raise FewLabelError("The work was cut short, perhaps for lack of memory.") from None
        if problem:
            raise FewLabelError(problem)
        return result

    def close(self) -> None:
        """Stop any job. A run's files are replaced whole, so they stay as they were."""
        with self._lock:
            self._is_closed = True
            if self._process:
                self._process.terminate()


def _work(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server to act on.
    if hasattr(os, "nice"):
        os.nice(5)  # The browser and the server come first.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with progress.shown(), suppress(EOFError, BrokenPipeError):
        while True:
            function, arguments = pipe.recv()
            try:
                reply = function(*arguments), ""
            except (FewLabelError, OSError) as error:
                reply = None, str(error)
            except Exception:
                traceback.print_exc()
                reply = None, "That failed. The terminal says why."
            pipe.send(reply)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
