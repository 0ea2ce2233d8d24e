"""The fit of a method on frozen features, or of a blend of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewlabel.core import processes, progress
from fewlabel.core.stored import flatten, rebuild
from fewlabel.data import Dataset
from fewlabel.data.wording import counted, listed
from fewlabel.encoders import Encoded, Encoder, choose_encoders
from fewlabel.encoders.pretrained import TextModel
from fewlabel.estimators.assessing import assess_fit
from fewlabel.estimators.auto import Lineup, fit_candidates, wants_pool
from fewlabel.estimators.clock import Budget, Pace
from fewlabel.estimators.cross_validation import Candidate, CrossValidation, Guide
from fewlabel.estimators.grounds import Names, lay_out
from fewlabel.estimators.job import Job, Outcome
from fewlabel.estimators.model import Blend, Model, Predictions, Viewed
from fewlabel.estimators.novelty import Novelty
from fewlabel.estimators.screening import Screened, screen_pool
from fewlabel.estimators.training_rows import TrainingRows, usual_pool
from fewlabel.estimators.tuning import fine_tune, tunable_model
from fewlabel.evaluation.doubts import Doubt, conflicts, contradicted
from fewlabel.evaluation.folds import assign_folds
from fewlabel.evaluation.shares import Shares, Skew, unseen_share
from fewlabel.methods import LabelsOnly
from fewlabel.methods.blends import ON_TUNED_FEATURES, BlendMethod


def fit_on_features(dataset: Dataset, job: Job) -> Outcome:
    inputs, method = dataset.inputs, job.settings.method
    if not (isinstance(method, BlendMethod) and method.names):
        dataset = replace(dataset, wordings=[])
    encoders = _encoders(dataset, job.settings.encoders)
    usual, blank = usual_pool(len(dataset.classes)), len(inputs) - len(dataset.labeled)
    wanted = min(method.get_params().get("pool_rows") or usual, blank) * wants_pool(method)
    pace = processes.on_first(lambda: Pace.timed(encoders, inputs, job.test_rows, job.clock))
    most, notes = processes.on_first(lambda: pace.planned(wanted, job.clock))

    rows = TrainingRows.of(dataset, most, job.settings.seed)
    used = np.r_[rows.labeled, rows.pool, rows.probe]
    is_small = blank <= usual and job.labels_all
    encoded = Encoded.holding(encoders, inputs, np.arange(len(inputs)) if is_small else used)
    rows = rows.without(np.setdiff1d(encoded.held, encoded.readable), dataset)
    budget = pace.budget(job.clock, len(encoded.held), len(rows.pool))
    outcome = processes.on_first(lambda: _fit_held_rows(dataset, encoded, rows, job, budget))
    if job.labels_all:
        model, rest = outcome.model, np.setdiff1d(np.arange(len(inputs)), encoded.held)
        model.fill(outcome.predictions, Encoded(model.encoders, inputs), rest)
    return replace(outcome, encoded=encoded, notes=notes + outcome.notes)


def _fit_held_rows(
    dataset: Dataset, encoded: Encoded, rows: TrainingRows, job: Job, budget: Budget
) -> Outcome:
    method, seed = job.settings.method, job.settings.seed
    with progress.hidden():
        names = Names.encoded(dataset.wordings, encoded.encoders)
    labels = dataset.labels[rows.labeled]
    folds = assign_folds(labels, rows.units, seed)
    validation = CrossValidation(labels, folds, len(dataset.classes), dataset.shares)
    screened, lacking = None, validation.lacking
    if wants_pool(method) and len(rows.pool) > (len(dataset.classes) if len(lacking) else 0):
        may_leave_out = method.get_params().get("drop_foreign", False)
        screened = screen_pool(encoded, rows, names, validation, may_leave_out, seed)
        rows = screened.rows
    # Even scaling learns from rows, so whatever uses no pool gets views of its own.
    alone = lay_out(encoded, rows.labeled, rows.probe, names, lacking, seed)
    lineup = fit_candidates(method, alone, screened.grounds if screened else [], validation, budget)
    if base := _worth_tuning(job, encoded.encoders, lineup, validation):
        deadline = lineup.budget.deadline
        if tuned := fine_tune(base, dataset, rows, validation, encoded, deadline, seed):
            encoded = encoded.joined(tuned.encoded)
            lineup = lineup.with_tuned(tuned)
        else:
            lineup.notes.append("The time limit left out fine-tuning, as --effort fast does.")
    shares = _shares(lineup, validation)
    guide = lineup.guide(shares, bool(screened and screened.left_out))
    main = lineup.grounds[0]
    model = Model(
        dataset.inputs.schema,
        dataset.classes.tolist(),
        dataset.classes.dtype.str,
        list(encoded.encoders),
        _blend(lineup.own, validation, guide),
        screened.novelty if screened else Novelty.fit(main.view, main.space),
        np.unique(rows.fingerprints),
        doubts_novel=bool(lineup.baseline),
    )
    predictions = compared = _label_held(model, lineup, encoded, rows)
    if lineup.baseline:
        blend = _blend(lineup.baseline, validation, None)
        baseline = replace(model, blend=blend, doubts_novel=False)
        model = replace(model, baseline=baseline)
        compared = _label_held(baseline, lineup, encoded, rows)

    unlabeled = np.intersect1d(rows.unlabeled, encoded.held)
    differs = predictions.take(unlabeled).indices != compared.take(unlabeled).indices
    usual = unlabeled[predictions.novelty[unlabeled] <= 1]
    confidence = predictions.probabilities[usual].max(axis=1)
    assessment, candidates = assess_fit(
        model, differs, confidence, lineup, validation, rows, shares, guide
    )
    return Outcome(
        # In its stored form, a model computes the same digits before saving as after loading.
        rebuild(*flatten(model)),
        predictions,
        LabelsOnly.name,
        shares,
        replace(assessment, notes=_on_foreign(screened) + assessment.notes),
        lineup.notes + _on_names(dataset, lineup.apt_names),
        candidates,
        conflicts(rows.labeled, labels, rows.fingerprints),
        _doubts(lineup, validation, rows),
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
    job: Job, encoders: Sequence[Encoder], lineup: Lineup, validation: CrossValidation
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


def _shares(lineup: Lineup, validation: CrossValidation) -> Shares:
    """The baseline's view counts as far as it sees a skew that the model does not."""
    if validation.shares is not None:
        return Shares(validation.shares, [])
    sides = lineup.own, lineup.labels_only
    pools = [validation.even_on_pool(side) for side in sides]
    mixers = [validation.mixer(side).with_even_prior() for side in sides]
    held = [m.probabilities(validation.held_out(s)[0]) for m, s in zip(mixers, sides, strict=True)]
    ours, theirs = (Skew.of(pool, validation.counts).evidence for pool in pools)
    lean = max(0, theirs - ours)
    pool, held_out = ((1 - lean) * own + lean * alone for own, alone in (pools, held))
    return Shares.of_pool(pool, held_out, validation.held_out(lineup.own)[1], validation.counts)


