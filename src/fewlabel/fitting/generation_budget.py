"""Fits a text-to-text training into a time limit."""

import math
import time
from dataclasses import replace
from typing import Any

from fewlabel.core import progress
from fewlabel.fitting.context import FitContext
from fewlabel.methods import NoisySelfTraining
from fewlabel.nn.networks.decoding import Decoding
from fewlabel.nn.networks.seq2seq import Seq2Seq
from fewlabel.nn.networks.seq2seq_network import GenerationEngine
from fewlabel.nn.training.seq2seq import Seq2SeqTrainer, TeacherForcing

_TRIAL_STEPS, _TRIAL_ROWS = 5, 16


def within_limit(
    method: NoisySelfTraining,
    start: Seq2Seq,
    real: TeacherForcing,
    decoding: Decoding,
    rows_to_write: int,
    context: FitContext,
    trainer: Seq2SeqTrainer,
) -> NoisySelfTraining:
    """Shrinks the steps and the pool alike, by a short trial. A resumed run keeps the choice."""
    if context.budget.left == math.inf:
        return method
    checkpoints = trainer.checkpoints
    if checkpoints and checkpoints.resume and (chosen := checkpoints.load("plan")):
        return replace(method, **chosen[1])
    trial = Seq2SeqTrainer(trainer.seed)
    with progress.hidden():
        begun = time.monotonic()
        writer = trial.train(start, replace(real, steps=_TRIAL_STEPS), "trial")
        between = time.monotonic()
        setup = between - begun - _TRIAL_STEPS * trial.step_seconds
    # Past the cache, which would hide the cost in a second fit.
    engine = GenerationEngine(writer.network, replace(decoding, is_final=True))
    some = [method.prefix + source for source in real.sources[:_TRIAL_ROWS]]
    batches, between = list(engine.batches(some)), time.monotonic()
    for _, batch in batches:
        engine.run(batch)
    per_row = (time.monotonic() - between) / len(some)
    steps = method.steps + method.rounds * (method.steps + method.guessed_steps)
    fixed = rows_to_write * per_row + (2 + 3 * method.rounds) * max(setup, 0)
    flexible = steps * trial.step_seconds + method.rounds * method.pool * per_row
    share, _ = context.budget.affordable(fixed, flexible, "writing for every row")
    sizes = {name: getattr(method, name) for name in ("steps", "guessed_steps", "pool")}
    plan: dict[str, Any] = {
        name: max(min(size, 20), int(share * size)) for name, size in sizes.items()
    }
    if checkpoints:
        checkpoints.save("plan", ({}, plan))
    return replace(method, **plan)
