"""Where training runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def training_device() -> torch.device:
    """Return the current GPU, which under a launcher is this process's own, or the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


@contextmanager
def isolated_rng() -> Iterator[None]:
    """Run a training with gradients enabled, and restore the caller's random state after it."""
    gpus = [training_device()] if torch.cuda.is_available() else []
    with torch.random.fork_rng(devices=gpus), torch.enable_grad():
        yield
