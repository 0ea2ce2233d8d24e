"""Keeps the Hugging Face libraries off the terminal."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quietly() -> Iterator[None]:
    """Silence warnings, logging and the hub's progress bars within a block."""
    from huggingface_hub import utils

    level, had_bars = logging.root.manager.disable, not utils.are_progress_bars_disabled()
    with warnings.catch_warnings(action="ignore"):
        logging.disable(logging.ERROR)
        utils.disable_progress_bars()
        try:
            yield
        finally:
            logging.disable(level)
            if had_bars:
                utils.enable_progress_bars()


def first_line(error: BaseException) -> str:
    """The first line of an error's message, to quote in another."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
