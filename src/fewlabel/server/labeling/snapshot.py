"""What the labeling page needs to know of a run, in a form that passes between processes."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewlabel.core.wording import counted
from fewlabel.data import UNLABELED
from fewlabel.data.values.cells import cell_text
from fewlabel.report.facts import unknown
from fewlabel.report.threshold import acceptance_of
from fewlabel.report.verdict import verdict_of
from fewlabel.workflow.folder import RunFolder
from fewlabel.workflow.run import QUICK_NOTE, Run


@dataclass
class Snapshot:
    """A run at one moment.

    Attributes
    ----------
    rows_id : str
        Equal for runs with the same rows.
    classes : list of str
        The classes that do not come from the page's labels, and so cannot be renamed there.
    has_own_labels : bool
        Whether a fit has labels besides the page's.
    model : dict or None
        What the page shows of the model.
    fit : dict or None
        The figures that `History` keeps of it.
    answered : set of int
        The rows whose labels an audit of this model has used.
    picks : dict of int to str or None
        Rows to label next, each with the model's guess, which is never shown.
    """

    rows_id: str
    classes: list[str]
    has_own_labels: bool
    model: dict[str, Any] | None = None
    fit: dict[str, Any] | None = None
    answered: set[int] = field(default_factory=set)
    picks: dict[int, str | None] = field(default_factory=dict)

    @classmethod
    def of(cls, run: Run, folder: RunFolder) -> "Snapshot":
        """Describe the run that `folder` holds."""
        rows_id = hashlib.sha256(run.record.fingerprints.tobytes()).hexdigest()
        options = run.options
        own = options.labels_in(run.source)
        if run.model is None:
            classes = [*map(cell_text, [*(options.config.classes or ()), *own.classes])]
            return cls(rows_id, classes, bool((own.indices != UNLABELED).any()))
        model = _model(run)
        given = json.dumps([run.record.labels.tolist(), run.settings], sort_keys=True)
        fit_id = hashlib.sha256(given.encode()).hexdigest()
        fit = {"id": fit_id[:16], "labels": model["labels"]}
        fit |= verdict_of(run.report.facts).figures[0].numbers or unknown()
        answered = set(run.audit_state.answers) if run.audit_state else set()
        classes = _fixed_classes(run, np.flatnonzero(own.indices != UNLABELED), folder)
        return cls(rows_id, classes, bool(classes), model, fit, answered)


def _fixed_classes(run: Run, labeled_in_data: np.ndarray, folder: RunFolder) -> list[str]:
    record, page = run.record, str(folder.labels.path)
    marks = [mark for batch in run.batches if batch.key != page for mark in batch.labeled()]
    is_fixed = np.isin(record.fingerprints, np.array(marks, np.uint64))
    is_fixed[labeled_in_data] = True
    labeled, counts = run.dataset.labeled, run.dataset.counts
    from_page = np.flatnonzero((counts(labeled) > 0) & (counts(labeled[is_fixed[labeled]]) == 0))
    listed = [name for name, _ in run.settings.get("classes", [])]
    others = [name for index, name in enumerate(run.model.classes) if index not in from_page]
    return list(dict.fromkeys(map(cell_text, listed + others)))


def _model(run: Run) -> dict[str, Any]:
    facts, verdict = run.report.facts, verdict_of(run.report.facts)
    accuracy, gain = (
        {"title": each.title, "value": each.value, "interval": each.interval}
        for each in (verdict.figures[0], verdict.gain)
    )
    return {
        "labels": facts["input"]["labeled"],
        "is_quick": QUICK_NOTE in facts["notes"],
        "headline": verdict.headline,
        "meaning": verdict.meaning,
        "is_open": is_open(run),
        "accuracy": accuracy if facts["accuracy"]["estimate"] is not None else None,
        "gain": gain if facts["verdict"]["gain"] is not None else None,
        "evidence": verdict.evidence,
        "accepted": _accepted(run),
        "shortfall": _shortfall(facts.get("precision_check")),
        "notes": [*facts["notes"], *facts["verdict"]["notes"], *facts["input"]["notes"]],
        "caution": _caution(run),
    }


def is_open(run: Run) -> bool:
    """Return whether an audit could still change the verdict."""
    case = verdict_of(run.report.facts).case
    return case in ("open", "unknown") and not run.report["verdict"]["is_final"]


def _accepted(run: Run) -> dict[str, Any] | None:
    if not (threshold := run.model.threshold):
        return None
    pool = run.predictions.take(run.untrained())
    rows = int(threshold.accepts(pool.indices, pool.confidence).sum())
    words = acceptance_of(run.report.facts)
    return {"rows": rows, "precision": threshold.precision, "text": words and words.meaning}


def _shortfall(check: dict[str, Any] | None) -> str:
    if not check or check["passed"]:
        return ""
    found = (
        f"{100 * check['precision']:g}% precision is not shown: the model was wrong on "
        f"{check['wrong']:,} of {counted(check['checked'], 'checked row')}."
    )
    if check["rows_needed"] is None:
        return f"{found} More checks are unlikely to help. Label more rows, or ask for less."
    needed = counted(check["rows_needed"] + check["skipped"], "more label")
    return f"{found} At that rate, {needed} would show it."


def _caution(run: Run) -> str:
    """What a refit would cost the user, if that is too much to start one unasked."""
    state, settings = run.audit_state, run.settings
    if run.model.threshold:
        return "A refit withdraws the threshold for accepted rows."
    if state and len(state.drawn()):
        return "A refit trains on the audit's labels, and so ends the audit."
    if run.report["verdict"]["basis"] == "test" and not run.options.test:
        return "A refit discards the test's figures."
    is_tuned = any("tuned" in encoder.label for encoder in run.model.encoders)
    if is_tuned or run.report["training"] or settings.get("network"):
        return "A refit discards a network that took long to train."
    return ""
