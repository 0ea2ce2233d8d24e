"""Where torch runs a model: a CUDA GPU in half precision, or else the CPU in float32."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from fewlabel.core import processes
from fewlabel.encoders.pretrained.quiet import quietly


@cache
def has_gpu() -> bool:
    """Whether torch can use a CUDA GPU."""
    # Importing torch only to ask would take seconds.
    if shutil.which("nvidia-smi") is None or os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return False
    import torch

    return torch.cuda.is_available()


def on_own_gpu() -> Callable[[], None] | None:
    """A thread initializer that selects this process's GPU, or None if none is needed."""
    if processes.launched() == 1 or not has_gpu():
        return None
    import torch

    return partial(torch.cuda.set_device, torch.cuda.current_device())


def has_bfloat16(device: Any) -> bool:
    """Whether the device has bfloat16 in hardware. Emulated, it is far slower than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported())


class TorchModel:
    """The base of engines on torch, which run any architecture."""

    workers = 1  # torch has its own threads.

    def __init__(self) -> None:
        self.device, self.precision = ("cuda", "float16") if has_gpu() else ("cpu", "float32")

    @contextmanager
    def inference(self) -> Iterator[None]:
        import torch

        with torch.inference_mode(), torch.autocast(self.device, enabled=self.device == "cuda"):
            yield


@contextmanager
def loading() -> Iterator[dict[str, Any]]:
    """Yield the arguments that make `from_pretrained` safe and local."""
    import torch
    from transformers.utils import logging

    had_bars = logging.is_progress_bar_enabled()
    # Loading draws random numbers for unused heads, which must not disturb the user's seed.
    with quietly(), torch.random.fork_rng(devices=[]):
        logging.disable_progress_bar()
        try:
            yield {"trust_remote_code": False, "local_files_only": True}
        finally:
            if had_bars:
                logging.enable_progress_bar()
