"""Distillation: a noisy student learns the stack's pseudo-labels, and keeps none of its rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy
from scipy.special import log_softmax

from fewlabel.core.errors import FewLabelError
from fewlabel.core.threads import workers
from fewlabel.data import Inputs
from fewlabel.encoders import FeatureBlock, FeatureStore, Preprocessor, fit_preprocessors
from fewlabel.encoders.scaling import CLIP, FEW_ROWS, ColumnScaler, CountScaler
from fewlabel.fitting.mlp import train_mlp
from fewlabel.fitting.training_rows import MOST_POOL_ROWS
from fewlabel.model.feature_cache import FeatureCache
from fewlabel.model.model import Model
from fewlabel.model.novelty import NeighborNovelty, Novelty
from fewlabel.model.outliers import OutlierDetector
from fewlabel.model.scorers.base import LinearScorer
from fewlabel.model.stacked import ScaledFeatures, StackedModel
from fewlabel.model.student import Student

_COLUMN_NOISE, _EMBEDDING_NOISE = 0.08, 0.6  # in standard deviations
_ENOUGH_ROWS = 6000  # With fewer, mixtures of rows are added, or the student would memorize.
_FEWEST_STEPS, _USUAL_STEPS, _MOST_STEPS = 200, 3000, 8000
_SHARPENING = 2
_OPEN_SET_RANGE = (-4, 2)  # of log scores; only those near 0 matter


def distill(
    teacher: StackedModel,
    features: ScaledFeatures,
    labels: np.ndarray,
    seed: int,
    deadline: float = math.inf,
) -> tuple[Student, float]:
    """A student of `teacher`, and the share of the rows on which they agree.

    `features` are those of the rows to learn from. The first of them have the given `labels`.
    """
    if linear := as_student(teacher):
        return linear, 1.0
    blocks, rows = features.blocks, features.blocks[0].values.shape[0]
    preprocessor = fit_preprocessors(blocks, seed, FEW_ROWS)[0]
    sets = [features]
    if rows < _ENOUGH_ROWS:
        count = min(_ENOUGH_ROWS - rows, 3 * rows + 500)
        sets.append(ScaledFeatures(_mixtures(blocks, count, seed)))
    used = teacher.novelty.view.blocks
    view = Preprocessor("", used, [preprocessor.scalers[index] for index in used])
    view = preprocessor if used == preprocessor.blocks else view
    outliers = OutlierDetector.fit(view.vectors(blocks), seed)
    novelty = Novelty(view, outliers, teacher.novelty.lowers_confidence)
    vectors = np.vstack([preprocessor.vectors(each.blocks) for each in sets])
    return _learn(teacher, sets, labels, preprocessor, vectors, novelty, seed, deadline)


def distilled(model: Model, inputs: Inputs | None, seed: int) -> tuple[Model, float]:
    """The model with a student as its predictor, and their agreement.

    A model that has no student learns one from `inputs`. Without those, a model of format 1
    learns from the vectors that it holds.
    """
    teacher = model.predictor
    if isinstance(teacher, Student):
        return model, 1.0
    if teacher.student is not None and teacher.agreement is not None:
        student, agreement = teacher.student, teacher.agreement
    elif inputs is not None:
        rows = np.random.default_rng(seed).permutation(len(inputs))[:MOST_POOL_ROWS]
        encoded = FeatureStore.with_rows(model.encoders, inputs, rows)
        features = ScaledFeatures(encoded.take(encoded.readable))
        student, agreement = distill(teacher, features, np.arange(0), seed)
    else:
        student, agreement = _from_reference_rows(teacher, seed)
    # A threshold holds only for the very model whose rows were checked.
    return replace(model, predictor=student, threshold=None), agreement


def as_student(teacher: StackedModel) -> Student | None:
    """The same function as one layer, if the stack is a single linear model on common features."""
    (scorer, *others), stacker, novelty = teacher.scorers, teacher.stacker, teacher.novelty
    is_linear = isinstance(scorer, LinearScorer) and scorer.source is None
    has_terms = any(isinstance(each, CountScaler) for each in teacher.preprocessors[0].scalers)
    if others or not is_linear or has_terms or teacher.open_set:
        return None
    assert isinstance(scorer, LinearScorer)
    slope = stacker.sharpness * stacker.slopes[0]
    bias = slope * scorer.bias + stacker.sharpness * np.log(stacker.prior) + np.log(stacker.tilt)
    layer = [(slope * scorer.weights).astype(np.float32)], [bias.astype(np.float32)]
    weights, unseen = teacher.decision_weights, teacher.unseen
    return Student(teacher.preprocessors[0], *layer, weights, unseen, _without_rows(novelty))


def _learn(
    teacher: StackedModel,
    sets: list[ScaledFeatures],
    labels: np.ndarray,
    preprocessor: Preprocessor,
    vectors: np.ndarray,
    novelty: Novelty,
    seed: int,
    deadline: float,
) -> tuple[Student, float]:
    """Train and calibrate a student on the teacher's probabilities for the `sets` of rows.

    The first set has the real rows, and `vectors` are the student's inputs for all sets.
    """
    weights, classes = teacher.decision_weights, len(teacher.decision_weights)
    # Weighted, so that the decision boundary is where the student's classes are equally likely.
    targets = np.vstack([teacher.probabilities(each) for each in sets]) * weights
    targets /= targets.sum(axis=1, keepdims=True)
    rows, open_set = len(sets[0][teacher.novelty.view]), np.empty((len(vectors), 0))
    if detector := teacher.open_set:
        remoteness = [detector.remoteness(each[teacher.novelty.view]) for each in sets]
        open_set = np.clip(np.concatenate(remoteness) - detector.limit, *_OPEN_SET_RANGE)[:, None]

    is_table = any(isinstance(scaler, ColumnScaler) for scaler in preprocessor.scalers)
    noise = vectors[:rows].std(axis=0) * (_COLUMN_NOISE if is_table else _EMBEDDING_NOISE)
    steps = np.clip(max(min(rows, _USUAL_STEPS), len(labels)), _FEWEST_STEPS, _MOST_STEPS)
    is_simple = classes < 5 and (vectors.shape[1] <= 32 or rows < 400) and len(labels) < 1000
    width = 64 if is_simple else 256
    # Sharper targets spend the student on the decision boundary. Calibration undoes that.
    sharp = targets**_SHARPENING / (targets**_SHARPENING).sum(axis=1, keepdims=True)
    with workers():  # One thread is as quick at this size, and gives the same digits anywhere.
        layers = train_mlp(vectors, sharp, open_set, noise, width, int(steps), deadline, seed)
    student = Student(preprocessor, *layers, weights, teacher.unseen, novelty)

    # Noise makes the student less sure than its teacher, and shrinks small classes.
    real = slice(len(labels) if rows > 2 * len(labels) else 0, rows)
    outputs = student.outputs(vectors[real])
    slope, bias = _calibration(outputs[:, :classes], targets[real])
    student.weights[-1][:, :classes] *= slope
    student.biases[-1][:classes] = slope * student.biases[-1][:classes] + bias - np.log(weights)
    if teacher.open_set:  # It flags as many rows as the teacher.
        flagged = np.mean(open_set[real] > 0)
        level = np.quantile(outputs[:, classes], 1 - flagged)
        student.biases[-1][classes] -= level if flagged else max(0, level + 0.5)
    predicted = (slope * outputs[:, :classes] + bias).argmax(axis=1)
    return student, float(np.mean(predicted == targets[real].argmax(axis=1)))


def _calibration(logits: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """The slope and the biases that bring the logits closest to the target probabilities."""
    every = slice(None, None, 1 + logits.size // 200_000)
    logits, targets = logits[every], targets[every]

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax((1 + values[0]) * logits + values[1:], axis=1)
        error = np.exp(logs) - targets
        gradient = np.r_[(error * logits).sum(), error.sum(axis=0)] + values
        return values @ values / 2 - (targets * logs).sum(), gradient

    start = np.zeros(1 + logits.shape[1])
    best = scipy.optimize.minimize(
        loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 25}
    ).x
    return 1 + best[0], best[1:]


def _mixtures(blocks: Sequence[FeatureBlock], count: int, seed: int) -> list[FeatureBlock]:
    """Points between random pairs of rows, which show the student where the boundaries run."""
    rng = np.random.default_rng(seed)
    first, second = rng.integers(blocks[0].values.shape[0], size=(2, count))
    share = rng.uniform(0, 0.35, (count, 1))
    mixed = (b.values[first] * (1 - share) + b.values[second] * share for b in blocks)
    return [
        replace(block.take(first), values=each if isinstance(each, np.ndarray) else each.tocsr())
        for block, each in zip(blocks, mixed, strict=True)
    ]


def _from_reference_rows(teacher: StackedModel, seed: int) -> tuple[Student, float]:
    """Distill a model of format 1 without its data, on the rows that its novelty detector keeps.

    Those rows are stored scaled, so only members that use the same scaling can label them.
    """
    if linear := as_student(teacher):
        return linear, 1.0
    novelty, stacker = teacher.novelty, teacher.stacker
    if isinstance(novelty, NeighborNovelty) and (table := _unscaled_table(teacher, novelty)):
        return distill(teacher, ScaledFeatures([table]), np.arange(0), seed)
    # If the fit left out foreign rows, its members scale the same features a little differently.
    alike = [each for each in teacher.preprocessors if _layout(each) == _layout(novelty.view)]
    if not (alike and isinstance(novelty, NeighborNovelty)):
        raise FewLabelError(
            "This model has no student yet, and needs the rows of its fit to teach one. Use "
            "`fewlabel export` or `fewlabel evaluate --robustness` on its run folder."
        )
    view = novelty.view if novelty.view in alike else alike[-1]
    kept = [i for i, each in enumerate(teacher.preprocessors) if each is view]
    teacher = replace(
        teacher,
        preprocessors=[view] * len(kept),
        scorers=[teacher.scorers[index] for index in kept],
        stacker=replace(stacker, slopes=stacker.slopes[kept], weights=stacker.weights[kept]),
    )
    reference = [FeatureBlock("", "columns", novelty.reference)]
    vectors = [novelty.reference, _mixtures(reference, _ENOUGH_ROWS, seed)[0].values]
    sets = [ScaledFeatures([]) for _ in vectors]
    for features, each in zip(sets, vectors, strict=True):
        features[view] = features[novelty.view] = FeatureCache(each.astype(np.float32))
    arguments = view, np.vstack(vectors), _without_rows(novelty), seed, math.inf
    return _learn(teacher, sets, np.arange(0), *arguments)


def _unscaled_table(teacher: StackedModel, novelty: NeighborNovelty) -> FeatureBlock | None:
    """The reference rows before scaling, if they are of a plain table. All members can read it."""
    scaler = novelty.view.scalers[0]
    is_one_block = all(each.blocks == [0] for each in (novelty.view, *teacher.preprocessors))
    if not (is_one_block and isinstance(scaler, ColumnScaler) and len(scaler.columns)):
        return None
    clipped = novelty.reference.astype(np.float64) * scaler.length
    scores = clipped / np.sqrt(np.maximum(1 - (clipped / CLIP) ** 2, 1e-6))
    values = np.zeros((len(scores), scaler.columns[-1] + 1))
    values[:, scaler.columns] = scores * scaler.spread + scaler.center
    indicators = values.shape[1] - 1 - scaler.columns[scaler.spread != 1].max(initial=-1)
    values[:, values.shape[1] - indicators :] = values[:, values.shape[1] - indicators :].round(3)
    return FeatureBlock("", "columns", values, indicators)


def _layout(preprocessor: Preprocessor) -> list[tuple[int, int]]:
    """The index of each block that the preprocessor reads, with its number of features."""
    pairs = zip(preprocessor.blocks, preprocessor.scalers, strict=True)
    return [(index, len(getattr(scaler, "center", ()))) for index, scaler in pairs]


def _without_rows(novelty: Novelty | NeighborNovelty) -> Novelty:
    if isinstance(novelty, Novelty):
        return novelty
    outliers = OutlierDetector.fit(novelty.reference, seed=0)
    return Novelty(novelty.view, outliers, novelty.lowers_confidence)
