"""The fit of a trained method, beside its supervised twin."""

from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np
from scipy.special import softmax

from fewlabel.core import processes, progress
from fewlabel.data import UNLABELED, Dataset
from fewlabel.data.images import open_image
from fewlabel.data.wording import counted
from fewlabel.encoders import Encoded, View
from fewlabel.encoders.scaling import Unscaled, fit_scaler
from fewlabel.estimators.job import Job, Outcome
from fewlabel.estimators.mixer import Mixer
from fewlabel.estimators.model import Blend, Model, Predictions
from fewlabel.estimators.novelty import Novelty
from fewlabel.estimators.teachers import Teacher
from fewlabel.estimators.training_rows import TrainingRows
from fewlabel.estimators.twins import Twins
from fewlabel.evaluation.assessment import Assessment
from fewlabel.evaluation.doubts import conflicts, contradicted
from fewlabel.evaluation.folds import assign_folds
from fewlabel.evaluation.shares import Shares
from fewlabel.evaluation.verdict import HeldOut
from fewlabel.methods import Supervised, TrainedMethod
from fewlabel.methods.geometry.scorers import LinearScorer
from fewlabel.methods.geometry.space import Space
from fewlabel.networks.trained import FEATURES, SCORES, TrainedNetwork

PLENTY, PLENTY_A_CLASS = 300, 20  # labels, from which a fifth are kept back for the verdict
_NOVELTY_ROWS = 2000


def fit_network(dataset: Dataset, job: Job, fit: Callable[[Dataset, Job], Outcome]) -> Outcome:
    """`fit` fits any method, since any may be a teacher."""
    method, seed = job.settings.method, job.settings.seed
    assert isinstance(method, TrainedMethod)
    if len(dataset.lacking):
        raise dataset.lack_of_labels(f"The method {method.name} cannot learn a class without.")
    rows = TrainingRows.of(dataset, len(dataset.inputs), seed).without(_unread(dataset), dataset)
    teacher = Teacher(method, job, fit)
    kept_back = _kept_back(dataset, rows, method, job, may=not teacher.is_fitted_elsewhere)
    held, trained = rows.labeled[kept_back], rows.labeled[~kept_back]
    taught = replace(dataset, labels=dataset.labels.copy())
    taught.labels[held] = UNLABELED

    twins = Twins(taught, trained, rows.pool, method, job, teacher)
    own, twin = twins.train()
    labeled = np.arange(len(dataset.inputs)) if job.labels_all else held
    model, predictions, encoded = _modeled(own, dataset, rows, twins.rows, held, labeled)
    counts = np.bincount(dataset.labels[rows.labeled])
    on_pool, on_held = (
        softmax(encoded.take(some)[SCORES].values - np.log(counts), axis=1)
        for some in (rows.probe, held)
    )
    shares = Shares.of_pool(on_pool, on_held, dataset.labels[held], counts)
    if dataset.shares is not None:
        shares = Shares(dataset.shares, [])

    compared = predictions
    if twin is not None:
        some = labeled if len(held) else held  # Only a verdict needs its guesses.
        unprobed = replace(rows, probe=held)
        baseline, compared, _ = _modeled(twin, dataset, unprobed, trained, held, some)
        model = replace(model, baseline=baseline)
    assessment = Assessment("none", notes=[_why_unchecked(method, teacher)])
    if len(held):
        assessment = HeldOut(dataset.labels[held], rows.units[kept_back], counts, shares).assess(
            predictions.indices[held],
            compared.indices[held] if twin else None,
            (predictions.indices != compared.indices)[rows.unlabeled],
        )
    notes = twins.notes + teacher.notes(predictions.indices[twins.rows])
    if len(held):
        notes.append(
            f"{counted(len(held), 'labeled row')} were kept out of training, for the verdict. "
            "To train on them too, use --set holdout=false."
        )
    return Outcome(
        model,
        predictions,
        Supervised.name,
        shares,
        assessment,
        notes,
        conflicts=conflicts(rows.labeled, dataset.labels[rows.labeled], rows.fingerprints),
        doubts=contradicted(held, dataset.labels[held], predictions.probabilities[held]),
        curves=[asdict(curve) for curve in twins.curves],
        checkpoints=twins.own.checkpoints,
        encoded=encoded,
    )


