"""The training loop, with progress and checkpoints."""

import statistics
import time
from collections import deque

import torch

from fewlabel.core import progress
from fewlabel.core.wording import duration
from fewlabel.nn.training.checkpoints import Checkpoints
from fewlabel.nn.training.state import TrainState

CHECKPOINT_SECONDS = 5.0
_CHECKPOINT_SHARE = 0.03  # the most of a run's time that goes into saving
_STEPS_PER_READING, _ON_A_GPU = 10, 100  # A reading waits for the device.
_TIMED_STEPS = 10


def run(state: TrainState, checkpoints: Checkpoints | None) -> float:
    """Train `state` to its last step, resuming if asked. Return the median seconds of a step."""
    name, steps = state.recorder.curve.name, state.objective.steps
    stage, saved = f"{name} {steps}", 0
    if checkpoints and (checkpoint := checkpoints.load(stage)):
        saved = checkpoint[1]["done"]  # A fresh start overwrites nothing until it has come further.
        if checkpoints.resume:
            state.restore(checkpoint)
            progress.notice(f"Resuming {name} after step {state.done:,} of {steps:,}.")
    seconds: deque[float] = deque(maxlen=100)
    next_save = time.monotonic() + CHECKPOINT_SECONDS
    is_gpu, readings = state.data.device.type == "cuda", 0
    stride = _ON_A_GPU if is_gpu else _STEPS_PER_READING
    with progress.bar(f"Training {name}", steps) as advance:
        advance(state.done)
        while state.done < steps:
            count, start = min(stride, steps - state.done), time.monotonic()
            for _ in range(count):
                begun, is_warm = time.monotonic(), state.is_warm
                state.advance()
                if is_gpu and len(seconds) < _TIMED_STEPS:  # A time limit is shared by these.
                    torch.cuda.synchronize()
                if is_warm:
                    seconds.append(time.monotonic() - begun)
            advance(count, state.recorder.read(state.done))
            now, readings = time.monotonic(), readings + 1
            left = (now - start) / count * (steps - state.done)
            if readings == 2 and left >= progress.WORTH_SAYING:  # The first one warms up.
                progress.notice(f"Training {name} will take about {duration(left)}.")
            is_due = now >= next_save or state.done == steps
            if checkpoints and is_due and state.done > saved:
                checkpoints.save(stage, state.checkpoint())
                pause = (time.monotonic() - now) / _CHECKPOINT_SHARE
                next_save = time.monotonic() + max(CHECKPOINT_SECONDS, pause)
    return statistics.median(seconds or [0.0])
