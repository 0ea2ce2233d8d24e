"""The fit of a method that trains a network, and of its supervised baseline."""

from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np

from fewlabel.core import processes
from fewlabel.core.wording import counted
from fewlabel.data import UNLABELED, Dataset
from fewlabel.data.io.images import open_image
from fewlabel.encoders import FeatureStore, Preprocessor, choose_encoders
from fewlabel.encoders.scaling import Unscaled, fit_scaler
from fewlabel.evaluation.assessment import Assessment
from fewlabel.evaluation.folds import assign_folds, tie_together
from fewlabel.evaluation.label_issues import contradicted
from fewlabel.evaluation.label_sets import assess_sets
from fewlabel.evaluation.label_shift import LabelShift, is_random_sample
from fewlabel.evaluation.objective import decision_weights
from fewlabel.evaluation.verdict import HeldOut
from fewlabel.fitting.context import FitContext, FitResult
from fewlabel.fitting.distillation import as_student
from fewlabel.fitting.duplicates import near_duplicate_groups
from fewlabel.fitting.models import classifier
from fewlabel.fitting.multilabel.network import sigmoid_model
from fewlabel.fitting.stacker import fit_stacker
from fewlabel.fitting.trained.pseudo_labeler import Teacher
from fewlabel.fitting.trained.twins import Twins
from fewlabel.fitting.training_rows import TrainingRows
from fewlabel.methods import Supervised, TrainedMethod
from fewlabel.model.model import Model
from fewlabel.model.novelty import Novelty
from fewlabel.model.outliers import OutlierDetector
from fewlabel.model.predictions import Predictions
from fewlabel.model.scorers.base import LinearScorer
from fewlabel.model.stacked import StackedModel
from fewlabel.nn.networks.trained import FEATURES, SCORES, TrainedNetwork

PLENTY, PLENTY_A_CLASS = 300, 20  # labels, from which a fifth are kept back for the verdict
_NOVELTY_ROWS = 2000