def _unread(dataset: Dataset) -> np.ndarray:
    images = dataset.inputs.images or []

    def unread(rows: np.ndarray) -> np.ndarray:
        return rows[np.array([open_image(images[row], 1) is None for row in rows], bool)]

    parts = np.array_split(np.arange(len(images)), processes.count())
    return np.concatenate([np.flatnonzero(dataset.inputs.empty), *processes.shared(unread, parts)])


def _kept_back(
    dataset: Dataset, rows: TrainingRows, method: TrainedMethod, job: Job, may: bool
) -> np.ndarray:
    """A mask of the labeled rows: one fold, less the units that a class cannot do without."""
    labels = dataset.labels[rows.labeled]
    has_plenty = len(labels) >= max(PLENTY, PLENTY_A_CLASS * len(dataset.classes))
    usual = has_plenty and job.wants_verdict and not job.test_rows
    wanted = usual if method.holdout is None else method.holdout
    kept = (assign_folds(labels, rows.units, job.settings.seed) == 0) & bool(wanted and may)
    kept &= ~np.isin(rows.units, rows.units[~rows.fair])
    kept &= ~np.isin(rows.units, rows.units[~np.isin(labels, labels[~kept])])
    return kept & (len(np.unique(labels[kept])) > 1)


def _why_unchecked(method: TrainedMethod, teacher: Teacher) -> str:
    if teacher.is_fitted_elsewhere:
        return "The teacher may have seen any of the labels, so none can check the student."
    if method.holdout:
        return "Too few labels could be kept back for checking. Label five or more of each class."
    if method.holdout is not None:
        return "All labels went into training, so none was left for checking."
    return (
        f"A network is trained only once, so labels are kept back for checking only if there are "
        f"at least {PLENTY} of them, and {PLENTY_A_CLASS} a class."
    )


def _modeled(
    network: TrainedNetwork,
    dataset: Dataset,
    rows: TrainingRows,
    trained: np.ndarray,
    held: np.ndarray,
    labeled: np.ndarray,
) -> tuple[Model, Predictions, Encoded]:
    """The model of a network, with its predictions for the rows to be `labeled`."""
    inputs, classes = dataset.inputs, len(dataset.classes)
    sample = trained[:: 1 + len(trained) // _NOVELTY_ROWS]
    encoded = Encoded.holding([network], inputs, np.r_[sample, held, rows.probe])
    usual = encoded.take(sample)
    features = View("", [FEATURES], [fit_scaler(usual[FEATURES], seed=0)])
    # The network has learned the class shares itself, so the mixer only sets a temperature.
    scores = encoded.take(held)[SCORES].values
    typical = [scores if len(held) else usual[SCORES].values]
    mixer = Mixer.fit([scores], dataset.labels[held], typical, np.ones(classes), np.ones(1))
    if dataset.shares is not None:
        mixer = replace(mixer, prior=dataset.shares / np.bincount(dataset.labels[rows.labeled]))
    as_they_are = LinearScorer(None, np.eye(classes, dtype=np.float32), np.zeros(classes))
    model = Model(
        inputs.schema,
        dataset.classes.tolist(),
        dataset.classes.dtype.str,
        [network],
        Blend([View("", [SCORES], [Unscaled()])], [as_they_are], mixer, unseen=0.0),
        Novelty.fit(features, Space(features.vectors(usual), seed=0)),
        np.unique(rows.fingerprints),
    )
    predictions, is_held = Predictions.blank(len(inputs), classes), np.isin(labeled, encoded.held)
    with progress.hidden():
        model.fill(predictions, encoded, labeled[is_held])
    model.fill(predictions, encoded, labeled[~is_held])
    return model, predictions, encoded
