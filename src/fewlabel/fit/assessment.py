"""The cross-validated assessment of a fit and of its candidates."""

from dataclasses import replace

import numpy as np

from fewlabel.evaluation.assessment import Assessment, Estimate, MemberScore
from fewlabel.evaluation.coverage import covering_the_rest, domain_scores, uncovered_share
from fewlabel.evaluation.label_shift import LabelShift, class_weights, is_quota
from fewlabel.evaluation.objective import Objective
from fewlabel.evaluation.verdict import HeldOut
from fewlabel.fit.feature_spaces import FeatureSpace
from fewlabel.fit.members import Lineup
from fewlabel.fit.splits import FEWEST_CHECKED, Member, NestedSplits, Stack
from fewlabel.fit.training_rows import TrainingRows
from fewlabel.model.model import Predictions

_NOTABLE_COPIES = 0.2
_ON_PICKED = (
    "Added labels are no fair sample, so this accuracy rests partly on the model's own confidence. "
    "An audit or a test gives sharper figures."
)


def assess_fit(
    predictions: Predictions,
    differs: np.ndarray,
    lineup: Lineup,
    stack: Stack,
    validation: NestedSplits,
    rows: TrainingRows,
    shift: LabelShift,
    ground: FeatureSpace,
    remote: float,
    objective: Objective,
) -> tuple[Assessment, list[MemberScore]]:
    """`differs` marks the unlabeled rows on which the model and its baseline disagree.

    `remote` is the share of the pool that the open-set detector finds far from all labels.
    """
    # Suggested rows are picked for being hard, so they would put the accuracy far too low.
    checked = validation.checked & rows.fair
    unchecked = np.setdiff1d(np.arange(len(shift.shares)), validation.labels[checked])
    rests_on_names = len(validation.lacking) > 0 and shift.shares[unchecked].sum() > 0.3
    if validation.is_possible and checked.sum() >= FEWEST_CHECKED and not rests_on_names:
        held_out = HeldOut(
            validation.labels[checked], rows.units[checked], validation.counts, shift
        )
        fair = checked[validation.checked]

        def predicted(own: list[Member], baseline: list[Member]) -> np.ndarray:
            return validation.predict(own, baseline)[0][fair]

        own, chances = (each[fair] for each in validation.predict(lineup.own, lineup.baseline))
        baseline = predicted(lineup.baseline, []) if lineup.baseline else None
        assessment = held_out.assess(own, baseline, differs, objective, chances)
        assessment = replace(assessment, notes=assessment.notes + _notes(rows, held_out))
        accuracies = [held_out.accuracy(predicted([c], lineup.baseline)) for c in stack.candidates]
        pool = predictions.take(rows.probe)
        if (picked := 1 - rows.fair.mean()) and (pool.novelty <= 1).any():
            rise = picked * (
                pool.confidence[pool.novelty <= 1].mean() - assessment.accuracy.estimate
            )
            accuracy, alone, *accuracies = (
                _raised(each, rise, picked)
                for each in (assessment.accuracy, assessment.baseline_accuracy, *accuracies)
            )
            assessment = replace(assessment, accuracy=accuracy, baseline_accuracy=alone)
        if len(rows.probe) > 1:
            weights = class_weights(shift.shares, held_out.truth)
            vectors = np.vstack(
                [ground.space.rows.vectors[: len(checked)][checked], ground.probe.vectors]
            )
            domain = domain_scores(vectors, np.r_[own, pool.indices], len(own))
            margins, pool_margins = validation.margins(lineup.labels_only)
            shares = [
                uncovered_share(labeled, weights, unlabeled)
                for labeled, unlabeled in (
                    domain,
                    (margins[fair], pool_margins),
                    (-margins[fair], -pool_margins),
                )
            ]
            assessment = covering_the_rest(assessment, max(remote, *shares))
    else:
        note = (
            "Too few labels can be held out for checking. Most classes need two or more labeled "
            "rows that are neither duplicates nor of one group."
        )
        if not rows.fair.all():
            note = "Suggested rows are no fair sample, so they cannot say how good the model is."
        assessment, accuracies = (
            Assessment("none", notes=[note]),
            [Estimate()] * len(stack.candidates),
        )
    scored = zip(stack.candidates, stack.mixer.weights, accuracies, strict=True)
    return assessment, [MemberScore(c.name, c.method.uses_pool, float(w), a) for c, w, a in scored]


def _raised(figure: Estimate, shift: float, picked: float) -> Estimate:
    """Picks avoid the rows around a label, so holding one out leaves a gap that new rows lack."""
    if figure.estimate is None or figure.interval is None:
        return figure
    estimate, (low, high) = float(np.clip(figure.estimate + shift, 0, 1)), figure.interval
    return Estimate(estimate, (min(low, estimate), max(estimate, high + picked * (1 - high))))


def _notes(rows: TrainingRows, held_out: HeldOut) -> list[str]:
    notes = [] if rows.fair.all() else [_ON_PICKED]
    given = held_out.counts / held_out.counts.sum()
    if not is_quota(held_out.counts) and (held_out.shift.shares > 2 * given).any():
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