def _blend(candidates: list[Candidate], validation: CrossValidation, guide: Guide | None) -> Blend:
    return Blend(
        [candidate.view for candidate in candidates],
        [candidate.scorer for candidate in candidates],
        validation.mixer(candidates, guide),
        unseen_share(validation.counts) if validation.is_possible else 0.0,
    )


def _label_held(model: Model, lineup: Lineup, encoded: Encoded, rows: TrainingRows) -> Predictions:
    """The rows that the methods learned from go first: their neighbors are known already."""
    predictions = Predictions.blank(len(encoded.inputs), len(model.class_values))
    if lineup.baseline:
        known = np.r_[rows.labeled, rows.pool]
        viewed = Viewed(encoded.take(known))
        viewed.ready = {ground.view: ground.space.rows for ground in lineup.grounds}
        predictions.put(known, model.of_viewed(viewed))
    with progress.hidden():
        model.fill(predictions, encoded, encoded.held[~predictions.readable[encoded.held]])
    return predictions


def _doubts(lineup: Lineup, validation: CrossValidation, rows: TrainingRows) -> list[Doubt]:
    if not validation.is_possible:
        return []
    checked, chances = validation.checked, validation.probabilities(lineup.own)
    return contradicted(rows.labeled[checked], validation.labels[checked], chances)


def _on_foreign(screened: Screened | None) -> list[str]:
    if screened is None or screened.left_out == 0:
        return []
    return [
        f"{counted(screened.left_out, 'unlabeled row')} fit no labeled class, and taught the model "
        "nothing. These figures are for the other rows. If they do belong to your classes, your "
        "labels cover too little of the data: label some of them, or use --set drop_foreign=false."
    ]


def _on_names(dataset: Dataset, apt: np.ndarray | None) -> list[str]:
    if apt is None:
        return []
    if not apt.any():
        return ["The classes' names do not fit the labeled texts, so they were not used."]
    others = f", except {listed(dataset.classes[~apt])}" if not apt.all() else ""
    return [f"What the classes' names say was used as evidence too{others}."]
