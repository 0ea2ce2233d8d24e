"""Builds the teachers that the user named."""

from pathlib import Path

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.data import Dataset
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.members import wants_pool
from fewlabel.fitting.teachers.base import Teacher
from fewlabel.fitting.teachers.costly import CostlyTeacher
from fewlabel.fitting.teachers.entailment import Entailment
from fewlabel.fitting.teachers.function import Function
from fewlabel.fitting.teachers.guesses import Guesses
from fewlabel.fitting.teachers.naming import Remembered, is_function, is_model, is_url, teacher_name
from fewlabel.fitting.teachers.zero_shot_pictures import ZeroShotPictures


def choose_teachers(dataset: Dataset, context: FitContext) -> list[Teacher]:
    """The teachers of a fit: its columns of guesses, then those of ``--teacher``. None is asked."""
    if (dataset.guesses or context.config.teachers) and not wants_pool(context.config.method):
        context.notes.append("This method uses no unlabeled rows, so it asks no teacher.")
        return []
    classes = len(dataset.classes)
    teachers: list[Teacher] = [Guesses(*column, classes) for column in dataset.guesses.items()]
    for named in context.config.teachers:
        if callable(named):
            teachers.append(Function(named, dataset, context))
        elif named in dataset.schema.given and not Path(str(named)).is_dir():
            raise FewLabelError(f"The teacher {named} is a column. Name it with --guesses instead.")
        elif dataset.inputs.images is not None and is_model(name := teacher_name(named)):
            teachers.append(ZeroShotPictures(name, dataset, context))  # quick enough for any fit
        elif isinstance(named, Remembered):
            teachers += _remembered(named.name, dataset, context)
        else:
            teachers.append(_costly(named, dataset, context, may_ask=True))
    return teachers


def _costly(name: str, dataset: Dataset, context: FitContext, may_ask: bool) -> CostlyTeacher:
    if is_url(name) and dataset.inputs.array is None:
        from fewlabel.fitting.teachers.chat import Chat  # imports openai

        return Chat(name, dataset, context, may_ask)
    if dataset.inputs.texts:
        return Entailment(name, dataset, context)
    cure = "Give guesses" if dataset.inputs.array is not None else "Give an LLM's URL or guesses"
    raise FewLabelError(
        f"The teacher {name} cannot read {dataset.schema.kind} input. {cure} instead."
    )


def _remembered(name: str, dataset: Dataset, context: FitContext) -> list[Teacher]:
    """A teacher that may not be asked counts with its cached answers, if it has any."""
    if is_function(name):
        return _left_out(name, "functions are not stored", context)
    teacher = _costly(name, dataset, context, may_ask=False)
    teacher.only_rows = teacher.answered(teacher.cache)
    if len(teacher.only_rows) == 0:
        return _left_out(name, "this fit may not ask it, and no answers are cached", context)
    context.notes.append(f"The teacher {name} was not asked, so only its earlier answers count.")
    return [teacher]


def _left_out(name: str, reason: str, context: FitContext) -> list[Teacher]:
    note = (
        f"Fitted without the teacher {name}, since {reason}. To use it, give it again to `fit`, "
        "or to `refit` in Python."
    )
    progress.warn(note)
    context.notes.append(note)
    return []
