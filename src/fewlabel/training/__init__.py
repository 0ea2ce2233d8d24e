"""The one loop that trains every network. The names here are those that a method needs."""

from fewlabel.training.data import PseudoLabels, TrainData
from fewlabel.training.objective import Memory, Objective, Terms
from fewlabel.training.step import Step
from fewlabel.training.trainer import Trainer

__all__ = ["Memory", "Objective", "PseudoLabels", "Step", "Terms", "TrainData", "Trainer"]
