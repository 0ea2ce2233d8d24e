"""Draws the rows of an audit, and rewrites the verdict from their labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fewlabel.core import progress
from fewlabel.core.atomic import exclusive
from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted, listed
from fewlabel.data import UNKNOWN_CLASS, UNLABELED, check_writable
from fewlabel.data.labels.added import NONE_OF_THESE, meaning_of
from fewlabel.data.labels.answers import Answers, read_answers
from fewlabel.data.labels.parsing import MARKERS
from fewlabel.data.labels.questions import check_questions_file, write_questions
from fewlabel.data.values.cells import cell_text, spelling_key
from fewlabel.report import Report
from fewlabel.workflow.folder import input_files
from fewlabel.workflow.ledger import AuditState
from fewlabel.workflow.opened import OpenedRun, identity_of
from fewlabel.workflow.swap import swap_models


def write_audit(folder: Path, size: int, out: Path, seed: int | None) -> int:
    check_writable(out)
    run = OpenedRun.of(folder)
    check_questions_file(out, run.source, run.dataset.inputs, input_files(folder))
    ledger = ledger_of(run, seed)
    if len(rows := ledger.draw(size)) == 0:
        raise FewLabelError(f"{folder} has no unlabeled row left to audit. Use `evaluate`.")
    ledger.write(folder)
    progress.notice(*write_questions(run.source, run.dataset.inputs, rows, out))
    return len(rows)


def ledger_of(run: OpenedRun, seed: int | None = None) -> AuditState:
    if ledger := AuditState.read(run.folder, run.identity):
        return ledger
    rows, rival = run.untrained, run.model.rival
    own, other = run.predictions.indices[rows], None
    if rival is not None:
        other = rival.predict(run.dataset.inputs.take(rows)).indices if len(rows) else own
        if run.model.replaced:
            own, other = other, own
    return AuditState.begun(run.identity, rows, own, other, seed)


def answer_audit_from(folder: Path, path: Path, encoding: str | None = None) -> Report:
    run = OpenedRun.of(folder)
    return answer_audit(run, read_answers(path, run.source, run.dataset.inputs, encoding=encoding))


def answer_audit(run: OpenedRun, answers: Answers) -> Report:
    ledger, rows = (
        AuditState.read(run.folder, run.identity),
        np.array(list(answers.labels), dtype=int),
    )
    if trained := int((run.dataset.labels[rows] != UNLABELED).sum()):
        raise FewLabelError(
            f"The model was trained on {counted(trained, 'row')} of {answers.name}, so they are "
            "no evidence on it. Draw a new audit with --out."
        )
    if ledger is None or not np.isin(rows, ledger.drawn()).all():
        raise FewLabelError(
            f"{answers.name} was not drawn by an audit of the model now in {run.folder}, so it is "
            "no fair sample. Draw a new audit with --out. These labels can still go to "
            "`fit --add-labels`."
        )
    truth, notes = _classes_of(answers, run)
    if set(truth.values()) <= {UNLABELED}:
        raise FewLabelError(f"{answers.name} has no labels yet. Fill them in, and save it.")
    if set(truth.values()) <= {UNLABELED, UNKNOWN_CLASS} and notes:
        raise FewLabelError(
            f"No label in {answers.name} is a class of the model: {listed(run.model.classes)}."
        )
    progress.notice(*answers.notes)
    ledger.record(truth)
    with exclusive(run.folder):
        if not run.is_current():
            raise FewLabelError(f"Another command has just changed {run.folder}. Try again.")
        report = _judged(run, ledger, notes)
        ledger.write(run.folder)
    return report


def with_standing_audit(folder: Path) -> Report | None:
    """A refit that gave the very same model keeps that model's audit."""
    ledger = AuditState.read(folder, identity_of(folder))
    return _judged(OpenedRun.of(folder), ledger, []) if ledger and ledger.looks else None


def _judged(run: OpenedRun, ledger: AuditState, notes: list[str]) -> Report:
    assessment = ledger.assessment()
    assessment = replace(assessment, notes=assessment.notes + notes)
    report = Report.read(run.folder)
    if assessment.outcome == ("helped" if run.model.replaced else "hurt"):
        return swap_models(run, report, assessment)
    report = report.reassessed(assessment)
    report.write(run.folder)
    return report


def _classes_of(answers: Answers, run: OpenedRun) -> tuple[dict[int, int], list[str]]:
    known = {spelling_key(cell_text(name)): index for index, name in enumerate(run.model.classes)}
    keys = {row: meaning_of(text, known) for row, text in answers.labels.items()}
    unclear = {spelling_key(run.request.unlabeled_value or ""), *MARKERS - {"none", *known}}
    keys = {row: "" if key in unclear else key for row, key in keys.items()}
    truth = {row: known.get(key, UNKNOWN_CLASS) if key else UNLABELED for row, key in keys.items()}
    if (rest := run.model.objective.rest) is not None:
        return {row: rest if c == UNKNOWN_CLASS else c for row, c in truth.items()}, []
    strange = sorted(set(keys.values()) - {*known, "", NONE_OF_THESE})
    note = f"Counted as wrong for both models, since they are no class: {listed(strange)}."
    return truth, [note] * bool(strange)
