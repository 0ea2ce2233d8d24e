"""What a run learns to predict. To add a task, subclass `Task` and list it in `TASKS`."""

from fewlabel.workflow.tasks.base import Task
from fewlabel.workflow.tasks.classification import Classification
from fewlabel.workflow.tasks.generation import Generation
from fewlabel.workflow.tasks.multilabel import MultiLabel

# By the name that --task takes, which is also the `task` of a model's class.
TASKS: dict[str, Task] = {
    "classify": Classification(),
    "multilabel": MultiLabel(),
    "generate": Generation(),
}

__all__ = ["TASKS", "Task"]
