"""The one loop that trains every network. The names here are those that a method needs."""

from fewlabel.nn.training.data import PseudoLabels, TrainData
from fewlabel.nn.training.objective import Memory, Objective, Terms
from fewlabel.nn.training.step import Step
from fewlabel.nn.training.trainer import Trainer

__all__ = ["Memory", "Objective", "PseudoLabels", "Step", "Terms", "TrainData", "Trainer"]
