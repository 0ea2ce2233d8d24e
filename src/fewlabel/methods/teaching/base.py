"""The base class of students."""

from dataclasses import dataclass
from typing import Any

from fewlabel.core.errors import FewLabelError
from fewlabel.core.settings import setting
from fewlabel.methods.trained.base import TrainedMethod


@dataclass
class Student(TrainedMethod):
    """The base of methods that learn from a fixed teacher.

    In `train`, ``trainer.teacher()`` returns the teacher's probabilities for all rows.
    """

    teacher: Any = setting("supervised", "a method, run folder or fitted model", kind=object)

    def check(self) -> None:
        if self.teacher is None:
            raise FewLabelError("Give a teacher. A saved student does not keep its own.")
        super().check()
