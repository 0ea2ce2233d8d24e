"""The loop of the commands, on DataFrames: `fit`, `open_run` and `Run`."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import count
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from fewlabel.api.arguments import fit_options, listed_arguments
from fewlabel.api.frames import as_source, is_path, with_columns
from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.data import Inputs, Source, inputs_from_source
from fewlabel.data.io.source import read_test_source
from fewlabel.data.labels.answers import answers_in
from fewlabel.data.labels.questions import questions
from fewlabel.data.values.cells import cell_text
from fewlabel.fitting.teachers.naming import checked_teachers
from fewlabel.methods import Method
from fewlabel.report import Report
from fewlabel.workflow import run as core
from fewlabel.workflow.folder import RunFolder
from fewlabel.workflow.on_files import open_with_page_labels
from fewlabel.workflow.options import FitOptions
from fewlabel.workflow.tally import Tally

Rows: TypeAlias = pd.DataFrame | str | os.PathLike
Teachers: TypeAlias = str | os.PathLike | Callable[[Any], Any] | Sequence[Any]


class Run:
    """Rows, their labels and a model, with the steps that lead to rows you can accept unchecked.

    `fewlabel.fit` and `fewlabel.open_run` make one. It writes no file until `save`. Wherever a
    method takes a DataFrame, it also takes a path. Results keep the index of your DataFrame.

    Examples
    --------
    >>> import fewlabel
    >>> from sklearn.datasets import load_iris
    >>> flowers, truth = load_iris(return_X_y=True, as_frame=True)
    >>> run = fewlabel.fit(flowers)
    >>> rows = run.suggest(9)
    >>> run.add_labels(rows.assign(label=truth))
    >>> run.refit()["input"]["labeled"]
    9
    """

    def __init__(self, run: core.Run, test: Rows | None = None, verbose: bool = False) -> None:
        # Its relative paths must outlast a change of the current folder.
        run.options = replace(run.options, folder=str(Path(run.options.folder).absolute()))
        self._run, self._test, self.verbose = run, test, verbose

    def __repr__(self) -> str:
        if self._run.model:
            return repr(self.report)
        return f"A run of {len(self._run.source):,} rows with no model yet. Next: run.suggest(20)"

    @property
    def predictions(self) -> pd.DataFrame:
        """Every row with its `prediction`, `confidence`, `novel`, `given` and any `accepted`."""
        with self._progress():
            return with_columns(self._run.source, self._run.columns())

    @property
    def report(self) -> Report:
        """How good the model is and what to do next. It shows as a page in a notebook."""
        self._run.fitted_model  # noqa: B018  # Without one, it says what to do.
        return self._run.report

    @property
    def model(self) -> Any:
        """The present model, as a fitted estimator, such as a `FewLabelClassifier`."""
        from fewlabel.api.loading import as_estimator  # imports scikit-learn

        estimator = as_estimator(self._run.fitted_model, self._run.settings)
        estimator.report_ = self.report
        return estimator

    def suggest(
        self, size: int = 50, data: Rows | None = None, *, of_class: Any = None, seed: int = 0
    ) -> pd.DataFrame:
        """Return the rows whose labels would teach most, with a blank label column.

        Parameters
        ----------
        size : int
            The most rows to return. There are none once all are labeled.
        data : DataFrame or path, optional
            Other rows to pick from. Those that you label join the run at the next `refit`.
        of_class : a class, optional
            Pick the rows that are likeliest to be of this class, to find more of a rare one.
        seed : int
            The same seed picks the same rows.
        """
        run, name = self._run, None if of_class is None else cell_text(of_class)
        _check_size(size)
        with self._progress():
            if data is None:
                return self._own_questions(run.suggest(size, seed, name))
            inputs = inputs_from_source(source := as_source(data, "the new rows"), run.schema)
            rows = run.suggest(size, seed, name, inputs)
        return _questions(source, inputs, rows, are_new=True)

    def add_labels(self, filled: Rows) -> None:
        """Keep the labels of rows from `suggest` or `audit` for the next `refit`.

        A label for a row that was added earlier corrects it. Blank rows are passed over.
        """
        taken = {batch.answers.name for batch in self._run.batches}
        name = next(name for number in count(1) if (name := f"batch {number}") not in taken)
        self._run.add_labels(as_source(filled, name))

    def refit(self, *, teacher: Teachers | None = None) -> Report:
        """Fit again with all labels added so far. A changed model needs a new audit.

        Parameters
        ----------
        teacher : str, function or list of them, optional
            Replaces the run's teachers. An opened run calls no function and sends nothing to a URL
            until you give it here again.
        """
        options = self._run.options
        if teacher is not None:
            options = replace(options, teachers=checked_teachers(teacher) or None)
        with self._progress():
            self._run.refit(options)
        return self.report if self._test is None else self.evaluate(self._test)

    def audit(
        self, size: int | None = None, precision: float | None = None, *, seed: int | None = None
    ) -> pd.DataFrame:
        """Return random rows to check the model on, with a blank label column.

        Parameters
        ----------
        size : int, optional
            The most rows to return. By default 50, or what suits the `precision`.
        precision : float, optional
            Such as 0.95. The answers then set the confidence from which rows are `accepted`.
            Without it, they settle whether the unlabeled rows helped.
        seed : int, optional
            Sets a model's first draw, which is otherwise random.
        """
        if size is not None:
            _check_size(size)
        with self._progress():
            return self._own_questions(self._run.audit(size, seed, precision=precision))

    def add_answers(self, filled: Rows) -> Report:
        """Check the model on the filled-in rows of `audit`. They are not trained on."""
        run, sheet = self._run, as_source(filled, "this audit").sheets[0]
        run.fitted_model  # noqa: B018  # Without one, it says what to do.
        with self._progress():
            run.add_answers(answers_in(sheet, run.source, run.dataset.inputs))
        return self.report

    def evaluate(
        self, test: Rows, precision: float | None = None, *, unlabeled_value: Any = None
    ) -> Report:
        """Check the model on labeled rows that it was not trained on.

        Parameters
        ----------
        test : DataFrame or path
        precision : float, optional
            Also set the confidence from which rows are `accepted`, for this precision.
        unlabeled_value : optional
            A label that means no label. By default, that of the fit.
        """
        run = self._run
        blank = run.options.unlabeled_value if unlabeled_value is None else str(unlabeled_value)
        if is_path(test):
            source = read_test_source(Path(test), run.schema.label)
        else:
            source = as_source(test, "the test set")
        with self._progress():
            run.evaluate(source, blank, precision=precision)
        return self.report

    def predict(self, rows: Rows, *, scores: bool = False) -> pd.DataFrame:
        """Return new rows with their predictions. `scores` adds each class's probability."""
        source, tally = as_source(rows, "the new rows"), Tally(self._run.task)
        with self._progress():
            tally.add(columns := self._run.predict(source, scores))
            progress.notice(*tally.lines(self._run.report))
        return with_columns(source, columns)

    def save(self, folder: str | os.PathLike) -> None:
        """Write the folder that the commands use, with any labels that wait for `refit`.

        Rows that came as a DataFrame are copied into it, as ``data.parquet``.
        """
        with self._progress():
            RunFolder(Path(folder)).save(self._run)

    def _own_questions(self, rows: np.ndarray) -> pd.DataFrame:
        return _questions(self._run.source, self._run.dataset.inputs, rows)

    def _progress(self) -> AbstractContextManager[None]:
        return progress.shown() if self.verbose else nullcontext()


