"""FlexMatch (Zhang et al., 2021): a class that is seldom sure gets a lower threshold."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.methods.trained.fixmatch import FixMatch
from fewlabel.training.course import Course, tally
from fewlabel.training.objective import Memory
from fewlabel.training.step import Step


@dataclass
class FlexMatch(FixMatch):
    name = "flexmatch"
    suits = "As fixmatch, where classes are equally common but not equally hard."

    def memory(self, course: Course) -> Memory:
        # One past the last class stands for a row that was never sure.
        return super().memory(course) | {"latest": torch.full((len(course.rows),), course.classes)}

    def thresholds(self, step: Step) -> Tensor:
        counts = tally(step.memory.latest, step.course.classes + 1)
        learned = counts[:-1] / counts.max()
        return self.threshold * learned / (2 - learned)

    def mask(self, step: Step, guesses: Tensor) -> Tensor:
        confidence, classes = guesses.max(1)
        mask = confidence >= self.thresholds(step)[classes]
        latest, ids = step.memory.latest, step.unlabeled_ids
        latest[ids] = torch.where(confidence >= self.threshold, classes, latest[ids])
        return mask
