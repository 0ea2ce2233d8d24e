"""Learns all labels on shared features: members, their stack, and self-training on the pool.

Every step is linear in the features. So the whole stack folds into one layer, which is the model.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import expit

from fewlabel.encoders import FeatureBlock, FeatureStore, fit_preprocessors
from fewlabel.encoders.scaling import FEW_ROWS
from fewlabel.evaluation.folds import NEVER_HELD_OUT
from fewlabel.fitting.multilabel.ridge import Member, ridge
from fewlabel.fitting.multilabel.stacker import f1_thresholds, fit_logistic
from fewlabel.fitting.teachers.answers import TeacherAnswers, has_answer
from fewlabel.fitting.teachers.class_names import ClassNames
from fewlabel.model.multilabel import MultiLabelStudent
from fewlabel.model.novelty import Novelty
from fewlabel.model.outliers import OutlierDetector

_RANDOM_FEATURES, _WIDEST_TABLE = 512, 512
_GAIN, _LINEAR = 2.0, 0.25  # the sizes of the random features and of the plain ones
_SHIFT = 30.0  # Features plus this are positive, and so pass through a ReLU unchanged.
_POOL_PENALTY = 1.0
_PLENTY = 500  # labeled rows, at which self-training has half its say
_LEAST_SAY = 0.3  # in logits for each standard deviation of a teacher's scores
_FEWEST_POOL_ROWS = 20


@dataclass(frozen=True)
class Head:
    """A logistic output layer, with a threshold for each label.

    `trusted` has, by each teacher's name, the labels on which it has a say.
    """

    weights: np.ndarray
    bias: np.ndarray
    thresholds: np.ndarray
    trusted: dict[str, list[int]]

    def predict(self, vectors: np.ndarray) -> np.ndarray:
        """Whether each row has each label."""
        return expit(vectors @ self.weights + self.bias) > self.thresholds


class Learner:
    """The features of some rows, and all that can be worked out from them without labels.

    Parameters
    ----------
    encoded : FeatureStore
    labeled, pool : ndarray of int
        The rows to learn from. With an empty pool, this is the baseline.
    targets : ndarray of shape (labeled rows, labels)
        1, 0, or NaN for unknown.
    names : ClassNames or None
        The labels' names. Any further ones only show what all names have in common.
    seed : int

    Attributes
    ----------
    vectors : the centered features of the labeled rows, and then of the `pool`.
    parts : the columns of each feature block.
    teachers : by name, the weights of the members that use no label.
    """

    def __init__(
        self,
        encoded: FeatureStore,
        labeled: np.ndarray,
        pool: np.ndarray,
        targets: np.ndarray,
        names: ClassNames | None,
        seed: int,
    ) -> None:
        self.encoded, self.targets = encoded, targets
        blocks = scaled_by = encoded.take(np.r_[labeled, pool])
        if names:  # Counts keep only the terms that several rows have, and the names' must stay.
            for _ in range(FEW_ROWS):
                scaled_by = [names.below(b) if b.form == "counts" else b for b in scaled_by]
        preprocessors = fit_preprocessors(scaled_by, seed, FEW_ROWS)
        self.preprocessor = preprocessors[0]
        timeless = [index for index, block in enumerate(blocks) if not block.is_time]
        view = next((p for p in preprocessors if p.blocks == timeless), self.preprocessor)
        self.novelty = Novelty(view, OutlierDetector.fit(view.vectors(blocks), seed))

        alone = sorted((p for p in preprocessors if len(p.blocks) == 1), key=lambda p: p.blocks)
        ends = np.cumsum([p.vectors([b.take(slice(1)) for b in blocks]).shape[1] for p in alone])
        self.parts = [slice(*span) for span in pairwise([0, *ends])]
        # Pretrained features are best read linearly, and a table's columns are not.
        is_table = any(block.form == "columns" for block in blocks) and ends[-1] <= _WIDEST_TABLE
        self.hidden = [_random_layer(ends[-1], seed)] if is_table else []
        vectors = self._features(blocks)
        self.center = vectors.mean(axis=0)
        self.vectors = vectors - self.center
        self.pool = self.vectors[len(labeled) :]

        self.teachers: dict[str, list[np.ndarray]] = {}
        for preprocessor, part in zip(alone, self.parts, strict=True):
            if names and (scorer := names.scorer(encoded, preprocessor)):
                weights = np.zeros((len(self.center), targets.shape[1]))
                weights[part] = scorer.weights[:, : targets.shape[1]]
                self.teachers.setdefault("label names", []).append(weights)

    def imitate(self, answers: TeacherAnswers, unlabeled: np.ndarray) -> None:
        """Add a teacher as the regression of its answers. An abstention counts as no label.

        Only `unlabeled` rows are imitated, so that the labeled ones show how that does on new rows.
        """
        scores = answers.scores(rows := np.intersect1d(answers.rows, unlabeled))
        if has_answer(scores).any():
            member = ridge(self._features(self.encoded.take(rows)), np.nan_to_num(scores))
            self.teachers[answers.name] = [member.weights]

    def fit(self, train: np.ndarray, without: str = "") -> Head:
        """Fit on the labeled rows at the positions `train`, `without` the teacher of that name."""
        vectors, targets = self.vectors[train], self.targets[train]
        taught = [(n, each) for n in self.teachers if n != without for each in self.teachers[n]]
        members = [Member(weights, vectors @ weights) for _, weights in taught]
        is_composite = len(self.parts) > 1 or self.hidden
        for part in [slice(None), *self.parts] if is_composite else self.parts:
            fitted, weights = ridge(vectors[:, part], targets), np.zeros(self._shape)
            weights[part] = fitted.weights
            members.append(Member(weights, fitted.oof_scores))

        scores = np.stack([member.oof_scores for member in members], axis=2)
        weights = np.stack([member.weights for member in members], axis=2)
        has_pool = len(self.pool) >= _FEWEST_POOL_ROWS or len(train) == 0
        typical = np.tensordot(self.pool, weights, 1) if has_pool else scores
        mean, spread = typical.mean(axis=0), typical.std(axis=0)
        spread[spread < 1e-6] = np.inf  # Such a member knows nothing of the label.
        slopes, bias = fit_logistic((scores - mean) / spread, targets)
        says = {name: np.zeros(len(bias)) for name, _ in taught}
        for index, (name, _) in enumerate(taught):
            says[name] += slopes[:, index] * np.isfinite(spread[:, index])
        trusted = {name: np.flatnonzero(say > _LEAST_SAY).tolist() for name, say in says.items()}
        slopes = slopes / spread
        weights, bias = (weights * slopes).sum(axis=2), bias - (mean * slopes).sum(axis=1)
        logits = (typical * slopes).sum(axis=2) + bias
        if has_pool:
            weights, bias = self._self_trained(weights, logits, len(train))
            logits = self.pool @ weights + bias
        return Head(weights, bias, f1_thresholds(expit(logits)), trusted)

    def out_of_fold(self, folds: np.ndarray, without: str = "") -> np.ndarray:
        """The labels that each labeled row gets from a fit on the other folds."""
        predicted = np.zeros(self.targets.shape, bool)
        for fold in np.setdiff1d(folds, NEVER_HELD_OUT):
            head = self.fit(np.flatnonzero(folds != fold), without)
            predicted[folds == fold] = head.predict(self.vectors[: len(folds)][folds == fold])
        return predicted

    def student(self, head: Head) -> MultiLabelStudent:
        """The model that computes `head` from encoded rows."""
        layers = [*self.hidden, (head.weights, head.bias - self.center @ head.weights)]
        weights, biases = ([layer[i].astype(np.float32) for layer in layers] for i in (0, 1))
        decision_weights = 1 / head.thresholds
        return MultiLabelStudent(
            self.preprocessor, weights, biases, decision_weights, 0.0, self.novelty
        )

    @property
    def _shape(self) -> tuple[int, int]:
        return len(self.center), self.targets.shape[1]

    def _features(self, blocks: Sequence[FeatureBlock]) -> np.ndarray:
        vectors = self.preprocessor.vectors(blocks).astype(np.float64)
        for weights, bias in self.hidden:
            vectors = np.maximum(vectors @ weights + bias, 0)
        return vectors

    @cached_property
    def _pool_inverse(self) -> np.ndarray:
        return np.linalg.inv(self.pool.T @ self.pool + _POOL_PENALTY * np.eye(len(self.center)))

    def _self_trained(
        self, weights: np.ndarray, logits: np.ndarray, labeled: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Average the layer with a regression on its own pseudo-labels, given its pool `logits`.

        The pool shows which other features go with those that the labels point to. With
        many `labeled` rows, the labels show that better, and the regression counts for less.
        """
        probabilities = expit(logits)
        pseudo_labels = (probabilities + (probabilities >= f1_thresholds(probabilities))) / 2
        learned = self._pool_inverse @ (self.pool.T @ (pseudo_labels - pseudo_labels.mean(axis=0)))
        learned *= logits.std(axis=0) / np.maximum((self.pool @ learned).std(axis=0), 1e-9)
        weights = weights + (learned - weights) / 2 / (1 + (labeled / _PLENTY) ** 2)
        return weights, logits.mean(axis=0) - self.pool.mean(axis=0) @ weights


def _random_layer(width: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A ReLU layer that passes its input on, and adds random features.

    Ridge regression on those approximates a kernel's (Cho and Saul, 2009), and keeps no rows.
    """
    random = np.random.default_rng(seed).standard_normal((width + 1, _RANDOM_FEATURES))
    random = (random * _GAIN / np.sqrt(_RANDOM_FEATURES)).astype(np.float32)
    return np.c_[_LINEAR * np.eye(width), random[1:]], np.r_[np.full(width, _SHIFT), random[0] / 2]
