"""Progress bars and notices on standard error, silent unless a caller turns them on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

_console: ContextVar[Console | None] = ContextVar("console", default=None)


@contextmanager
def shown() -> Iterator[None]:
    """Show the bars and notices of everything that runs inside."""
    token = _console.set(Console(stderr=True, soft_wrap=True))
    try:
        yield
    finally:
        _console.reset(token)


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def notice(message: str) -> None:
    if console := _console.get():
        console.print(Text(printable(message)))


@contextmanager
def bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar by a number of steps."""
    console = _console.get()
    if console is None or total == 0:
        yield lambda steps: None
        return
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=console) as display:
        task = display.add_task(description, total=total)
        yield lambda steps: display.advance(task, steps)
