"""The fit of a classifier, from a dataset to a model and its assessment."""

from dataclasses import replace
from functools import partial

import numpy as np

from fewlabel.core import processes
from fewlabel.core.stored import flatten, rebuild
from fewlabel.data import Dataset
from fewlabel.data.schema.traces import without_trace_words
from fewlabel.encoders import FeatureStore
from fewlabel.evaluation.assessment import Assessment
from fewlabel.evaluation.label_issues import conflicts
from fewlabel.fitting.assessment import assess, label_issues
from fewlabel.fitting.context import FitContext, FitResult
from fewlabel.fitting.duplicates import without_near_duplicates
from fewlabel.fitting.encoding import encode_training_rows
from fewlabel.fitting.feature_spaces import timeless
from fewlabel.fitting.fine_tuning import with_fine_tuned
from fewlabel.fitting.members import fit_members
from fewlabel.fitting.models import classifier, served_form, stacked_model
from fewlabel.fitting.multilabel.pipeline import fit_label_sets
from fewlabel.fitting.open_set import fit_open_set
from fewlabel.fitting.positive_unlabeled import with_pseudo_negatives
from fewlabel.fitting.second_encoder import SecondEncoder
from fewlabel.fitting.splits import NestedSplits
from fewlabel.fitting.stacking import Stacking, share_judges
from fewlabel.fitting.teachers.answers import TeacherAnswers, folds_without_examples
from fewlabel.fitting.teachers.base import Teacher
from fewlabel.fitting.teachers.choice import choose_teachers
from fewlabel.fitting.teachers.scores import teacher_scores
from fewlabel.fitting.training_rows import TrainingRows
from fewlabel.methods import LabelsOnly


def fit_classifier(dataset: Dataset, context: FitContext) -> FitResult:
    """Check and encode the rows, fit the method, and label every row."""
    inputs, notes = without_trace_words(dataset.inputs, dataset.labels)
    context.notes.extend(notes)
    dataset = replace(dataset, inputs=inputs)
    if context.config.trains_a_network:
        from fewlabel.fitting.trained.pipeline import fit_network  # imports torch

        result = fit_network(dataset, context, fit_classifier)
    else:
        dataset = replace(dataset, wordings=context.config.wordings(dataset))
        chosen: list[Teacher] = []  # before any encoding, so that a faulty one is found at once
        processes.on_first(lambda: chosen.extend(choose_teachers(dataset, context)))
        rows, encoded, second = encode_training_rows(dataset, context)
        fit = fit_label_sets if dataset.is_multilabel else partial(fit_on_features, second=second)
        result = processes.on_first(lambda: fit(dataset, rows, encoded, context, chosen))
        result = replace(result, encoded=encoded)
        if context.labels_all:
            rest = np.delete(np.arange(len(inputs)), encoded.in_memory)
            model = result.model
            model.predict_into(result.predictions, FeatureStore(model.encoders, inputs), rest)
    return replace(result, conflicts=conflicts(dataset))


def fit_on_features(
    given: Dataset,
    rows: TrainingRows,
    frozen: FeatureStore,
    context: FitContext,
    chosen: list[Teacher],
    second: SecondEncoder | None,
) -> FitResult:
    """Teachers, members, stacker, label shift and open set, student, assessment."""
    objective, seed = context.config.objective(given), context.config.seed
    # What all splits share must not depend on the labels' choice of encoders.
    first = frozen.without(second.encoder) if second else frozen
    dataset, rows = given, without_near_duplicates(given, rows, first, context)
    answers = [TeacherAnswers(t, dataset, rows, first, seed) for t in chosen]
    if objective.one_vs_rest:
        dataset, rows = with_pseudo_negatives(dataset, rows, first, answers, seed)
    labels = dataset.labels[rows.labeled]
    folds = folds_without_examples(dataset, rows, answers, seed)
    # Pairs of folds serve the assessment, and each fold's decision on fine-tuning.
    nested = context.wants_verdict or bool(context.config.method.get_params().get("tune_below"))
    splits = NestedSplits(labels, folds, rows.at_random, len(dataset.classes), nested)
    stacking = Stacking(splits, objective, dataset.shares)

    dissent = second.dissent(first, rows, splits) if second else None
    own, baseline = fit_members(dataset, frozen, rows, splits, answers, dissent, context)
    space = timeless([m.space for m in own if m.uses_pool or not baseline])[0]
    teachers = teacher_scores(space, answers, rows, splits)
    own, baseline, encoded = with_fine_tuned(
        own, baseline, dataset, frozen, rows, stacking, context
    )

    stack = stacking.stack(own, baseline, splits.whole)
    shift = stacking.label_shift(share_judges(own, baseline, splits.whole) or own, splits.whole)
    if context.config.classes or not splits.is_possible:  # A list of the classes is complete.
        shift = replace(shift, unseen=0.0)
    open_set, remote = fit_open_set(space, splits, shift.shares) if baseline else (None, 0.0)
    blend = stacked_model(stack, space, shift.unseen, open_set)

    student = served_form(blend, stack, encoded, rows, labels, context)
    model = classifier(given, list(encoded.encoders), student, shift, context)
    if baseline:
        alone = stacked_model(stacking.stack(baseline, [], splits.whole), space, shift.unseen, None)
        model = replace(model, baseline=replace(model, predictor=alone))
    model = rebuild(*flatten(model))  # so that it gives the same digits before saving as after
    if not context.wants_verdict:
        predictions, unassessed = (
            model.predict_encoded(encoded, encoded.in_memory),
            Assessment("none"),
        )
        return FitResult(model, predictions, LabelsOnly.name, shift, unassessed, context.notes)

    predictions, assessment, scores = assess(
        model, own, baseline, stacking, shift, remote, rows, first, encoded
    )
    issues = label_issues(own, stacking, rows)
    facts = assessment, context.notes, scores, issues
    return FitResult(model, predictions, LabelsOnly.name, shift, *facts, teachers=teachers)
