"""The fit of a method on frozen features, or of a blend of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewlabel.core import progress
from fewlabel.core.stored import flatten, rebuild
from fewlabel.data import Dataset
from fewlabel.data.wording import listed
from fewlabel.encoders import Block, Encoder, choose_encoders, encode, readable_rows
from fewlabel.encoders.pretrained import TextModel
from fewlabel.estimators.assessing import assess_fit
from fewlabel.estimators.auto import Lineup, fit_candidates
from fewlabel.estimators.cross_validation import Candidate, CrossValidation
from fewlabel.estimators.grounds import Names
from fewlabel.estimators.job import Job, Outcome
from fewlabel.estimators.model import Blend, Model, Predictions, Viewed
from fewlabel.estimators.novelty import Novelty
from fewlabel.estimators.training_rows import TrainingRows
from fewlabel.estimators.tuning import fine_tune, tunable_model
from fewlabel.evaluation.folds import assign_folds
from fewlabel.evaluation.shares import Shares, unseen_share
from fewlabel.methods import LabelsOnly
from fewlabel.methods.blends import ON_TUNED_FEATURES, BlendMethod


def fit_on_features(dataset: Dataset, job: Job) -> Outcome:
    inputs, settings, seed = dataset.inputs, job.settings, job.settings.seed
    method = settings.method
    if not (isinstance(method, BlendMethod) and method.names):
        dataset = replace(dataset, wordings=[])
    encoders = _encoders(dataset, settings.encoders)
    job.clock.warn_if_encoding_is_too_slow(encoders, inputs)
    blocks = encode(encoders, inputs)
    with progress.hidden():
        names = Names.encoded(dataset.wordings, encoders)

    rows = TrainingRows.of(dataset, readable_rows(blocks), seed)
    labels = dataset.labels[rows.labeled]
    folds = assign_folds(labels, rows.units, seed)
    validation = CrossValidation(labels, folds, len(dataset.classes))
    deadline = job.clock.deadline_for_candidates()
    lineup = fit_candidates(method, blocks, rows, names, validation, deadline, seed)
    if base := _worth_tuning(job, encoders, lineup, validation):
        if tuned := fine_tune(base, dataset, rows, validation, len(blocks), deadline, seed):
            encoders, blocks = [*encoders, tuned.encoder], [*blocks, tuned.block]
            lineup = lineup.with_tuned(tuned)
        else:
            lineup.notes.append("The time limit left out fine-tuning, as --effort fast does.")
    shares = _shares(lineup.own, validation)
    main = lineup.grounds[0]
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
        lineup.notes + _on_names(dataset, lineup.apt_names),
        candidates,
    )


def _encoders(dataset: Dataset, asked: list[str]) -> list[Encoder]:
    if len(dataset.lacking) == 0:
        return choose_encoders(dataset.inputs, dataset.labeled, asked)
    if not dataset.inputs.texts or dataset.inputs.images is not None:
        raise dataset.lack_of_labels("Only texts can be sorted by a class's name.")
    if not dataset.wordings:
        raise dataset.lack_of_labels("Only auto and labels-only can learn a class by its name.")
    if not all(dataset.wordings[index] for index in dataset.lacking):
        raise dataset.lack_of_labels("A class without one needs a name or description in words.")
    if sum(map(bool, dataset.wordings)) < 2:
        raise dataset.lack_of_labels("Its name helps only if other classes are described too.")
    if dataset.inputs.table is not None:
        progress.notice("Some classes have only a name, so only the text is used.")
    return choose_encoders(replace(dataset.inputs, table=None), dataset.labeled, asked)


def _worth_tuning(
    job: Job, encoders: list[Encoder], lineup: Lineup, validation: CrossValidation
) -> TextModel | None:
    """Judged without the pool, so that auto's baseline is just what labels-only fits."""
    method = job.settings.method
    may = job.settings.effort == "full" and isinstance(method, BlendMethod)
    if not (
        may
        and validation.is_possible
        and any(c.method.name in ON_TUNED_FEATURES for c in lineup.labels_only)
    ):
        return None
    if (model := tunable_model(encoders)) is None:
        return None
    right = validation.predictions(lineup.labels_only) == validation.labels[validation.checked]
    return model if right.mean() < method.get_params()["tune_below"] else None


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
    if lineup.baseline:
        known = np.r_[rows.labeled, rows.pool]
        viewed = Viewed(blocks, known)
        viewed.ready = {ground.view: ground.space.rows for ground in lineup.grounds}
        model.fill(predictions, known, viewed)
    model.fill_rest(predictions, blocks)
    return predictions


def _on_names(dataset: Dataset, apt: np.ndarray | None) -> list[str]:
    if apt is None:
        return []
    if not apt.any():
        return ["The classes' names do not fit the labeled texts, so they were not used."]
    others = f", except {listed(dataset.classes[~apt])}" if not apt.all() else ""
    return [f"What the classes' names say was used as evidence too{others}."]
