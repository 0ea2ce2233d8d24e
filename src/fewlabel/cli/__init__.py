"""The command line: parse, call the library, print."""

import sys
from typing import NoReturn

from fewlabel.cli.commands import app
from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError


def main() -> None:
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
