"""Sums up the predictions for new rows."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from fewlabel.core.progress import printable
from fewlabel.core.wording import shortened
from fewlabel.data.io.writing import Added
from fewlabel.data.values.cells import cell_text, spelling_key
from fewlabel.report import Report
from fewlabel.workflow.tasks import Task

_MOST_CLASSES, _LONGEST_NAME = 12, 40


class Tally:
    """Counts the predicted classes and the flags of a classifier, a piece of a file at a time."""

    def __init__(self, task: Task) -> None:
        self.task, self.rows = task, 0
        self.classes: Counter[str] = Counter()
        self.flags: Counter[str] = Counter()

    def add(self, columns: Added) -> None:
        """Count these output columns."""
        if not self.task.class_noun:
            return
        predicted = columns["prediction"].drop_null()
        self.rows += len(predicted)
        names = predicted.flatten() if pa.types.is_list(predicted.type) else predicted
        for each in pc.value_counts(names).to_pylist():
            self.classes[cell_text(each["values"])] += each["counts"]
        for flag in ("novel", "accepted"):
            if flag in columns:
                self.flags[flag] += pc.sum(columns[flag]).as_py() or 0

    def lines(self, report: Report | None) -> list[str]:
        """Return the class mix beside that of the fit's `report`, and the share of each flag."""
        if not (rows := self.rows):
            return []
        names = {spelling_key(name): name for name in self.classes}
        fitted: Counter[str] = Counter()
        for each in report["classes"] if report else []:
            name = names.get(spelling_key(each["name"]), each["name"])
            fitted[name] = each["predicted"] + each["labeled"]
        now = {name: self.classes[name] / rows for name in [*fitted, *self.classes]}
        read = report["input"]["rows"] - report["input"]["unreadable"] if report else 0
        then = {name: fitted[name] / max(1, read) for name in now}
        # Of many classes, those that moved most. Without a report, that is the largest.
        shown = sorted(now, key=lambda name: -abs(now[name] - then[name]))[:_MOST_CLASSES]
        table = [(self.task.class_noun.capitalize(), "These rows", "In the fit")] + [
            (
                " ".join(shortened(name, _LONGEST_NAME).split()),
                f"{now[name]:.1%}",
                f"{then[name]:.1%}",
            )
            for name in sorted(shown, key=lambda name: -now[name])
        ]
        width = max(len(name) for name, _, _ in table)
        lines = [f"  {a:<{width}}  {b:>10}" + (f"  {c:>10}" if report else "") for a, b, c in table]
        if len(now) > len(shown):
            lines.append(f"  and {len(now) - len(shown):,} more")
        for flag, total in self.flags.items():
            lines.append(f"{flag.capitalize()}: {total / rows:.1%} ({total:,} of {rows:,})")
        return list(map(printable, lines))
