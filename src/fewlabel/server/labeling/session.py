"""What the labeling page can see and do."""

import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted, quoted
from fewlabel.data import UNLABELED
from fewlabel.data.labels.added import NONE_OF_THESE, meaning_of
from fewlabel.data.labels.parsing import MARKERS
from fewlabel.data.values.cells import spelling_key
from fewlabel.report.report import JSON_FILE
from fewlabel.server.labeling import jobs
from fewlabel.server.labeling.forms import form_of
from fewlabel.server.labeling.history import History
from fewlabel.server.labeling.rows import RowViews
from fewlabel.server.labeling.snapshot import Snapshot
from fewlabel.server.labeling.worker import Worker
from fewlabel.workflow.folder import RunFolder
from fewlabel.workflow.label_store import GivenLabels

_LONGEST_LABEL = 200
_LEAST_STEP, _MOST_PICKS = 10, 25  # labels between refits, and rows that one model picks
_AHEAD = 4  # rows that the page holds ready
_JOBS = {  # with what the page says meanwhile
    "pick": "Picking rows…",
    "refit": "Refitting. You can go on labeling.",
    "draw": "Drawing rows to check…",
    "judge": None,
}


@dataclass
class _Audit:
    kind: str  # verdict or precision
    rows: list[int]
    may_end_early: bool
    skipped: set[int] = field(default_factory=set)
    is_stopped: bool = False  # by the user
    ending: str = ""  # why it ended, once it has