def _questions(
    source: Source, inputs: Inputs, rows: np.ndarray, are_new: bool = False
) -> pd.DataFrame:
    frame = questions(source, inputs, rows, are_new).infer_objects()
    frame[inputs.schema.label] = pd.Series([None] * len(frame), dtype=object)  # takes any class
    return frame.set_axis(source.index[rows])


def _check_size(size: Any) -> None:
    if not isinstance(size, Integral) or int(size) < 1:
        raise FewLabelError(f"The size must be a number of rows from 1 up, not {size!r}.")


def fit(
    data: Rows,
    label: str | Sequence[str] = "label",
    *,
    label_separator: str | None = None,
    inputs: str | Sequence[str] | None = None,
    roles: Mapping[str, str] | None = None,
    unlabeled: Rows | Sequence[Rows] | None = None,
    test: Rows | None = None,
    add_labels: Rows | Sequence[Rows] | None = None,
    method: str | Method = "auto",
    encoder: str | os.PathLike | Sequence[str | os.PathLike] | None = None,
    network: str | os.PathLike | None = None,
    effort: str = "full",
    time_limit: float | None = None,
    seed: int = 0,
    classes: str | os.PathLike | Sequence[Any] | Mapping[Any, str] | None = None,
    shares: Mapping[Any, float] | None = None,
    metric: str | None = None,
    positive: Any = None,
    guesses: str | Sequence[str] | None = None,
    teacher: Teachers | None = None,
    teacher_rows: int | None = None,
    unlabeled_value: Any = None,
    group: str | None = None,
    task: str = "classify",
    encoding: str | None = None,
    verbose: bool = False,
) -> Run:
    """Fit a model and label every row, as ``fewlabel fit`` does, but in memory.

    With neither labels nor `classes`, the run has no model yet: begin with its `suggest`.

    Parameters
    ----------
    data : DataFrame or path
        The rows. A blank or missing label means unlabeled.
    label : str or list of str
        The column of labels, which may hold lists of several. Or a 0/1 column for each label.
    label_separator : str, optional
        What joins several labels in a cell.
    inputs : str or list of str, optional
        The columns to learn from. By default they are inferred.
    roles : dict, optional
        "text", "category", "number" or "date", for columns whose role is not to be inferred.
    unlabeled : DataFrame, path or list of them, optional
        Further rows, which all count as unlabeled.
    test : DataFrame or path, optional
        Labeled rows on which every fit of the run is checked.
    add_labels : DataFrame, path or list of them, optional
        Filled-in rows from `suggest` or `audit`.
    method : str or fewlabel.methods.Method
        A name from ``fewlabel methods``, or a built-in method with its settings.
    classes : list, dict or path, optional
        Names of classes, or a description for each name. With texts, pictures or a teacher, these
        need no labels.
    shares : dict, optional
        For some or all classes, their share of the rows.
    guesses : str or list of str, optional
        Columns of imperfect labels, such as those of rules or an LLM. A blank abstains.
    teacher : str, function or list of them, optional
        A zero-shot model, the URL of an OpenAI-compatible API, or a function from a DataFrame of
        rows to a class or None for each, or to scores.
    teacher_rows : int, optional
        The most rows that each teacher is asked about.
    encoder, network, effort, time_limit, seed, metric, positive : optional
        As for the command.
    unlabeled_value, group, task, encoding : optional
        As for the command.
    verbose : bool
        Show what was understood of the input, and progress bars.

    Returns
    -------
    Run
    """
    options = fit_options(locals())
    with progress.shown() if verbose else nullcontext():
        source = _pooled(data, unlabeled, options) if options.holds_data else None
        source = source or options.read_source()
        options = options.for_labels(source)
        added = enumerate(listed_arguments(add_labels), 1)
        answers = [as_source(rows, f"batch {number}") for number, rows in added]
        if answers or options.classes or len(options.own_labels(source)):
            started = core.Run.fit(options, source, answers)
        else:
            started = core.Run.start(options, source)
            progress.notice(*started.dataset.notes)
    run = Run(started, None if is_path(test) else test, verbose)
    if started.model and not (test is None or is_path(test)):
        run.evaluate(test)
    return run


def _pooled(data: Rows, unlabeled: Any, options: FitOptions) -> Source:
    """The pools lose their labels here, since a saved run holds all rows in one file."""
    source = as_source(data, "the data", options.encoding)
    for rows in listed_arguments(unlabeled):
        pool = as_source(rows, "the unlabeled rows", options.encoding)
        sheet = pool.sheets[0]
        labels = map(sheet.find, options.label_columns or [options.label])
        frame = sheet.frame.drop(columns=[*filter(None, labels)])
        source = source.extend(replace(pool, sheets=(replace(sheet, frame=frame),)))
    return source


def open_run(folder: str | os.PathLike, *, verbose: bool = False) -> Run:
    """Open a run folder, with the labels from its labeling page. No code from it is run.

    Parameters
    ----------
    folder : str or path
        What `Run.save` or a command wrote. It changes only when you `save` to it.
    verbose : bool
        Show notices and progress bars.
    """
    return Run(open_with_page_labels(Path(folder)), verbose=verbose)
