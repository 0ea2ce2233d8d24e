"""Where training runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def training_device() -> torch.device:
    """Under a launcher, the current GPU is this process's own."""
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


@contextmanager
def isolated_rng() -> Iterator[None]:
    """For a training, which must neither disturb the user's seed nor heed their no_grad."""
    gpus = [training_device()] if torch.cuda.is_available() else []
    with torch.random.fork_rng(devices=gpus), torch.enable_grad():
        yield
