"""The steps of a `Run` as the commands take them: from a run folder and files, to files."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fewlabel.core import processes, progress
from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import listed
from fewlabel.data import check_writable
from fewlabel.data.io.source import read_test_source
from fewlabel.data.labels.answers import read_answers
from fewlabel.data.labels.questions import check_questions_file, write_questions
from fewlabel.model.saving import load_model
from fewlabel.report import Report
from fewlabel.workflow.folder import CHECKPOINTS, RunFolder, write_run
from fewlabel.workflow.options import FitOptions
from fewlabel.workflow.run import Run
from fewlabel.workflow.tasks import TASKS


def fit_run(
    options: FitOptions, out: Path, resume: bool = False, started: float | None = None
) -> Run:
    """Fit a run, with any labels from the page of `out`, and save it there.

    See `Run.fit` for `resume` and `started`. Of several processes, only the first writes.
    """
    folder, options = RunFolder(out), replace(options, all_splits=False)
    folder.check_replaceable()
    answers = _answer_files(options, folder)

    def fit() -> Run:
        checkpoints = out / CHECKPOINTS
        return Run.fit(
            options, None, answers, started=started, checkpoints=checkpoints, resume=resume
        )

    if processes.is_helper():
        return fit()
    report = state = None
    # Entered first, so that a folder that cannot be written is known before the work is done.
    with folder.replacing() as draft:
        write_run(run := fit(), draft, folder)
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


def _answer_files(options: FitOptions, folder: RunFolder) -> list[Path]:
    files = [options.path(name) for name in options.add_labels or []]
    given = {path.resolve() for path in files}
    with suppress(FewLabelError, OSError):
        last = folder.read_options()
        if dropped := [n for n in last.add_labels or [] if last.path(n).resolve() not in given]:
            progress.notice(
                f"The last fit had the labels of {listed(dropped)}, and this one does not."
            )
    if folder.labels.has_labels_for(options.label) and folder.labels.path not in given:
        files.append(folder.path / folder.labels.path.name)
    return files


def write_suggestions(path: Path, size: int, out: Path, seed: int) -> int:
    """Write the rows of `Run.suggest` to `out`, and return their number."""
    check_writable(out)
    folder = RunFolder(path)
    run = folder.open()
    check_questions_file(out, run.source, run.dataset.inputs, run.options.files())
    run.add_labels(folder.labels.read(run))
    if len(rows := run.suggest(size, seed)) == 0:
        raise FewLabelError(f"Every row of {path} has a label already.")
    progress.notice(*write_questions(run.source, run.dataset.inputs, rows, out))
    return len(rows)


def write_audit(
    path: Path, size: int | None, out: Path, seed: int | None, precision: float | None = None
) -> int:
    """Write the rows of `Run.audit` to `out`, and return their number."""
    check_writable(out)
    with RunFolder(path).editing() as run:
        check_questions_file(out, run.source, run.dataset.inputs, run.options.files())
        if len(rows := run.audit(size, seed, precision=precision)) == 0:
            raise FewLabelError(f"{path} has no unlabeled row left to audit. Use `evaluate`.")
    progress.notice(*write_questions(run.source, run.dataset.inputs, rows, out))
    return len(rows)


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
            source = read_test_source(test, run.model.schema.label, encoding)
            run.evaluate(source, unlabeled_value, contest, precision=precision)
    return RunFolder(path).report(run, test)


def export_run(path: Path, out: Path) -> str:
    """Call `Run.export`. A saved model that has no run is exported without a check."""
    try:
        run = RunFolder(path).open()
    except FewLabelError:
        model, _ = load_model(path)
        return TASKS[model.task].export(model, out, None)
    return run.export(out)