def fit_network(
    dataset: Dataset, context: FitContext, fit: Callable[[Dataset, FitContext], FitResult]
) -> FitResult:
    """Train the method and its baseline, and assess them. `fit` is called to fit any teacher."""
    method, seed = context.config.method, context.config.seed
    assert isinstance(method, TrainedMethod)
    if len(dataset.lacking):
        raise dataset.lack_of_labels(f"The method {method.name} cannot learn a class without.")
    rows = TrainingRows.of(dataset, len(dataset.inputs), seed).without(_unread(dataset), dataset)
    teacher = Teacher(method, context, fit)
    kept_back = _kept_back(dataset, rows, method, context, may=not teacher.is_fitted_elsewhere)
    held, trained = rows.labeled[kept_back], rows.labeled[~kept_back]
    taught = replace(dataset, labels=dataset.labels.copy())
    taught.labels[held] = UNLABELED

    twins = Twins(taught, trained, rows.pool, method, context, teacher)
    own, twin = twins.train()
    labeled = np.arange(len(dataset.inputs)) if context.labels_all else held
    model, predictions, encoded, shift = _modeled(
        own, dataset, rows, twins.rows, held, labeled, context, method.uses_pool
    )

    compared = predictions
    if twin is not None:
        some = labeled if len(held) else held  # Only a verdict needs its predictions.
        unprobed = replace(rows, probe=held)
        baseline, compared, *_ = _modeled(
            twin, dataset, unprobed, trained, held, some, context, False
        )
        model = replace(model, baseline=baseline)
    assessment = Assessment("none", notes=[_why_unchecked(method, teacher)])
    doubts, units, counts = [], rows.units[kept_back], dataset.counts(rows.labeled)
    if len(held) and dataset.is_multilabel:
        chosen = predictions.take(held).chosen, compared.take(held).chosen if twin else None
        assessment = assess_sets("cross-validation", dataset.targets(held), *chosen, units)
    elif len(held):
        doubts = contradicted(held, dataset.labels[held], predictions.probabilities[held])
        assessment = HeldOut(dataset.labels[held], units, counts, shift).assess(
            predictions.indices[held],
            compared.indices[held] if twin else None,
            (predictions.indices != compared.indices)[rows.unlabeled],
            model.objective,
            predictions.probabilities[held],
        )
    notes = context.notes + twins.notes + teacher.notes(predictions.indices[twins.rows])
    if len(held):
        notes.append(
            f"{counted(len(held), 'labeled row')} were kept out of training, for the verdict. "
            "To train on them too, use --set holdout=false."
        )
    return FitResult(
        model,
        predictions,
        Supervised.name,
        shift,
        assessment,
        notes,
        doubts=doubts,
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
    dataset: Dataset, rows: TrainingRows, method: TrainedMethod, context: FitContext, may: bool
) -> np.ndarray:
    """A mask of the labeled rows: one fold, less the units that a class cannot do without."""
    labels = dataset.labels[rows.labeled]
    has_plenty = len(labels) >= max(PLENTY, PLENTY_A_CLASS * len(dataset.classes))
    usual = has_plenty and context.wants_verdict and not context.test_rows
    wanted = usual if method.holdout is None else method.holdout
    if not (wanted and may):
        return np.zeros(len(labels), bool)
    # The network's own features do not exist yet, and copies look alike in simple ones too.
    inputs, seed = dataset.inputs, context.config.seed
    simple = ["pixels"] if inputs.images is not None else []
    simple += ["tfidf"] if inputs.texts else []
    encoded = FeatureStore(choose_encoders(inputs, rows.labeled, simple), inputs)
    units = tie_together(rows.units, near_duplicate_groups(encoded, rows.labeled, rows.probe, seed))
    # Most sets of labels occur only once, so they cannot be spread over folds as classes are.
    kept = assign_folds(0 * labels if dataset.is_multilabel else labels, units, seed) == 0
    kept &= ~np.isin(units, units[~rows.fair])
    if dataset.is_multilabel:
        return kept
    kept &= ~np.isin(units, units[~np.isin(labels, labels[~kept])])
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
    context: FitContext,
    uses_pool: bool,
) -> tuple[Model, Predictions, FeatureStore, LabelShift]:
    """The model of a network, with its predictions for the rows to be `labeled`."""
    inputs, sample = dataset.inputs, trained[:: 1 + len(trained) // _NOVELTY_ROWS]
    encoded = FeatureStore.holding([network], inputs, np.r_[sample, held, rows.probe])
    usual = encoded.take(sample)
    features = Preprocessor("", [FEATURES], [fit_scaler(usual[FEATURES], seed=0)])
    novelty = Novelty(features, OutlierDetector.fit(features.vectors(usual), seed=0))
    if dataset.is_multilabel:
        typical = rows.probe if uses_pool and len(rows.probe) else sample
        model, shift = sigmoid_model(dataset, encoded, typical, novelty)
    else:
        model, shift = _softmax_model(
            dataset, rows, held, sample, encoded, novelty, context, uses_pool
        )
    predictions = model.blank(len(inputs))
    model.predict_into(predictions, encoded, labeled)
    return model, predictions, encoded, shift


def _softmax_model(
    dataset: Dataset,
    rows: TrainingRows,
    held: np.ndarray,
    sample: np.ndarray,
    encoded: FeatureStore,
    novelty: Novelty,
    context: FitContext,
    uses_pool: bool,
) -> tuple[Model, LabelShift]:
    """The calibrated model of a network's class scores. `sample` are rows that it trained on."""
    classes, usual = len(dataset.classes), encoded.take(sample)
    # The network has learned the class shares itself, so the stacker only sets a temperature.
    scores = encoded.take(held)[SCORES].values
    typical = [scores if len(held) else usual[SCORES].values]
    stacker = fit_stacker(
        [scores], dataset.labels[held], np.ones(len(held)), typical, np.ones(classes), np.ones(1)
    )
    counts = np.bincount(dataset.labels[rows.labeled])
    on_pool, on_held = (
        replace(stacker, tilt=1 / counts).probabilities([encoded.take(some)[SCORES].values])
        for some in (rows.probe, held)
    )
    is_random = is_random_sample(counts, on_held, on_pool if len(held) else on_held)
    shift = LabelShift.estimate(counts, on_pool, is_random)
    learned = LabelShift(counts / counts.sum(), strength=float(is_random and shift.strength > 0))
    if dataset.shares is not None:
        shift = learned = LabelShift(dataset.shares)
        stacker = replace(stacker, tilt=dataset.shares / counts)
    weights = decision_weights(
        context.config.objective(dataset), on_pool if uses_pool else on_held, learned
    )
    as_they_are = LinearScorer(None, np.eye(classes, dtype=np.float32), np.zeros(classes))
    unscaled = Preprocessor("", [SCORES], [Unscaled()])
    stacked = StackedModel([unscaled], [as_they_are], stacker, weights, 0.0, novelty)
    predictor = as_student(stacked) or stacked
    return classifier(dataset, list(encoded.encoders), predictor, shift, context), shift
