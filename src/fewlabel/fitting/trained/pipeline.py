"""The fit of a method that trains a network, and of its supervised baseline."""

from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np

from fewlabel.core import processes
from fewlabel.core.wording import counted
from fewlabel.data import UNLABELED, Dataset
from fewlabel.data.io.images import open_image
from fewlabel.encoders import FeatureStore, Preprocessor, choose_encoders
from fewlabel.encoders.scaling import fit_scaler
from fewlabel.evaluation.assessment import Assessment
from fewlabel.evaluation.folds import assign_folds, tie_together
from fewlabel.evaluation.label_issues import LabelIssue
from fewlabel.evaluation.label_shift import LabelShift
from fewlabel.fitting.context import FitContext, FitResult
from fewlabel.fitting.duplicates import near_duplicate_groups
from fewlabel.fitting.trained.output_layer import OutputLayer
from fewlabel.fitting.trained.pseudo_labeler import PseudoLabeler
from fewlabel.fitting.trained.sigmoid import Sigmoid
from fewlabel.fitting.trained.softmax import Softmax
from fewlabel.fitting.trained.trainers import Trainers
from fewlabel.fitting.training_rows import TrainingRows
from fewlabel.methods import Supervised, TrainedMethod
from fewlabel.model.model import Model
from fewlabel.model.novelty import Novelty
from fewlabel.model.outliers import OutlierDetector
from fewlabel.model.predictions import Predictions
from fewlabel.nn.networks.trained import FEATURES, TrainedNetwork

PLENTY, PLENTY_A_CLASS = 300, 20  # labels, from which a fifth are kept back for the verdict
_NOVELTY_ROWS = 2000
_OUTPUT_LAYERS: dict[str, type[OutputLayer]] = {"classify": Softmax, "multilabel": Sigmoid}


def fit_network(
    dataset: Dataset, context: FitContext, fit: Callable[[Dataset, FitContext], FitResult]
) -> FitResult:
    """Train the method and its baseline, and assess them. `fit` is called to fit any teacher."""
    method, seed = context.config.method, context.config.seed
    assert isinstance(method, TrainedMethod)
    if len(dataset.lacking):
        raise dataset.lack_of_labels(f"The method {method.name} cannot learn a class without.")
    rows = TrainingRows.of(dataset, len(dataset.inputs), seed).without(_unread(dataset), dataset)
    teacher = PseudoLabeler(method, context, fit)
    kept_back = _kept_back(dataset, rows, method, context, may=not teacher.is_fitted_elsewhere)
    held_out, trained = rows.labeled[kept_back], rows.labeled[~kept_back]
    taught = replace(dataset, labels=dataset.labels.copy())
    taught.labels[held_out] = UNLABELED

    output = _OUTPUT_LAYERS[context.config.task](dataset, context)
    trainers = Trainers(
        taught, trained, output.targets(trained), rows.pool, method, context, teacher
    )
    own, supervised = trainers.train()
    labeled = np.arange(len(dataset.inputs)) if context.labels_all else held_out
    model, predictions, encoded, shift = _modeled(
        own, output, rows, trainers.rows, held_out, labeled, method.uses_pool
    )

    compared = None
    if supervised is not None:
        some = labeled if len(held_out) else held_out  # Only a verdict needs its predictions.
        without_pool = replace(rows, pool_sample=held_out)
        baseline, compared, *_ = _modeled(
            supervised, output, without_pool, trained, held_out, some, False
        )
        model = replace(model, baseline=baseline)
    assessment, doubts = (
        Assessment("none", notes=[_why_unchecked(method, teacher)]),
        list[LabelIssue](),
    )
    if len(held_out):
        assessment, doubts = output.assess(model, shift, predictions, compared, rows, kept_back)
    notes = context.notes + trainers.notes + teacher.notes(predictions.indices[trainers.rows])
    if len(held_out):
        notes.append(
            f"{counted(len(held_out), 'labeled row')} were kept out of training, for the verdict. "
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
        curves=[asdict(curve) for curve in trainers.curves],
        checkpoints=trainers.own.checkpoints,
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
    units = tie_together(
        rows.units, near_duplicate_groups(encoded, rows.labeled, rows.pool_sample, seed)
    )
    strata = dataset.strata[rows.labeled]
    kept = (assign_folds(strata, units, seed) == 0) & ~np.isin(units, units[~rows.at_random])
    kept &= ~np.isin(units, units[~np.isin(strata, strata[~kept])])
    return kept & (len(np.unique(labels[kept])) > 1)


def _why_unchecked(method: TrainedMethod, teacher: PseudoLabeler) -> str:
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
    output: OutputLayer,
    rows: TrainingRows,
    trained: np.ndarray,
    held_out: np.ndarray,
    labeled: np.ndarray,
    uses_pool: bool,
) -> tuple[Model, Predictions, FeatureStore, LabelShift]:
    """The model of a network, with its predictions for the rows to be `labeled`."""
    inputs, sample = output.dataset.inputs, trained[:: 1 + len(trained) // _NOVELTY_ROWS]
    encoded = FeatureStore.with_rows([network], inputs, np.r_[sample, held_out, rows.pool_sample])
    usual = encoded.take(sample)
    features = Preprocessor("", [FEATURES], [fit_scaler(usual[FEATURES], seed=0)])
    novelty = Novelty(features, OutlierDetector.fit(features.vectors(usual), seed=0))
    model, shift = output.model(encoded, novelty, rows, held_out, sample, uses_pool)
    predictions = model.blank(len(inputs))
    model.predict_into(predictions, encoded, labeled)
    return model, predictions, encoded, shift
