"""The command line: parse, call the library, print."""

import atexit
import gc
import signal
import sys
from typing import NoReturn

from fewlabel.cli.commands import app
from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError

_STOPPED = (
    "Stopped. Earlier results are as they were. Run the same command to go on: finished work is "
    "kept. For a method that trains a network, add --resume to fit."
)


def main() -> None:
    """Run the command line. Errors and stops end with a message, and without a traceback."""
    atexit.register(gc.freeze)  # Collecting the libraries' objects would delay the exit.
    stops: list[int] = []

    def stop(number: int, _: object) -> NoReturn:
        stops.append(number)
        raise KeyboardInterrupt

    earlier = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        _run()
    except BaseException as ending:
        # Amid an import or a model's loading, a stop comes out as an error of any kind.
        if not stops or (isinstance(ending, SystemExit) and not ending.code):
            raise
        print(_STOPPED, file=sys.stderr)
        sys.exit(128 + stops[0])
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _run() -> None:
    try:
        with progress.shown():
            app(prog_name="fewlabel")
    except FewLabelError as error:
        _fail(str(error))
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        _fail(f"{error.strerror or error}{place}. Check the path, its permissions and free space.")
    except MemoryError:
        _fail("Memory ran out. Close other programs, or give fewer rows at a time.")


def _fail(message: str) -> NoReturn:
    sys.exit(f"Error: {progress.printable(message)}")
