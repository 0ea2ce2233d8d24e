"""Looks into a fit's cross-validation."""

from fewlabel.fitting import pipeline
from fewlabel.fitting.stacking import Stacking


def out_of_fold_probabilities(monkeypatch, fit, labels, folds):
    """What the public `fit` predicts for each label when its fold is held out."""
    seen, predict = [], Stacking.predict
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "folds_without_examples", lambda *_: folds)
        patch.setattr(Stacking, "predict", lambda *a: seen.append(predict(*a)) or seen[-1])
        fit(labels)
    return seen[0][1]
