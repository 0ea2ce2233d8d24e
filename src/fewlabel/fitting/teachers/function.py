"""A Python function as a teacher."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted, listed
from fewlabel.data import Dataset, Source
from fewlabel.data.labels.forms import single_label
from fewlabel.data.labels.guesses import guessed_sets, matched_guesses
from fewlabel.data.labels.parsing import class_finder
from fewlabel.data.labels.questions import with_whole_paths
from fewlabel.data.values.cells import cell_text, object_cells
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.teachers.base import Teacher
from fewlabel.fitting.teachers.guesses import answer_scores
from fewlabel.fitting.teachers.naming import teacher_name


class Function(Teacher):
    """Calls a function on many rows at once, in the form in which the user gave them.

    It returns a class or None for each row, or else scores: an array with a column for each of
    the sorted classes, or a DataFrame or dicts that name them. With several labels a row, a list
    of labels takes the place of the class.
    """

    def __init__(self, function: Callable[[Any], Any], dataset: Dataset, context: FitContext):
        self.name, self.most_rows = teacher_name(function), context.config.teacher_rows
        self.function, self.classes, self.notes = function, dataset.classes, context.notes
        self.rest = context.config.objective(dataset).rest
        self.given, self.is_multilabel = context.given, dataset.is_multilabel
        if isinstance(self.given, Source):  # A held-out label must reach nothing that predicts it.
            whole, index = with_whole_paths(self.given, dataset.inputs).whole, self.given.index
            labels = map(whole.find, [dataset.schema.label, *dataset.schema.label_columns])
            self.given = whole.frame.drop(columns=[*filter(None, labels)]).set_axis(index)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        from sklearn.utils import _safe_indexing, indexable  # both are public

        asked = _safe_indexing(indexable(self.given)[0], rows)
        index = asked.index if isinstance(asked, pd.Series | pd.DataFrame) else None
        try:
            answers = self.function(asked)
        except Exception as error:
            form = f"{counted(len(rows), 'row')} at once, as one {type(asked).__name__}"
            error.add_note(f"The teacher {self.name} was called with {form}.")
            raise
        answers = answers.to_pandas() if hasattr(answers, "to_pandas") else answers
        if index is not None and isinstance(answers, pd.Series | pd.DataFrame):
            answers = _in_order(answers, index)
        if isinstance(answers, Mapping) or not pd.api.types.is_list_like(answers):
            raise self._error(f"got {counted(len(rows), 'row')} at once and returned one answer")
        if not isinstance(answers, pd.DataFrame):
            answers = list(np.asarray(answers) if hasattr(answers, "__array__") else answers)
        if len(answers) != len(rows):
            raise self._error(f"returned {counted(len(answers), 'answer')} for {len(rows):,} rows")
        if isinstance(answers, pd.DataFrame):
            return self._named_scores(answers)
        if any(isinstance(answer, Mapping) for answer in answers):
            return self._named_scores(pd.DataFrame([answer or {} for answer in answers]))
        where = f"the answers of {self.name}"
        if self.is_multilabel and not self._are_scores(answers):
            marks, notes = guessed_sets(object_cells(answers), self.classes, where)
            self.notes.extend(notes)
            return marks
        answers = [single_label(answer) for answer in answers]
        if any(isinstance(answer, list) for answer in answers):
            blank = [np.nan] * len(self.classes)
            return self._checked([blank if answer is None else answer for answer in answers])
        indices, notes = matched_guesses(object_cells(answers), self.classes, where, self.rest)
        self.notes.extend(notes)
        return answer_scores(indices, len(self.classes))

    def _are_scores(self, answers: list[Any]) -> bool:
        """Whether each has a number from 0 to 1 for every label, and so is no list of labels."""
        given = [np.ravel(answer) for answer in answers if answer is not None]
        are_numbers = all(len(a) == len(self.classes) > 1 and a.dtype.kind in "biuf" for a in given)
        return bool(given) and are_numbers and not np.any(np.array(given) > 1)

    def _named_scores(self, frame: pd.DataFrame) -> np.ndarray:
        """A class that a row's scores leave out has 0, unless they leave out all."""
        find = class_finder(self.classes)
        indices = [find(cell_text(name)) for name in frame.columns]
        if min(indices, default=0) < 0 or len(set(indices)) < len(indices):
            raise self._error(f"returned scores for {listed(frame.columns)}")
        frame = frame.set_axis(indices, axis=1).reindex(columns=range(len(self.classes)))
        return self._checked(frame.fillna(0).where(frame.notna().any(axis=1), axis=0))

    def _checked(self, values: Any) -> np.ndarray:
        try:
            scores = np.array(values, dtype=np.float32)
        except (TypeError, ValueError):
            raise self._error("returned scores that are no table of numbers") from None
        if scores.shape[1:] != (len(self.classes),):
            raise self._error(f"returned scores of shape {scores.shape}")
        if ((scores < 0) | (scores > 1)).any():
            raise self._error("returned scores below 0 or above 1")
        scores[np.isnan(scores).any(axis=1)] = np.nan
        return scores

    def _error(self, problem: str) -> FewLabelError:
        return FewLabelError(
            f"The teacher {self.name} {problem}. For each row, return a class or None, or a score "
            f"from 0 to 1 for each of {listed(self.classes)}."
        )


def _in_order(answers: pd.Series | pd.DataFrame, index: pd.Index) -> pd.Series | pd.DataFrame:
    """Answers that carry the rows' index follow it, as after a sort. Any others go by position."""
    own = answers.index
    is_default = isinstance(own, pd.RangeIndex) and own.equals(pd.RangeIndex(len(own)))
    if is_default or not own.is_unique or len(own) != len(index) or not own.isin(index).all():
        return answers
    return answers.reindex(index)
