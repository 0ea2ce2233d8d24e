"""Progress bars and notices on standard error, silent unless a caller turns them on."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from fewlabel.core import processes

WORTH_SAYING = 15  # seconds, from which work is announced with its length

_console: ContextVar[Console | None] = ContextVar("console", default=None)
_outer: ContextVar[Callable[[float], None] | None] = ContextVar("outer bar", default=None)


def shown() -> AbstractContextManager[None]:
    """Show the bars and notices of everything that runs inside."""
    return _sent_to(None if processes.is_helper() else Console(stderr=True, soft_wrap=True))


def hidden() -> AbstractContextManager[None]:
    """Hide the bars and notices of everything that runs inside."""
    return _sent_to(None)


@contextmanager
def _sent_to(console: Console | None) -> Iterator[None]:
    token = _console.set(console)
    try:
        yield
    finally:
        _console.reset(token)


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def notice(*messages: str) -> None:
    """Print messages on standard error, if notices are shown."""
    if console := _console.get():
        for message in messages:
            console.print(Text(printable(message)))


def warn(message: str) -> None:
    """A notice that must not be missed: where none are shown, it is a Python warning."""
    if _console.get():
        notice(message)
    else:
        warnings.warn(message, stacklevel=2)


@contextmanager
def bar(description: str, total: int | None) -> Iterator[Callable[..., None]]:
    """Yield a function that advances a bar by a number of steps, and may give it a status."""
    console = _console.get()
    if console is None or total == 0:
        yield lambda steps, status="": None
        return
    if outer := _outer.get():
        yield lambda steps, status="": outer(steps / (total or 1))
        return
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[status]}", markup=False),
    )
    with Progress(*columns, console=console) as display:
        task = display.add_task(description, total=total, status="")
        yield lambda steps, status="": display.update(task, advance=steps, status=status)


@contextmanager
def part(advance: Callable[..., None], steps: int, status: str = "") -> Iterator[None]:
    """Let a block stand for `steps` of a bar. Bars within it advance that one instead."""
    left = 1.0

    def forward(share: float) -> None:
        nonlocal left
        share = min(share, left)
        left -= share
        advance(share * steps, status)

    token = _outer.set(forward)
    try:
        yield
        forward(left)
    finally:
        _outer.reset(token)
