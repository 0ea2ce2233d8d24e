"""The fit of a method on frozen features, or of a blend of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewlabel.core.stored import flatten, rebuild
from fewlabel.data import Dataset
from fewlabel.encoders import Block, choose_encoders, encode, readable_rows
from fewlabel.estimators.assessing import assess_fit
from fewlabel.estimators.auto import Lineup, fit_candidates
from fewlabel.estimators.cross_validation import Candidate, CrossValidation
from fewlabel.estimators.job import Job, Outcome
from fewlabel.estimators.model import Blend, Model, Predictions, Viewed
from fewlabel.estimators.novelty import Novelty
from fewlabel.estimators.training_rows import TrainingRows
from fewlabel.evaluation.folds import assign_folds
from fewlabel.evaluation.shares import Shares, unseen_share
from fewlabel.methods import LabelsOnly


def fit_on_features(dataset: Dataset, job: Job) -> Outcome:
    inputs, settings, seed = dataset.inputs, job.settings, job.settings.seed
    encoders = choose_encoders(inputs, dataset.labeled, settings.encoders)
    job.clock.warn_if_encoding_is_too_slow(encoders, inputs)
    blocks = encode(encoders, inputs)

    rows = TrainingRows.of(dataset, readable_rows(blocks), seed)
    labels = dataset.labels[rows.labeled]
    validation = CrossValidation(labels, assign_folds(labels, rows.units, seed))
    deadline = job.clock.deadline_for_candidates()
    lineup = fit_candidates(settings.method, blocks, rows, validation, deadline, seed)
    shares = _shares(lineup.own, validation)
    main = lineup.benches[0]
    model = Model(
        inputs.schema,
        dataset.classes.tolist(),
        dataset.classes.dtype.str,
        encoders,
        _blend(lineup.own, validation, lineup.uses_pool_prior(shares)),
        Novelty.fit(main.view, main.space),
        np.unique(rows.fingerprints),
    )
    predictions = compared = _label_all(model, lineup, blocks, rows)
    if lineup.baseline:
        baseline = replace(model, blend=_blend(lineup.baseline, validation, pool_prior=False))
        model = replace(model, baseline=baseline)
        compared = _label_all(baseline, lineup, blocks, rows)

    differs = (predictions.indices != compared.indices)[rows.unlabeled]
    assessment, candidates = assess_fit(model, differs, lineup, validation, rows, shares)
    return Outcome(
        # In its stored form, a model computes the same digits before saving as after loading.
        rebuild(*flatten(model)),
        predictions,
        LabelsOnly.name,
        lambda some: Viewed(blocks, some)[main.view].vectors,
        shares,
        assessment,
        lineup.notes,
        candidates,
    )


def _shares(candidates: list[Candidate], validation: CrossValidation) -> Shares:
    mixer = validation.mixer(candidates).with_even_prior()
    pool = mixer.probabilities([candidate.on_pool for candidate in candidates])
    scores, truth = validation.held_out(candidates)
    return Shares.of_pool(pool, mixer.probabilities(scores), truth, validation.counts)


def _blend(candidates: list[Candidate], validation: CrossValidation, pool_prior: bool) -> Blend:
    return Blend(
        [candidate.view for candidate in candidates],
        [candidate.scorer for candidate in candidates],
        validation.mixer(candidates, pool_prior),
        unseen_share(validation.counts) if validation.is_possible else 0.0,
    )


def _label_all(
    model: Model, lineup: Lineup, blocks: Sequence[Block], rows: TrainingRows
) -> Predictions:
    """The rows that the methods learned from go first: their neighbors are known already."""
    predictions = Predictions.blank(blocks[0].values.shape[0], len(model.class_values))
    known = np.r_[rows.labeled, rows.pool][: len(lineup.benches[0].space)]
    viewed = Viewed(blocks, known)
    viewed.ready = {bench.view: bench.space.rows for bench in lineup.benches}
    model.fill(predictions, known, viewed)
    model.fill_rest(predictions, blocks)
    return predictions
