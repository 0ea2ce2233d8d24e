"""What a student is."""

from dataclasses import dataclass
from typing import Any

from fewlabel.core.errors import FewLabelError
from fewlabel.core.settings import setting
from fewlabel.methods.trained.base import TrainedMethod


@dataclass
class Student(TrainedMethod):
    """The fit turns `teacher` into `Trainer.teacher`, which gives probabilities for all rows."""

    teacher: Any = setting(
        "supervised", "a method to fit, a run folder, or anything with predict_proba", kind=object
    )

    def check(self) -> None:
        if self.teacher is None:
            raise FewLabelError("Give a teacher. A saved student does not keep its own.")
        super().check()
