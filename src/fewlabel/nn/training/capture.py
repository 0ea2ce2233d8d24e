"""Runs training steps as one CUDA graph, so that the GPU does not wait for Python.

A graph repeats the recorded kernels on the recorded memory. So a step must read all that changes
from tensors on the device, keep its shapes, and exchange no values with the host.
"""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch

from fewlabel.core import processes
from fewlabel.core.errors import FewLabelError
from fewlabel.encoders.pretrained.quiet import first_line
from fewlabel.nn.training.data import TrainData
from fewlabel.nn.training.settings import TrainSettings

Outputs = TypeVar("Outputs")

WARM_UP_STEPS = 3
# Adversarial methods rewind the random generator, which an older torch forbids during a capture.
_OLDEST_TORCH = "2.10"


def why_not_capturable(settings: TrainSettings, data: TrainData) -> str | None:
    """Return what keeps a training's steps from being captured, or None if nothing does."""
    if not can_capture_on(data.device):
        return f"it needs a CUDA GPU and torch {_OLDEST_TORCH} or later"
    if processes.count() > 1:
        return "several processes share each step"
    if data.rows.dtype != torch.uint8 and not data.rows.is_floating_point():
        return "batches of texts differ in length"
    if data.rows.device != data.device:
        return "the rows do not fit in the GPU's memory"
    if settings.weak is not None or settings.strong is not None:
        return "the results of your own augmentation are checked at each step"
    return None


def can_capture_on(device: torch.device) -> bool:
    """Return whether this torch can capture a step on the device."""
    return device.type == "cuda" and torch.__version__ >= _OLDEST_TORCH


class StepGraph(Generic[Outputs]):
    """Takes the first steps as usual, captures the next, and replays it from then on.

    The warm-up lets the optimizer, cuDNN and the compiler do their one-time work. It consists of
    real steps, and capturing computes nothing, so no step is added or lost. A replay draws the
    random numbers that an ordinary step would.
    """

    def __init__(self) -> None:
        self._stream = torch.cuda.Stream()  # The default stream cannot be captured.
        self._graph = torch.cuda.CUDAGraph()
        self._steps = 0

    @property
    def is_captured(self) -> bool:
        """Whether the next step is only a replay."""
        return self._steps > WARM_UP_STEPS

    def run(self, step: Callable[[], Outputs]) -> Outputs:
        """Take one step. The next one may overwrite the tensors that it returns."""
        if self._steps < WARM_UP_STEPS:
            self._warm_up(step)
        else:
            if not self.is_captured:
                self._capture(step)
            self._graph.replay()
        self._steps += 1
        return self._outputs

    def _warm_up(self, step: Callable[[], Outputs]) -> None:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._outputs = step()
        torch.cuda.current_stream().wait_stream(self._stream)

    def _capture(self, step: Callable[[], Outputs]) -> None:
        try:
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._outputs = step()
        except RuntimeError as error:
            # Ending a broken capture raises an error of its own, which hides the cause.
            cause = first_line(error.__context__ or error)
            raise FewLabelError(
                f"The training step could not be captured as a CUDA graph ({cause}). "
                "Set capture=false."
            ) from error
