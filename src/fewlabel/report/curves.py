"""Geometry of the training curves, in a box of 100 by 100."""

import math
from dataclasses import dataclass

from fewlabel.report.facts import Facts


@dataclass(frozen=True)
class Plot:
    title: str
    top: str
    bottom: str
    steps: int
    lines: list[tuple[int, str]]  # the position of a training in the facts, and its points


def plots(trainings: list[Facts]) -> list[Plot]:
    steps = max(training["steps"][-1] for training in trainings)
    losses = [loss for training in trainings for loss in training["loss"]]
    low, high = min(0, math.floor(min(losses))), max(1, math.ceil(max(losses)))
    scales = [("Loss", "loss", low, high, "{}"), ("Mask rate", "mask_rate", 0, 1, "{:.0%}")]
    found = []
    for title, key, low, high, form in scales:
        lines = [
            (
                position,
                " ".join(
                    f"{100 * step / steps:.1f},{100 * (high - value) / (high - low):.1f}"
                    for step, value in zip(training["steps"], training[key], strict=True)
                ),
            )
            for position, training in enumerate(trainings)
            if training[key]
        ]
        if lines:
            found.append(Plot(title, form.format(high), form.format(low), steps, lines))
    return found
