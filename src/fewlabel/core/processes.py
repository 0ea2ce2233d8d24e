"""Shares work among the processes of `accelerate launch`. In one process, all of this is plain.

Within `together`, every process must make the same calls in the same order.
"""

import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, TypeVar

from fewlabel.core.errors import FewLabelError

T = TypeVar("T")
R = TypeVar("R")

_count: ContextVar[int] = ContextVar("processes", default=1)
_LONGEST_WAIT = timedelta(days=1)  # The first process does some long work alone.


def launched() -> int:
    """How many processes the launcher started."""
    return int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1


def on_this_machine() -> int:
    """How many of the launched processes run on this machine."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if launched() > 1 else 1


def is_helper() -> bool:
    """Whether this is another process than the first, which alone prints and writes."""
    return launched() > 1 and os.environ["RANK"] != "0"


def count() -> int:
    """How many processes share the current work: 1 outside `together`."""
    return _count.get()


def rank() -> int:
    """This process's position among those that share the current work."""
    return int(os.environ["RANK"]) if count() > 1 else 0


@contextmanager
def together() -> Iterator[None]:
    """A context within which all launched processes share the work."""
    if launched() == 1:
        yield
        return
    import torch
    from accelerate import PartialState

    # Gloo would listen at the host name's address, which on Debian and Ubuntu is a loopback one.
    if launched() > on_this_machine() and (name := interface_toward(os.environ["MASTER_ADDR"])):
        os.environ.setdefault("GLOO_SOCKET_IFNAME", name)
    try:
        PartialState(cpu=not torch.cuda.is_available(), timeout=_LONGEST_WAIT)
        with _among(launched()):
            yield
    except RuntimeError as error:
        # Gloo's errors have no class of their own.
        if not (isinstance(error, torch.distributed.DistError) or "gloo" in str(error)):
            raise
        raise FewLabelError(
            "Another process has stopped or cannot be reached. Its output may say why. Run the "
            "same command again on every machine, with --resume for a method that trains a "
            f"network. torch says: {str(error).splitlines()[0]}"
        ) from error


def interface_toward(host: str) -> str | None:
    """The network interface through which this machine reaches a host, if that can be told."""
    import psutil

    try:
        family, kind, _, _, address = socket.getaddrinfo(host, 1, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(address)  # This only picks a route, and sends nothing.
            own = probe.getsockname()[0]
    except OSError:
        return None
    interfaces = psutil.net_if_addrs().items()
    return next((name for name, found in interfaces if own in (a.address for a in found)), None)


@contextmanager
def _among(processes: int) -> Iterator[None]:
    token = _count.set(processes)
    try:
        yield
    finally:
        _count.reset(token)


def on_first(work: Callable[[], R]) -> R:
    """Do the work in the first process, and return its result in all, so that they agree."""
    (result,) = shared(lambda _: work(), [None])
    return result


def shared(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Map `work` over the items, each in one process, and yield all results in every one."""
    if count() == 1:
        yield from map(work, items)
        return
    for start in range(0, len(items), count()):
        some = items[start : start + count()]
        own: Any = None
        try:
            if (place := rank()) < len(some):
                with _among(1):
                    own = work(some[place])
        except FewLabelError as error:
            own = error
        for result in _gathered(own)[: len(some)]:
            if isinstance(result, FewLabelError):
                raise result
            yield result


def require_same(describe: Callable[[], Any]) -> None:
    """Raise an error unless `describe` returns the same value in every process."""
    if count() > 1 and len(set(_gathered(describe()))) > 1:
        raise FewLabelError(
            "The processes were given different rows or settings. Give each all of the rows, and "
            "the same seed: fewlabel divides the work itself."
        )


def _gathered(value: Any) -> list[Any]:
    from accelerate.utils import gather_object

    return gather_object([value])
