"""From a dataset to a model, a prediction for every row, and the report."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel.core import progress
from fewlabel.core.stored import flatten, rebuild
from fewlabel.data import Dataset
from fewlabel.encoders import Block, choose_encoders, encode, readable_rows
from fewlabel.estimators.assessing import assess_fit
from fewlabel.estimators.auto import Lineup, fit_candidates
from fewlabel.estimators.clock import Clock
from fewlabel.estimators.cross_validation import Candidate, CrossValidation
from fewlabel.estimators.model import Blend, Model, Predictions, Viewed
from fewlabel.estimators.novelty import Novelty
from fewlabel.estimators.settings import Settings
from fewlabel.estimators.training_rows import TrainingRows
from fewlabel.evaluation.folds import assign_folds
from fewlabel.evaluation.shares import Shares, unseen_share
from fewlabel.methods import LabelsOnly
from fewlabel.report import Report, build_report


@dataclass(frozen=True)
class Fit:
    model: Model
    predictions: Predictions  # the model's own, for labeled rows too
    report: Report


def fit_model(dataset: Dataset, settings: Settings, clock: Clock, name: str | None = None) -> Fit:
    progress.notice(*dataset.notes)
    inputs, seed = dataset.inputs, settings.seed
    encoders = choose_encoders(inputs, dataset.labeled, settings.encoders)
    clock.warn_if_encoding_is_too_slow(encoders, inputs)
    blocks = encode(encoders, inputs)

    rows = TrainingRows.of(dataset, readable_rows(blocks), seed)
    labels = dataset.labels[rows.labeled]
    validation = CrossValidation(labels, assign_folds(labels, rows.units, seed))
    deadline = clock.deadline_for_candidates()
    lineup = fit_candidates(settings.method, blocks, rows, validation, deadline, seed)
    shares = _shares(lineup.own, validation)
    main = lineup.benches[0]
    model = Model(
        inputs.schema,
        dataset.classes.tolist(),
        dataset.classes.dtype.str,
        encoders,
        _blend(lineup.own, validation, lineup.uses_pool_prior(shares)),
        _blend(lineup.baseline, validation, pool_prior=False) if lineup.baseline else None,
        Novelty.fit(main.view, main.space),
        np.unique(rows.fingerprints),
    )

    predictions = _label_all(model, lineup, blocks, rows)
    assessment, candidates = assess_fit(model, predictions, lineup, validation, rows, shares)
    report = build_report(
        name=name,
        method=settings.method.name,
        baseline=LabelsOnly.name if lineup.baseline else None,
        encoders=[encoder.label for encoder in encoders],
        dataset=dataset,
        probabilities=predictions.probabilities,
        vectors=lambda some: Viewed(blocks, some)[main.view].vectors,
        shares=shares.estimate,
        assessment=assessment,
        candidates=candidates,
        notes=predictions.notes(inputs) + lineup.notes,
        seed=seed,
    )
    # In its stored form, a model computes the same digits before saving as after loading.
    return Fit(rebuild(*flatten(model)), predictions, report)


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
