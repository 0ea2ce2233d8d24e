"""Checks a run's classifier: draws audits, takes answers and test rows, and reports on all."""

from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.data import UNLABELED
from fewlabel.evaluation import audit
from fewlabel.evaluation.assessment import Assessment, Estimate
from fewlabel.evaluation.calibration import error_rates
from fewlabel.evaluation.intervals import wilson
from fewlabel.evaluation.strata import Rows
from fewlabel.evaluation.verdict import assess_on_test
from fewlabel.model.predictions import Predictions
from fewlabel.model.threshold import rounded
from fewlabel.report import Report
from fewlabel.report.predictions import corrected_acceptance
from fewlabel.workflow.audit_state import MOST_ROWS, AuditState, TestRow, mark_of
from fewlabel.workflow.thresholds import Thresholds

if TYPE_CHECKING:
    from fewlabel.workflow.run import Run

_DIFFERING, _AGREEING, _AGREEING_ON_POSITIVE = range(3)  # the strata of a verdict's audit
_DEFAULT_SIZE = 50


class Decisions(NamedTuple):
    """The predicted class of some rows, and the confidence in each."""

    indices: np.ndarray
    confidence: np.ndarray


class Evidence:
    """All checked rows of a run's classifier, and what they show. Make one for each step.

    In its `Rows`, `own` is the run's present model, even if that is the baseline, and `baseline`
    is the other one.
    """

    code_type: type = int  # of a class in an array
    assess_scores = staticmethod(audit.assess_scores)
    assess_gain = staticmethod(audit.assess_gain)

    def __init__(self, run: "Run") -> None:
        self.run = run
        run.audit_state = self.state = run.audit_state or AuditState()
        if self.state.earlier is None:
            self.state.earlier = _own_figures(run.report)
        self.classes, self.objective = len(run.model.classes), run.model.objective

    def draw(self, size: int | None, precision: float | None, seed: int | None) -> np.ndarray:
        """Return rows to label, in the data's order, which hides what the models say of them."""
        state = self.state
        if state.seed is None:
            state.seed = int(np.random.default_rng().integers(2**32)) if seed is None else seed
        order = np.random.default_rng(state.seed).permutation(self.run.untrained())
        if precision is not None:
            rows = Thresholds(self).draw(order, size, precision)
        else:
            if not state.verdict.orders:
                strata = self.rows.stratum[order]
                state.verdict.orders = [
                    order[strata == each][:MOST_ROWS].tolist() for each in range(self._strata)
                ]
            rows = state.verdict.draw(size or _DEFAULT_SIZE)
        return np.sort(np.array(rows, dtype=int))

    def is_settled(self, answers: dict[int, int]) -> bool:
        """Whether the rest of the audit that `answers` began can change nothing that it is for."""
        before, self.state = self.state, deepcopy(self.state)
        self.state.record(answers)
        try:
            if self.state.precisions != before.precisions:
                return Thresholds(self).is_settled()
            if self.run.baseline is None:  # Such an audit is for the accuracy alone.
                return len(self.state.unanswered()) == 0
            return audit.is_settled(*self._comparison(), self.assess_gain)
        finally:
            self.state = before

    def add_test(
        self,
        fingerprints: np.ndarray,
        truth: np.ndarray,
        predictions: Predictions | Decisions,
        compared: Predictions | Decisions,
        notes: list[str],
        precision: float | None,
    ) -> list[str]:
        """Add the rows of a test file, each once however often it is given. Return notes on it."""
        state, swapped = self.state, self.run.replaced is not None
        own, baseline = (compared, predictions) if swapped else (predictions, compared)
        columns = truth, own.indices, baseline.indices, own.confidence, baseline.confidence
        copies: Counter[int] = Counter()
        added = {}
        for mark, *row in zip(*(each.tolist() for each in (fingerprints, *columns)), strict=True):
            copies[mark] += 1
            added[f"{mark}-{copies[mark]}"] = TestRow._make([*row, swapped])

        others, right = [k for k in state.tests if k not in added], predictions.indices == truth
        earlier, remarks = self.test_rows(others), []
        if others and _are_apart(right, earlier.own == earlier.truth):
            state.tests, state.precisions = {}, []
            remarks.append(
                "The model does so differently on this file that the earlier test rows cannot be "
                "of the same kind. They are set aside, and so is any threshold."
            )
        elif others or state.answers:
            remarks.append(
                f"On the latest test file alone, {right.mean():.1%} of the rows are right."
            )
        kept = state.test_notes if state.tests.keys() - added.keys() else []
        state.test_notes = list(dict.fromkeys(kept + notes))
        state.tests |= added
        self.__dict__.pop("tests", None)
        return remarks + Thresholds(self).add_test(list(added), precision)

    def apply(self, notes: Sequence[str] = ()) -> None:
        """Put what all checked rows show into the report, and the threshold into the model.

        If an audit finds the other model better, that becomes the run's.
        """
        run, state = self.run, self.state
        taken, notes = state.taken(), [*state.test_notes, *notes]
        if not (state.tests or len(taken)):
            return
        if len(taken) and state.tests and (problem := self._missing_rows()):
            taken = taken[:0]
            notes.append(f"The audits are left out of these figures. {problem}")
        test = self._assess_tests() if state.tests else None
        if len(taken) == 0:
            assert test is not None
            found, pool, checked = test, self.tests, self.tests
        else:
            pool, checked = self._with_tests(self.rows, taken)
            pool, checked = (self._by_confidence(rows) for rows in (pool, checked))
            found = self._assess_all(pool, checked, test)
            if found.outcome == "hurt" and state.verdict.looks:
                self._switch()
                type(self)(run).apply(notes[len(state.test_notes) :])
                return

        report = run.report.reassessed(self._turned(test)) if test else run.report
        report = report.reassessed(self._turned(replace(found, notes=found.notes + notes)))
        levels, answered = report["acceptance"], checked[~checked.skipped]
        if levels:
            edges = np.array([level["confidence"] for level in levels[::-1]])
            rates = error_rates(pool, answered, edges, found.accuracy.estimate)
            report.facts["acceptance"] = corrected_acceptance(levels, rates[::-1])
        run.report = report
        Thresholds(self).apply()

    @cached_property
    def rows(self) -> Rows:
        """Every row of the run, without answers, in the strata of a verdict's audit."""
        run, own = self.run, self.run.predictions.indices
        other = run.classes_by(run.replaced or run.baseline or run.model)
        # Rows were drawn by the baseline itself, though its student may now be the run's model.
        drawn_by = run.classes_by(run.baseline) if run.replaced else own
        confidence, truth = rounded(run.predictions.confidence), np.full(len(own), UNLABELED)
        return Rows(own, other, confidence, truth, self._stratum(drawn_by, other))

    @cached_property
    def tests(self) -> Rows:
        """All test rows."""
        return self.test_rows(list(self.state.tests))

    def test_rows(self, keys: list[str]) -> Rows:
        """Return these test rows."""
        table = np.array([self.state.tests[key] for key in keys], dtype=object).reshape(-1, 6)
        truth, own, other = table[:, :3].astype(self.code_type).T
        confidence = table[:, 3]
        if self.run.replaced:
            own, other, confidence = other, own, table[:, 4]
        return Rows(own, other, rounded(confidence), truth, self._stratum(own, other))

    def truth(self, rows: np.ndarray) -> np.ndarray:
        """Return the answer for each row, or UNLABELED."""
        answers = [self.state.answers.get(row, UNLABELED) for row in rows.tolist()]
        return np.array(answers, self.code_type)

    @property
    def _strata(self) -> int:
        """The F1 of a rare class needs its rows, of which a draw among all would find none."""
        has_positive = self.objective.metric == "f1" and self.objective.positive is not None
        return len(self.state.verdict.orders) or (3 if has_positive else 2)

    def _stratum(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        is_positive = (own == self.objective.positive) & (self._strata == 3)
        return np.select(
            [own != other, is_positive], [_DIFFERING, _AGREEING_ON_POSITIVE], _AGREEING
        )

    def _by_confidence(self, rows: Rows) -> Rows:
        """Split the strata wherever a precision audit began to draw."""
        stratum, thresholds = rows.stratum, Thresholds(self)
        for draws in self.state.precisions:
            if draws.taken:
                stratum = 2 * stratum + thresholds.could_draw(rows, draws.lowest)
        return replace(rows, stratum=stratum)

    def _with_tests(self, rows: Rows, taken: np.ndarray) -> tuple[Rows, Rows]:
        """The pool and its checked rows, both with the test rows that are not among `taken`."""
        audited = set(self.run.record.fingerprints[taken].tolist())
        tests = self.tests[~np.array([mark_of(key) in audited for key in self.state.tests], bool)]
        answered = replace(rows[taken], truth=self.truth(taken))
        return rows[self.run.untrained()] + tests, answered + tests

    def _comparison(self) -> tuple[Rows, Rows, int, Any, int]:
        """The arguments of `audit.assess_gain`. A precision audit has too few rows that differ."""
        run, verdict, rows = self.run, self.state.verdict, self.rows
        if run.replaced:  # The verdict stays one on the baseline itself, not on its student.
            rows = replace(rows, own=run.classes_by(run.baseline))
        looks = len({look[_DIFFERING] for look in verdict.looks} - {0})
        pool, checked = self._with_tests(rows, np.array(verdict.taken, dtype=int))
        return pool, checked, self.classes, self.objective, looks

    def _assess_tests(self) -> Assessment:
        rows, scores = self.tests, None
        if self.classes == 2:
            second = np.where(rows.own == 1, rows.confidence, 1 - rows.confidence)
            scores = np.c_[1 - second, second]
        other = rows.baseline if self.run.baseline else None
        return assess_on_test(rows.truth, rows.own, other, self.classes, [], self.objective, scores)

    def _assess_all(self, pool: Rows, checked: Rows, test: Assessment | None) -> Assessment:
        verdict, earlier = self.state.verdict, self._turned(_assessment_of(self.state.earlier))
        found = self.assess_scores(pool, checked, self.classes, self.objective)
        is_partial = bool(np.isin(pool.stratum, checked.stratum).mean() < 0.98)
        found = (
            audit.with_test(found, test) if test else audit.with_earlier(found, earlier, is_partial)
        )
        if not verdict.looks:
            return replace(found, gain=(test or earlier).gain)
        differing = np.sum(self.rows.stratum[self.run.untrained()] == _DIFFERING)
        found = replace(found, is_final=bool(verdict.reach[_DIFFERING] >= differing))
        if self.run.baseline is None:
            return found
        return replace(found, gain=self.assess_gain(*self._comparison()))

    def _turned(self, assessment: Assessment) -> Assessment:
        """A report is on the fitted model, even while the baseline is the run's."""
        return assessment.reversed() if self.run.replaced else assessment

    def _switch(self) -> None:
        run = self.run
        if run.model.threshold:
            progress.notice("The threshold is withdrawn, since it was for the other model.")
        self.state.precisions = []
        winner, loser = run.replaced or run.baseline, replace(run.model, threshold=None)
        run.replaced = None if run.replaced else loser
        run.task.switch_model(run, winner)

    def _missing_rows(self) -> str:
        """Why the run's rows cannot be had, which a test alone does not need."""
        try:
            self.run.untrained()
        except FewLabelError as error:
            return str(error)
        return ""


def _are_apart(right: np.ndarray, other_right: np.ndarray) -> bool:
    """Whether the intervals of two samples' accuracies do not even overlap."""
    ends = np.array([wilson(float(each.mean()), len(each)) for each in (right, other_right)])
    return bool(ends[:, 0].max() > ends[:, 1].min())


def _own_figures(report: Report) -> dict[str, Any]:
    """The figures that no stored row stands behind: of cross-validation, or a format-1 test."""
    verdict = report["verdict"]
    if verdict["basis"] == "audit" or report["uses_baseline"]:
        return {key: report["comparison"][key] for key in ("accuracy", "baseline_accuracy")}
    gain = {"estimate": verdict["gain"], "interval": verdict["interval"]}
    return {key: report[key] for key in audit.SCORES if key in report} | {"gain": gain}


def _assessment_of(figures: dict[str, Any] | None) -> Assessment:
    estimates: dict[str, Any] = {
        key: Estimate(each["estimate"], each["interval"] and tuple(each["interval"]))
        for key, each in (figures or {}).items()
    }
    return Assessment("cross-validation", **estimates)
