"""Builds the teachers that the user named."""

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.data import Dataset
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.teachers.base import Teacher
from fewlabel.fitting.teachers.function import Function
from fewlabel.fitting.teachers.guesses import Guesses
from fewlabel.fitting.teachers.naming import is_function, teacher_name


def choose_teachers(dataset: Dataset, context: FitContext) -> list[Teacher]:
    """The teachers of a fit: its columns of guesses, then those of ``--teacher``. None is asked."""
    classes = len(dataset.classes)
    teachers: list[Teacher] = [Guesses(*column, classes) for column in dataset.guesses.items()]
    for named in context.config.teachers:
        name = teacher_name(named)
        if callable(named):
            teachers.append(Function(named, dataset, context))
        elif is_function(name):
            note = (
                f"Fitted without the teacher {name}, since functions are not stored. To use it, "
                "give it again in Python, as in run.refit(teacher=...)."
            )
            progress.warn(note)
            context.notes.append(note)
        else:
            raise FewLabelError(f"{name} cannot teach these rows.")
    return teachers
