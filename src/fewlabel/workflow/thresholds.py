"""Sets a run's threshold for accepting rows, from precision audits and test files."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted
from fewlabel.evaluation.strata import Rows
from fewlabel.evaluation.threshold import PrecisionSample, fewest_rows, lowest_to_draw, usual_rows
from fewlabel.model.threshold import Threshold
from fewlabel.report import Report
from fewlabel.workflow.audit_state import MOST_ROWS, PrecisionDraws, mark_of

if TYPE_CHECKING:
    from fewlabel.workflow.evidence import Evidence

_REFUTING = 0.001  # the p-value at which a test file overturns a threshold


class Thresholds:
    """The part of a run's `Evidence` that says which rows to accept."""

    def __init__(self, evidence: "Evidence") -> None:
        self.evidence, self.run, self.state = evidence, evidence.run, evidence.state
        # Of two classes, one is the objective's positive even if the user named none.
        is_named = self.run.settings.get("positive") is not None
        self.positive = self.run.model.objective.positive if is_named else None

    def could_draw(self, rows: Rows, lowest: float = 0.0) -> np.ndarray:
        """Whether each row would be accepted if the threshold were `lowest`."""
        return Threshold(0.0, lowest, self.positive).accepts(rows.own, rows.confidence)

    def draw(self, order: np.ndarray, size: int | None, precision: float) -> list[int]:
        """Return the rows to label for this precision: the next of `order` that are sure enough."""
        rows, draws = self.evidence.rows, self._draws_for(precision)
        tested = np.array([mark_of(key) for key in self.state.tests], dtype=np.uint64)
        order = order[~np.isin(self.run.record.fingerprints[order], tested)]
        if draws is None:
            size = size or min(MOST_ROWS, usual_rows(precision))
            confidence = rows.confidence[order[self.could_draw(rows[order])]]
            draws = PrecisionDraws(precision, lowest_to_draw(confidence, precision, size))
            self._add_tests(draws, list(self.state.tests))
        missing = self._sample(draws).rows_to_next_test() if draws.first else None
        size = size or min(MOST_ROWS, missing or usual_rows(precision))
        order = order[self.could_draw(rows[order], draws.lowest)]
        offered = draws.draw(size, order.tolist(), self.state.answers)

        fewest = fewest_rows(precision) - len(draws.sample)
        if len(offered) < fewest:
            cure = f"Give --size {fewest} or more, and best {usual_rows(precision):,}."
            if len(offered) < size:
                cure = f"The run has {counted(len(offered), 'row')} to draw. Use `evaluate`."
            raise FewLabelError(
                f"To show {100 * precision:g}% precision takes {counted(fewest, 'checked row')}, "
                f"even if all are right. {cure}"
            )
        if missing and 0 < len(offered) < missing:
            progress.notice(f"The threshold is next tested after {missing:,} more labels.")
        if not any(each is draws for each in self.state.precisions):
            self.state.precisions.insert(0, draws)
        return [row for row in offered if row not in self.state.answers] or offered

    def add_test(self, keys: list[str], precision: float | None) -> list[str]:
        """Add test rows to every sample, and begin one for a new `precision`. Return notes."""
        notes, rows = [], self.evidence.test_rows(keys)
        if threshold := self.run.model.threshold:
            right = (rows.own == rows.truth)[threshold.accepts(rows.own, rows.confidence)]
            if scipy.stats.binom.cdf(right.sum(), len(right), threshold.precision) < _REFUTING:
                self.state.precisions = []
                notes.append(
                    f"Only {right.mean():.1%} of this file's accepted rows are right, so the "
                    "threshold is withdrawn. They may differ from the rows that it was set on."
                )
        if precision is not None:
            self.state.make_latest(self._draws_for(precision) or PrecisionDraws(precision, 0.0))
        for draws in self.state.precisions:
            self._add_tests(draws, list(self.state.tests))
        return notes

    def is_settled(self) -> bool:
        """Whether the latest threshold is the same, however the skipped rows are answered."""
        draws = self.state.precisions[-1]
        return self._sample(draws).threshold() == self._sample(draws, hopeful=True).threshold()

    def apply(self) -> None:
        """Give the model the threshold of the latest precision that has one, and report on it."""
        run, threshold = self.run, None
        begun = [draws for draws in self.state.precisions if draws.is_begun]
        for draws in begun:
            if not draws.first and len(draws.sample) >= fewest_rows(draws.precision):
                draws.first = len(draws.sample)
            if (confidence := self._sample(draws).threshold()) is not None:
                threshold = Threshold(draws.precision, confidence, self.positive)
        facts: dict[str, Any] = {"threshold": None, "precision_check": None}
        if threshold:
            pool = run.predictions.take(run.untrained())
            accepted = threshold.accepts(pool.indices, pool.confidence)
            facts["threshold"] = {
                "precision": threshold.precision,
                "confidence": threshold.confidence,
                "coverage": int(accepted.sum()) / max(1, len(accepted)),
            }
        if begun:
            facts["precision_check"] = self._check_facts(begun[-1])
        if threshold != run.model.threshold:
            run.model = replace(run.model, threshold=threshold)
        run.report = Report(run.report.facts | facts)

    def _draws_for(self, precision: float) -> PrecisionDraws | None:
        if not 0 < precision <= 0.999:
            raise FewLabelError(
                f"A precision lies above 0 and at most at 0.999, such as 0.95, not {precision:g}."
            )
        return next((each for each in self.state.precisions if each.precision == precision), None)

    def _add_tests(self, draws: PrecisionDraws, keys: list[str]) -> None:
        """Add the test rows that are new to the sample, and are fair evidence on this model."""
        record, tests = self.run.record, self.state.tests
        marks = np.array([mark_of(key) for key in keys], dtype=np.uint64)
        is_fair = ~record.was_labeled(marks) & ~np.isin(marks, record.fingerprints[draws.queue])
        is_fair &= self.could_draw(self.evidence.test_rows(keys), draws.lowest)
        known, swapped = set(draws.sample), self.run.replaced is not None
        new = [
            key
            for key, fair in zip(keys, is_fair, strict=True)
            if fair and key not in known and tests[key].used_baseline == swapped
        ]
        # A test may take only the first of them, and a file may be sorted by class.
        draws.sample += np.random.default_rng(0).permutation(new).tolist()

    def _rows(self, draws: PrecisionDraws) -> Rows:
        is_test = np.array([isinstance(row, str) for row in draws.sample], dtype=bool)
        rows = self.evidence.test_rows([row for row in draws.sample if isinstance(row, str)])
        if draws.taken:
            taken = np.array(draws.taken)
            rows = replace(self.evidence.rows[taken], truth=self.evidence.truth(taken)) + rows
        return rows[np.argsort(np.argsort(is_test, kind="stable"))]

    def _sample(self, draws: PrecisionDraws, hopeful: bool = False) -> PrecisionSample:
        """Skipped rows count as wrong or, if `hopeful`, as right."""
        rows = self._rows(draws)
        right = (rows.own == rows.truth) | (rows.skipped & hopeful)
        first = draws.first or len(rows)
        if first < fewest_rows(draws.precision):
            first = usual_rows(draws.precision)
        return PrecisionSample(draws.precision, draws.lowest, first, rows.confidence, right)

    def _check_facts(self, draws: PrecisionDraws) -> dict[str, Any]:
        rows, hopeful = self._rows(draws), self._sample(draws, hopeful=True)
        passed, skipped = self._sample(draws).threshold() is not None, int(rows.skipped.sum())
        needed = 0 if hopeful.threshold() is not None else hopeful.rows_needed()
        return {
            "precision": draws.precision,
            "positive": None if self.positive is None else self.run.report["positive"],
            "passed": passed,
            "checked": len(rows) - skipped,
            "wrong": int((~hopeful.right).sum()),
            "skipped": skipped,
            "rows_needed": None if needed is None or needed > MOST_ROWS else needed,
        }
