"""The cross-validated assessment of a fit and of its candidates."""

from dataclasses import replace

import numpy as np

from fewlabel.estimators.auto import Lineup
from fewlabel.estimators.cross_validation import FEWEST_CHECKED, Candidate, CrossValidation, Guide
from fewlabel.estimators.model import Model
from fewlabel.estimators.training_rows import TrainingRows
from fewlabel.evaluation.assessment import Assessment, CandidateScore, Estimate
from fewlabel.evaluation.shares import Shares, is_quota
from fewlabel.evaluation.verdict import HeldOut

_NOTABLE_COPIES = 0.2
_ON_PICKED = (
    "Added labels are no fair sample, so this accuracy rests partly on the model's own confidence. "
    "An audit or a test gives sharper figures."
)


def assess_fit(
    model: Model,
    differs: np.ndarray,
    confidence: np.ndarray,
    lineup: Lineup,
    validation: CrossValidation,
    rows: TrainingRows,
    shares: Shares,
    guide: Guide | None,
) -> tuple[Assessment, list[CandidateScore]]:
    """`differs` marks the unlabeled rows on which the model and its baseline disagree.

    `confidence` is the model's, for those that are not novel.
    """
    # Suggested rows are picked for being hard, so they would put the accuracy far too low.
    checked = validation.checked & rows.fair
    if validation.is_possible and checked.sum() >= FEWEST_CHECKED:
        held_out = HeldOut(
            validation.labels[checked], rows.units[checked], validation.counts, shares
        )

        def predicted(candidates: list[Candidate], guide: Guide | None) -> np.ndarray:
            return validation.predictions(candidates, guide)[checked[validation.checked]]

        baseline = predicted(lineup.baseline, None) if lineup.baseline else None
        assessment = held_out.assess(predicted(lineup.own, guide), baseline, differs)
        notes = assessment.notes + _notes(rows, held_out) + [_ON_PICKED] * (not rows.fair.all())
        assessment = replace(assessment, notes=notes)
        accuracies = [held_out.accuracy(predicted([c], guide)) for c in lineup.own]
        if (picked := 1 - rows.fair.mean()) and len(confidence):
            shift = picked * (confidence.mean() - assessment.accuracy.estimate)
            own, alone, *accuracies = (
                _raised(each, shift, picked)
                for each in (assessment.accuracy, assessment.baseline_accuracy, *accuracies)
            )
            assessment = replace(assessment, accuracy=own, baseline_accuracy=alone)
    else:
        note = (
            "Too few labels can be held out for checking. Most classes need two or more labeled "
            "rows that are neither duplicates nor of one group."
        )
        assessment, accuracies = Assessment("none", notes=[note]), [Estimate()] * len(lineup.own)
    scored = zip(lineup.own, model.blend.mixer.weights, accuracies, strict=True)
    return assessment, [
        CandidateScore(c.name, c.method.uses_pool, float(w), a) for c, w, a in scored
    ]


def _raised(figure: Estimate, shift: float, picked: float) -> Estimate:
    """Picks avoid the rows around a label, so holding one out leaves a gap that new rows lack."""
    if figure.estimate is None or figure.interval is None:
        return figure
    estimate, (low, high) = float(np.clip(figure.estimate + shift, 0, 1)), figure.interval
    return Estimate(estimate, (min(low, estimate), max(estimate, high + picked * (1 - high))))


def _notes(rows: TrainingRows, held_out: HeldOut) -> list[str]:
    notes = []
    given = held_out.counts / held_out.counts.sum()
    if not is_quota(held_out.counts) and (held_out.shares.estimate > 2 * given).any():
        notes.append(
            "Some classes have far fewer labels than their share of the rows. "
            "More labels for those would improve both the model and this estimate."
        )
    if (copies := rows.copies / np.maximum(len(rows.unlabeled), 1)) >= _NOTABLE_COPIES:
        notes.append(
            f"{copies:.0%} of the unlabeled rows are copies of labeled ones. The estimate and the "
            "confidence are for rows that are not, so the model may do far better on the copies."
        )
    return notes
