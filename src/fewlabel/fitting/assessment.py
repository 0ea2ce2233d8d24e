"""Assesses a fit on features by its out-of-fold predictions."""

from dataclasses import replace

import numpy as np

from fewlabel.encoders import FeatureStore
from fewlabel.encoders.preprocessor import timeless_vectors
from fewlabel.evaluation.assessment import Assessment, Estimate, MemberScore
from fewlabel.evaluation.coverage import covering_the_rest, domain_scores, uncovered_share
from fewlabel.evaluation.label_issues import LabelIssue, contradicted
from fewlabel.evaluation.label_shift import LabelShift, class_weights, is_quota
from fewlabel.evaluation.verdict import HeldOut
from fewlabel.fitting.members import Member
from fewlabel.fitting.splits import FEWEST_CHECKED
from fewlabel.fitting.stacking import Stacking
from fewlabel.fitting.training_rows import TrainingRows
from fewlabel.model.model import Model
from fewlabel.model.predictions import Predictions

_NOTABLE_COPIES = 0.2
_MOST_BY_NAME_ALONE = 0.3  # of the pool, in classes that no held-out label checks


def assess(
    model: Model,
    own: list[Member],
    baseline: list[Member],
    stacking: Stacking,
    shift: LabelShift,
    remote: float,
    rows: TrainingRows,
    frozen: FeatureStore,
    encoded: FeatureStore,
) -> tuple[Predictions, Assessment, list[MemberScore]]:
    """The model's predictions for the encoded rows, its assessment, and its members' accuracy.

    `remote` is the share of the pool that the open-set detector finds far from all labels.
    `encoded` may add features to the `frozen` ones, which no label has shaped or chosen.
    """
    splits, predictions = stacking.splits, model.predict_encoded(encoded, encoded.in_memory)
    stack = stacking.stack(own, baseline, splits.whole)
    # Suggested rows are picked for being hard, so they would put the accuracy far too low.
    checked = splits.checked & splits.at_random
    accuracies = [Estimate()] * len(stack.members)
    if reason := _why_unchecked(stacking, checked, shift):
        assessment = Assessment("none", notes=[reason])
    else:
        counts = np.maximum(splits.counts(splits.whole.train), 1)  # A name counts as one.
        held_out = HeldOut(
            splits.labels[checked], rows.units[checked], counts, shift, splits.spared
        )
        predicted, probabilities = (each[checked] for each in stacking.predict(own, baseline))
        unlabeled = encoded.in_memory[np.isin(encoded.in_memory, rows.unlabeled)]
        compared = (
            model.baseline.predict_encoded(encoded, unlabeled) if model.baseline else predictions
        )
        assessment = held_out.assess(
            predicted,
            stacking.predict(baseline)[0][checked] if baseline else None,
            (predictions.indices != compared.indices)[unlabeled],
            model.objective,
            probabilities,
        )
        assessment = replace(assessment, notes=assessment.notes + _notes(rows, held_out))
        alone = (stacking.predict([member], baseline)[0][checked] for member in stack.members)
        accuracies = list(map(held_out.accuracy, alone))
        pool = predictions.take(rows.pool_sample)
        assessment, accuracies = _allowing_for_picks(assessment, accuracies, rows, pool)
        if len(rows.pool_sample) > 1:
            vectors = timeless_vectors(
                frozen.take(np.r_[rows.labeled[checked], rows.pool_sample]), seed=0
            )
            scores = [domain_scores(vectors, np.r_[predicted, pool.indices], len(predicted))]
            # The baseline's terms come from all labeled texts, which makes their margins differ.
            if all(block.form != "counts" for block in frozen.blocks):
                scores += _margin_scores(baseline or own, stacking, checked)
            weights = class_weights(shift.shares, held_out.truth)
            shares = (uncovered_share(labeled, weights, others) for labeled, others in scores)
            assessment = covering_the_rest(assessment, max(remote, *shares))
    members = zip(stack.members, stack.stacker.weights, accuracies, strict=True)
    scored = [MemberScore(m.name, m.uses_pool, float(w), a) for m, w, a in members]
    return predictions, assessment, scored


def label_issues(own: list[Member], stacking: Stacking, rows: TrainingRows) -> list[LabelIssue]:
    """The labels that their out-of-fold prediction contradicts."""
    splits = stacking.splits
    if not splits.is_possible or stacking.objective.one_vs_rest:
        return []
    checked, probabilities = splits.checked, stacking.predict(own)[1]
    return contradicted(rows.labeled[checked], splits.labels[checked], probabilities[checked])


def _why_unchecked(stacking: Stacking, checked: np.ndarray, shift: LabelShift) -> str:
    splits = stacking.splits
    by_name = shift.shares[splits.counts(checked) == 0].sum() if len(splits.lacking) else 0
    if stacking.objective.one_vs_rest:
        return (
            "Only one class has labels, so unlabeled rows unlike them stood in for the rest, and "
            "nothing can be checked. An audit or a test gives figures."
        )
    if splits.is_possible and checked.sum() >= FEWEST_CHECKED and by_name <= _MOST_BY_NAME_ALONE:
        return ""
    if not splits.at_random.all():
        return "Suggested rows are no fair sample, so they cannot say how good the model is."
    return (
        "Too few labels can be held out for checking. Most classes need two or more labeled "
        "rows that are neither duplicates nor of one group."
    )


def _margin_scores(
    members: list[Member], stacking: Stacking, checked: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Scores of labeled and unlabeled rows that show if only hard or only clear ones got labels."""
    splits = stacking.splits
    probabilities, rows = stacking.even_out_of_fold(members, splits.whole)
    labeled = probabilities[np.argsort(rows)][checked[np.sort(rows)]]
    pool = np.vstack(stacking.on_pool(members, splits.whole, splits.inner(splits.whole)))
    own, others = (np.diff(np.sort(each)[:, -2:])[:, 0] for each in (labeled, pool))
    return [(own, others), (-own, -others)]


def _allowing_for_picks(
    assessment: Assessment, accuracies: list[Estimate], rows: TrainingRows, pool: Predictions
) -> tuple[Assessment, list[Estimate]]:
    """Move the estimates toward the mean confidence, by the share of actively picked labels.

    Picks avoid the rows around a label, so holding that label out leaves a gap that new rows do
    not meet, and cross-validation comes out too low.
    """
    picked, confidence = 1 - rows.at_random.mean(), pool.confidence[pool.novelty <= 1]
    if picked == 0 or len(confidence) == 0:
        return assessment, accuracies
    rise = picked * (confidence.mean() - assessment.accuracy.estimate)

    def raised(figure: Estimate) -> Estimate:
        if figure.estimate is None or figure.interval is None:
            return figure
        estimate, (low, high) = float(np.clip(figure.estimate + rise, 0, 1)), figure.interval
        return Estimate(estimate, (min(low, estimate), max(estimate, high + picked * (1 - high))))

    names = ("accuracy", "baseline_accuracy", "f1", "baseline_f1")
    figures: dict = {name: raised(getattr(assessment, name)) for name in names}
    return replace(assessment, **figures), list(map(raised, accuracies))


def _notes(rows: TrainingRows, held_out: HeldOut) -> list[str]:
    notes = []
    if not rows.at_random.all():
        notes.append(
            "Added labels are no fair sample, so this accuracy rests partly on the model's own "
            "confidence. An audit or a test gives sharper figures."
        )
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