class LabelingSession:
    """Puts a run in the terms of the labeling page, for all its tabs.

    The public methods return at once, and must be called with `lock` held. Slow jobs go to a
    `Worker`, one after another, and `state` shows their results.

    Parameters
    ----------
    path : Path
        The run folder.
    size : int
        The number of rows in an audit of the verdict, and the most labels between two refits.
    """

    def __init__(self, path: Path, size: int) -> None:
        self.folder, self.size, self.lock = RunFolder(path.resolve()), size, threading.RLock()
        self._history = History(self.folder.labels)
        self._worker, self._thread = Worker(), ThreadPoolExecutor(1)
        self._jobs: list[str] = []  # the first is running
        self._news: dict[str, Any] | None = None
        self._automatic: bool | None = None  # as the user set it
        self._serial = time.time_ns() // 1000
        self._open()

    def start(self) -> None:
        """Pick the first rows, and fit a first model if there are labels for one."""
        with self.lock:
            self._submit("pick", self._pick)
            if self._snapshot.model is None and self._can_fit():
                self.refit(full=False)

    def close(self) -> None:
        """Stop all jobs."""
        self._thread.shutdown(wait=False, cancel_futures=True)
        self._worker.close()

    def state(self) -> dict[str, Any]:
        """Return all that the page shows."""
        labels, snapshot = self._given.labels(), self._snapshot
        if not self._jobs and self._version != self._version_on_disk():
            self._submit("pick", self._pick)  # A command has changed the run.
        self._serial += 1
        counts = self._classes()
        numbers = sorted(self._history.numbers(counts).items(), key=lambda pair: pair[1])
        audit = self._audit and {
            "kind": self._audit.kind,
            "ending": self._audit.ending,
            "total": len(self._audit.rows),
            "labeled": sum(row in labels for row in self._audit.rows),
            "next": self._entries(self._audit_rows()[:_AHEAD]),
        }
        return {
            "serial": self._serial,
            "name": self.folder.path.name,
            "classes": [{"name": n, "number": number, "count": counts[n]} for n, number in numbers],
            "no_class": NONE_OF_THESE,
            "is_multilabel": self._form.is_multilabel,
            "saved": len(labels),
            "unfitted": _differences(labels, self._fitted),
            "step": self._step(),
            "next": self._entries(self._waiting()[:_AHEAD]),
            "audit": audit,
            "model": snapshot.model,
            "curve": self._history.curve(self._given.by_fingerprint()),
            "job": _JOBS[self._jobs[0]] if self._jobs else None,
            "news": self._news,
            "is_working": bool(self._jobs),
            "is_refitting": "refit" in self._jobs,
            "is_auditing": "draw" in self._jobs,
            "is_automatic": self._is_automatic(),
        }

    def label(self, row: int, mark: str, label: str | None, previous: str | None) -> dict[str, Any]:
        """Store a row's label, or with None remove it. Return the label that it then has.

        `mark` and `previous` are the row's fingerprint and label as the tab showed them. If another
        tab has changed the label since, nothing is stored.
        """
        if mark is None or self.views.mark(row) != mark:
            raise FewLabelError("The run's rows have changed. Reload this page.")
        if label is not None:
            label = self._form.text(map(self._checked, self._form.names(label)))
        is_picked = row not in self._picks or self._picks[row] is not None
        is_stored = self._given.put(row, label, previous, is_picked)
        self._follow_up(row)
        return {"is_stored": is_stored, "label": self._given.labels().get(row)}

    def skip(self, row: int, skipped: bool) -> None:
        """Pass over a row until the page is started again, or take that back."""
        for rows in (self._skipped, self._audit.skipped if self._audit else set()):
            (rows.add if skipped else rows.discard)(row)
        self._follow_up(row)

    def saved(self, name: str | None, most: int) -> dict[str, Any]:
        """Return the newest labeled rows of a class, or of all, and how many there are."""
        labels = self._given.labels()
        rows = [row for row in reversed(labels) if not name or self._form.has(labels[row], name)]
        return {"entries": self._entries(rows[:most]), "total": len(rows)}

    def rename(self, old: str, new: str) -> str:
        """Rename a class, or merge it into another. Return its name then."""
        if old in self._snapshot.classes:
            raise FewLabelError(
                f"The class {quoted(old)} comes from your files. Rename it there, and fit again."
            )
        others = [name for name in self._classes() if name != old]
        new, labels = self._checked(new, others), self._given.labels()
        renamed = partial(self._form.renamed, old=old, new=new)
        self._given.rewrite(renamed)
        self._history.rename(old, new, new in [*others, NONE_OF_THESE], renamed)
        if self._is_automatic() and self._snapshot.model and self._can_fit():
            self.refit(full=False)
        elif any(self._form.has(labels.get(row, ""), old) for row in self._snapshot.answered):
            self._submit("judge", self._judge)
        return new

    def refit(self, full: bool) -> None:
        """Refit in the background: quickly, or with the run's own options."""
        self._submit("refit", partial(self._refit, quick=not full))

    def set_automatic(self, on: bool) -> None:
        """Turn the refits on or off that follow every few labels."""
        self._automatic = bool(on)

    def begin_audit(self, precision: float | None) -> None:
        """Draw rows for the verdict, or for a threshold of this precision."""
        self._submit("draw", partial(self._draw, None if precision is None else float(precision)))

    def finish_audit(self) -> None:
        """End the audit with the labels that it has."""
        if self._audit:
            self._audit.is_stopped = True
            self._submit("judge", self._judge)

    def _open(self) -> None:
        """Read the rows, and begin anew whatever names them by position."""
        version, run = self._version_on_disk(), RunFolder(self.folder.path).open()
        views, snapshot = RowViews(run.source, run.dataset.inputs), Snapshot.of(run, self.folder)
        given = GivenLabels(self.folder.labels, run.schema.label, views.fingerprints)
        used = {*(run.record.labels != UNLABELED).nonzero()[0].tolist(), *run.record.foreign}
        with self.lock:
            self.views, self._given, self._form = views, given, form_of(run.options.task)
            self._snapshot, self._version = snapshot, version
            self._fitted = {row: text for row, text in given.labels().items() if row in used}
            self._tried = self._fitted  # the labels of the last refit, even if it failed
            self._picks: dict[int, str | None] = {}  # the newest first, each with its guess
            self._skipped: set[int] = set()
            self._audit: _Audit | None = None

    def _version_on_disk(self) -> int | None:
        try:
            return (self.folder.path / JSON_FILE).stat().st_mtime_ns
        except FileNotFoundError:
            return None

    def _classes(self) -> dict[str, int]:
        """Each class, with its number of labels from the page."""
        names = {spelling_key(name): name for name in self._snapshot.classes}
        counts = dict.fromkeys(names.values(), 0)
        given = (name for text in self._given.labels().values() for name in self._form.names(text))
        for text, count in Counter(given).items():
            if (key := meaning_of(text, names)) in names or key not in ("", NONE_OF_THESE):
                name = names.setdefault(key, text)
                counts[name] = counts.get(name, 0) + count
        return counts

    def _checked(self, label: str, classes: list[str] | None = None) -> str:
        """The label in the spelling of its class."""
        names = {spelling_key(n): n for n in (self._classes() if classes is None else classes)}
        if len(label := label.strip()) > _LONGEST_LABEL:
            raise FewLabelError(f"A class may have up to {_LONGEST_LABEL} characters.")
        unclear = MARKERS | {NONE_OF_THESE} if self._form.is_multilabel else MARKERS
        if not (key := meaning_of(label, names)) or key in unclear - names.keys():
            raise FewLabelError(f"{quoted(label)} cannot be a class, as it can mean no label.")
        return names.get(key, NONE_OF_THESE if key == NONE_OF_THESE else label)

    def _entries(self, rows: list[int]) -> list[dict[str, Any]]:
        labels = self._given.labels()
        return [view | {"label": labels.get(view["row"])} for view in self.views.views(rows)]

    def _waiting(self) -> list[int]:
        labels = self._given.labels()
        return [row for row in self._picks if row not in labels and row not in self._skipped]

    def _audit_rows(self) -> list[int]:
        if (audit := self._audit) is None or audit.is_stopped:
            return []
        labels = self._given.labels()
        return [row for row in audit.rows if row not in labels and row not in audit.skipped]

    def _step(self) -> int:
        """Each label matters less as they grow in number, so refits grow rarer."""
        return min(self.size, max(_LEAST_STEP, len(self._fitted) // 10))

    def _can_fit(self) -> bool:
        has_labels = self._given.labels() or self._snapshot.has_own_labels
        return bool(has_labels) and len(self._classes()) >= (1 if self._form.is_multilabel else 2)

    def _is_automatic(self) -> bool:
        if "draw" in self._jobs or (self._audit and not self._audit.ending):
            return False
        if self._automatic is not None:
            return self._automatic
        return not (self._snapshot.model and self._snapshot.model["caution"])

    def _follow_up(self, row: int) -> None:
        """Start the jobs that a change to this row calls for."""
        if row in self._snapshot.answered or (self._audit and row in self._audit.rows):
            self._submit("judge", self._judge)
        if "refit" not in self._jobs:
            self._refit_if_due()
        if len(self._waiting()) < _AHEAD and not {"pick", "refit"} & set(self._jobs):
            self._submit("pick", self._pick)

    def _refit_if_due(self) -> None:
        is_due = _differences(self._given.labels(), self._tried) >= self._step()
        if is_due and self._is_automatic() and self._can_fit() and "refit" not in self._jobs[1:]:
            self.refit(full=False)

    def _submit(self, name: str, job: Callable[[], None]) -> None:
        """Queue a job, unless one of its kind is waiting and will see the same labels."""
        if name not in self._jobs[1:]:
            self._jobs.append(name)
            self._thread.submit(self._run, job)

    def _run(self, job: Callable[[], None]) -> None:
        problem = None
        try:
            job()
        except (FewLabelError, OSError) as error:
            problem = str(error)
        except Exception:
            traceback.print_exc()
            problem = "That failed. The terminal says why."
        with self.lock:
            if problem:
                what = "The refit did not work. " if self._jobs[0] == "refit" else ""
                self._news = {"kind": "failed", "text": what + problem}
                self._version = self._version_on_disk()
            if self._jobs.pop(0) == "refit" and not self._jobs:
                self._refit_if_due()
                if problem and not self._jobs and len(self._waiting()) < _AHEAD:
                    self._submit("pick", self._pick)

    def _take(self, snapshot: Snapshot) -> None:
        """Bring the session up to date with what a job found."""
        if snapshot.rows_id != self._snapshot.rows_id:
            self._open()
        self.views.views(snapshot.picks)
        with self.lock:
            if (snapshot.fit or {}).get("id") != (self._snapshot.fit or {}).get("id"):
                self._audit = None
            self._snapshot, self._version = snapshot, self._version_on_disk()
            labels = self._given.labels()
            picks = {row: guess for row, guess in snapshot.picks.items() if row not in labels}
            # Earlier picks stay behind these, to last through the next refit.
            self._picks = picks | {r: guess for r, guess in self._picks.items() if r not in picks}
            if snapshot.fit:
                guesses = {self.views.mark(row): guess for row, guess in picks.items()}
                self._history.note_fit(snapshot.fit, guesses)

    def _picks_wanted(self) -> int:
        return max(_AHEAD, min(self.size, _MOST_PICKS)) + len(self._skipped)

    def _pick(self) -> None:
        self._take(self._worker.call(jobs.pick, self.folder.path, self._picks_wanted()))

    def _refit(self, quick: bool) -> None:
        with self.lock:
            self._tried = labels = self._given.labels()
        started = time.monotonic()
        snapshot = self._worker.call(jobs.refit, self.folder.path, self._picks_wanted(), quick)
        self._take(snapshot)
        assert snapshot.model is not None
        with self.lock:
            self._fitted = labels
            count, seconds = counted(snapshot.model["labels"], "label"), time.monotonic() - started
            text = f"{'Quick' if quick else 'Full'} refit done: {count}, {seconds:.0f} s."
            self._news = {"kind": "done", "text": text, "seconds": seconds}

    def _draw(self, precision: float | None) -> None:
        snapshot, rows, early = self._worker.call(jobs.draw, self.folder.path, self.size, precision)
        self._take(snapshot)
        self.views.views(rows)
        with self.lock:
            self._audit = _Audit("verdict" if precision is None else "precision", rows, early)
            self._news = None
            if self._automatic:  # That choice was made before there was an audit to lose.
                self._automatic = None
            self._submit("judge", self._judge)  # Its rows may have labels already.

    def _judge(self) -> None:
        """End the audit if nothing is left to learn from it, or else pass on a correction."""
        with self.lock:
            audit, labels = self._audit, self._given.labels()
            own = {row: labels[row] for row in (audit.rows if audit else ()) if row in labels}
            answers = {row: labels[row] for row in self._snapshot.answered if row in labels} | own
            is_going = bool(audit and not audit.ending and self._audit_rows())
            if audit and is_going and not (own and audit.may_end_early):
                return
            if not answers:
                self._audit = None
                return
        try:
            snapshot = self._worker.call(jobs.judge, self.folder.path, answers, is_going)
        except FewLabelError:
            if is_going:  # Such as labels that are no class so far, which more labels will mend.
                return
            self._audit = None
            raise
        if snapshot is None:
            return
        self._take(snapshot)
        with self.lock:
            if audit and not audit.ending:
                why = ", as no more labels could change its result" if is_going else ""
                audit.ending = f"The audit has ended{why}."
            self._audit = audit


def _differences(labels: dict[int, str], others: dict[int, str]) -> int:
    return len({row for row, _ in labels.items() ^ others.items()})
