"""The steps of a `Run` as the commands take them: from a run folder and files, to files."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fewlabel.core import processes, progress
from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted
from fewlabel.data import check_writable, inputs_from_source, read_source
from fewlabel.data.io.source import read_test_source
from fewlabel.data.labels.answers import read_answers
from fewlabel.data.labels.questions import check_questions_file, write_questions
from fewlabel.model.saving import load_model
from fewlabel.report import Report
from fewlabel.workflow.folder import CHECKPOINTS, RunFolder
from fewlabel.workflow.options import FitOptions
from fewlabel.workflow.run import Run
from fewlabel.workflow.tasks import TASKS
from fewlabel.workflow.test_set import TestSet


def fit_run(
    options: FitOptions,
    out: Path,
    resume: bool = False,
    started: float | None = None,
    forget: bool = False,
    quick: bool = False,
) -> Run:
    """Fit a run, with the labels that were added to `out` before, and save it there.

    `forget` drops those labels, except the page's. See `Run.fit` for the other options. Of
    several processes, only the first writes.
    """
    folder, options = RunFolder(out), replace(options, all_splits=False)
    folder.check_replaceable()
    answers, earlier = _answer_files(options, folder), [] if forget else folder.read_batches()

    def fit() -> Run:
        checkpoints = out / CHECKPOINTS
        return Run.fit(
            options,
            None,
            answers,
            earlier=earlier,
            started=started,
            checkpoints=checkpoints,
            resume=resume,
            quick=quick,
        )

    if processes.is_helper():
        return fit()
    report = state = None
    # Entered first, so that a folder that cannot be written is known before the work is done.
    with folder.replacing() as draft:
        folder.write(run := fit(), draft)
        fit_id = folder.fit_id()
        with suppress(FewLabelError):  # A new fit is the cure for a damaged run.
            state = folder.read_audit()
            report = Report.read(out)
    if run.audit_state is None:  # Otherwise the stored audit has given way to the test rows.
        state = folder.read_audit()
    elif fit_id != folder.fit_id():
        state = None
    if state or (report and report.facts.get("threshold")):
        with folder.editing() as run:
            run.succeed(report or run.report, state)
    return run


def start_run(options: FitOptions, out: Path) -> Run:
    """Save a run without a model in `out`, unless there is a run already. Return the run there."""
    if not (folder := RunFolder(out)).is_run():
        folder.check_replaceable()
        folder.save(run := Run.start(options))
        progress.notice(*run.dataset.notes)
    return folder.open()


def _answer_files(options: FitOptions, folder: RunFolder) -> list[Path]:
    files = [options.path(name) for name in options.add_labels or []]
    given = {path.resolve() for path in files}
    if folder.labels.has_labels_for(options.label) and folder.labels.path not in given:
        files.append(folder.path / folder.labels.path.name)
    return files


def write_suggestions(
    run: Run,
    size: int,
    out: Path,
    seed: int,
    of_class: str | None = None,
    data: Path | None = None,
    encoding: str | None = None,
) -> int:
    """Write the rows of `Run.suggest` to `out`, and return their number.

    They are picked from the file or folder `data`, or else from the run's own rows.
    """
    check_writable(out)
    check_questions_file(out, run.schema.label, [*run.options.files(), *([data] if data else [])])
    source, inputs = run.source, run.dataset.inputs
    if data:
        inputs = inputs_from_source(source := read_source(data, encoding), run.schema)
        progress.notice(*source.notes)
    if len(rows := run.suggest(size, seed, of_class, inputs if data else None)) == 0:
        raise FewLabelError(f"Every row of {source.name} has a label already.")
    progress.notice(*write_questions(source, inputs, rows, out, are_new=bool(data)))
    return len(rows)


def open_with_page_labels(path: Path) -> Run:
    """Open a run, with the labels from its labeling page among those that were added."""
    run = (folder := RunFolder(path)).open()
    if folder.labels.has_labels_for(run.schema.label):
        run.add_labels(folder.labels.read(run))
    return run


def write_audit(
    path: Path, size: int | None, out: Path, seed: int | None, precision: float | None = None
) -> tuple[int, str]:
    """Write the rows of `Run.audit` to `out`. Return their number, and how to answer them."""
    check_writable(out)
    with RunFolder(path).editing() as run:
        check_questions_file(out, run.schema.label, run.options.files())
        if len(rows := run.audit(size, seed, precision=precision)) == 0:
            raise FewLabelError(f"{path} has no unlabeled row left to audit. Use `evaluate`.")
    progress.notice(*write_questions(run.source, run.dataset.inputs, rows, out))
    return len(rows), run.how_to_answer


def answer_audit(path: Path, answers: Path, encoding: str | None = None) -> Report:
    """Give a filled-in audit file to `Run.add_answers`, and return the new report."""
    with RunFolder(path).editing() as run:
        run.add_answers(read_answers(answers, run.source, run.dataset.inputs, encoding=encoding))
    return RunFolder(path).report(run)


def evaluate_run(
    path: Path,
    test: Path,
    unlabeled_value: str | None = None,
    robustness: bool = False,
    most_rows: int | None = None,
    encoding: str | None = None,
    precision: float | None = None,
) -> Report:
    """Give a test file to `Run.evaluate`, and return the new report.

    With `robustness`, `test` may also be a published benchmark of corrupted pictures, and at most
    `most_rows` of its rows are used.
    """
    with RunFolder(path).editing() as run:
        contest = run.robustness(most_rows) if robustness else None
        if contest and (figures := contest.on_published(test)):
            run.add_robustness(figures, contest.names)
        else:
            source = read_test_source(test, run.schema.label, encoding)
            run.evaluate(source, unlabeled_value, contest, precision=precision)
    return RunFolder(path).report(run, test)


def evaluate_model(
    path: Path, test: Path, unlabeled_value: str | None = None, encoding: str | None = None
) -> str:
    """Score a saved model that has no run, and return its figures. Nothing is written."""
    model, _ = load_model(path)
    task, source = TASKS[model.task], read_test_source(test, model.schema.label, encoding)
    rows = TestSet.read(task, source, model, unlabeled_value)
    figures, notes = task.figures(model, rows.inputs, rows.truth)
    lines = [f"  {name}: {text}" for name, text in figures.items()]
    title = f"On {counted(len(rows.truth), 'test row')}:"
    return progress.printable("\n".join([title, *lines, *rows.notes, *notes]))


def export_run(path: Path, out: Path) -> str:
    """Call `Run.export`. A saved model that has no run is exported without a check."""
    try:
        run = RunFolder(path).open()
    except FewLabelError:
        model, _ = load_model(path)
        return TASKS[model.task].export(model, out, None)
    return run.export(out)
