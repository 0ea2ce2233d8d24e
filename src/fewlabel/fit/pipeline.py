"""The fit of a classifier."""

from dataclasses import replace

from fewlabel.data import Dataset
from fewlabel.data.schema.traces import without_trace_words
from fewlabel.fit.context import FitContext, FitResult
from fewlabel.fit.on_features import fit_on_features


def fit_classifier(dataset: Dataset, context: FitContext) -> FitResult:
    inputs, notes = without_trace_words(dataset.inputs, dataset.labels)
    dataset = replace(dataset, inputs=inputs)
    if context.config.trains_a_network:
        from fewlabel.fit.on_network import fit_network  # imports torch

        outcome = fit_network(dataset, context, fit_classifier)
    else:
        outcome = fit_on_features(dataset, context)
    return replace(outcome, notes=notes + outcome.notes)
