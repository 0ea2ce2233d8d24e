"""Turns a network that was trained on several labels a row into a model."""

import numpy as np
from scipy.special import expit

from fewlabel.data import Dataset
from fewlabel.encoders import FeatureStore, Preprocessor
from fewlabel.encoders.scaling import Unscaled
from fewlabel.evaluation.label_shift import LabelShift
from fewlabel.fitting.multilabel.pipeline import multilabel_model
from fewlabel.fitting.multilabel.stacker import f1_thresholds
from fewlabel.model.model import Model
from fewlabel.model.multilabel import MultiLabelStudent
from fewlabel.model.novelty import Novelty
from fewlabel.nn.networks.trained import SCORES


def sigmoid_model(
    dataset: Dataset, encoded: FeatureStore, typical: np.ndarray, novelty: Novelty
) -> tuple[Model, LabelShift]:
    """The model of a network whose last output stands for "no": see `Step.logits`.

    Its probabilities for the `typical` rows set the thresholds.
    """
    labels = len(dataset.classes)
    weights, bias = np.vstack([np.eye(labels), -np.ones(labels)]), np.zeros(labels)
    probabilities = expit(encoded.take(typical)[SCORES].values @ weights)
    layer = [weights.astype(np.float32)], [bias.astype(np.float32)]
    unscaled, thresholds = Preprocessor("", [SCORES], [Unscaled()]), f1_thresholds(probabilities)
    student = MultiLabelStudent(unscaled, *layer, 1 / thresholds, 0.0, novelty)
    model = multilabel_model(dataset, list(encoded.encoders), student)
    return model, LabelShift(probabilities.mean(axis=0))
