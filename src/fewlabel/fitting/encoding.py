"""Chooses the encoders and the pool, and encodes the rows that a fit learns from."""

from dataclasses import replace

import numpy as np

from fewlabel.core import processes, progress
from fewlabel.data import Dataset
from fewlabel.encoders import Encoder, FeatureStore, choose_encoders
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.costs import Workload
from fewlabel.fitting.forecast import CostModel
from fewlabel.fitting.members import wants_pool
from fewlabel.fitting.picture_models import default_picture_models
from fewlabel.fitting.second_encoder import SecondEncoder
from fewlabel.fitting.teachers.class_names import reads_names
from fewlabel.fitting.text_models import at_full_effort
from fewlabel.fitting.training_rows import TrainingRows, usual_pool


def encode_training_rows(
    dataset: Dataset, context: FitContext
) -> tuple[TrainingRows, FeatureStore, SecondEncoder | None]:
    """The readable rows by their part in the fit, their features, and any second encoder.

    If that was kept, it is the last of the features' encoders.
    """
    inputs, method, budget = dataset.inputs, context.config.method, context.budget
    usual_encoders = _encoders(dataset, context)
    encoders, second, notes = processes.on_first(
        lambda: at_full_effort(usual_encoders, dataset, context)
    )
    context.notes.extend(notes)
    if second and second.is_kept:
        encoders = [*encoders, second.encoder]
    if dataset.is_multilabel and inputs.texts and not context.config.encoders:
        # One of several labels often hangs on a single word, which an embedding blurs.
        chosen = choose_encoders(inputs, dataset.labeled, ["tfidf"])
        encoders += [each for each in chosen if each.label == "tfidf"]
    usual, blank = usual_pool(len(dataset.classes)), len(inputs) - len(dataset.labeled)
    wanted = min(method.get_params().get("pool_rows") or usual, blank) if wants_pool(method) else 0
    is_table = not inputs.texts and inputs.images is None and encoders[0].label == "columns"
    nominal = CostModel(
        None if dataset.is_multilabel else method,
        Workload.of(dataset, wanted),
        len(inputs) + context.test_rows,
        extras=is_table and context.config.effort == "full",
    )
    costs = processes.on_first(lambda: nominal.timed(encoders, inputs, budget))
    pool, notes = processes.on_first(lambda: costs.planned(wanted, budget))
    context.notes.extend(notes)

    rows = TrainingRows.of(dataset, pool, context.config.seed)
    is_small = blank <= usual and context.labels_all
    used = np.arange(len(inputs)) if is_small else np.r_[rows.training, rows.pool_sample]
    encoded = FeatureStore.with_rows(encoders, inputs, used)
    budget.reserve(costs.labeling(len(encoded.in_memory), len(rows.pool)))
    return rows.without(np.setdiff1d(encoded.in_memory, encoded.readable), dataset), encoded, second


def _encoders(dataset: Dataset, context: FitContext) -> list[Encoder]:
    config, inputs, asked = context.config, dataset.inputs, context.config.encoders
    is_taught = bool(dataset.guesses or config.teachers) and wants_pool(config.method)
    needs_names = len(dataset.lacking) > 0 and not (
        is_taught or config.objective(dataset).one_vs_rest
    )
    if needs_names:
        _check_wordings(dataset)
        if inputs.table is not None:
            part = "text" if inputs.images is None else "picture"
            progress.notice(f"Some classes have only a name, so only the {part} is used.")
            inputs = replace(inputs, table=None)
    if inputs.images is not None and not asked:
        asked = default_picture_models(dataset, context, needs_names)
    encoders = choose_encoders(inputs, dataset.labeled, asked)
    if needs_names and not any(map(reads_names, encoders)):
        raise dataset.lack_of_labels(
            "Only a CLIP or SigLIP encoder can sort pictures by a class's name, so leave --encoder "
            "out."
        )
    return encoders


def _check_wordings(dataset: Dataset) -> None:
    """Refuse classes without labels, unless their names can stand in."""
    if not dataset.inputs.texts and dataset.inputs.images is None:
        raise dataset.lack_of_labels("Only texts and pictures can be sorted by a class's name.")
    if not dataset.wordings:
        raise dataset.lack_of_labels("Only auto and labels-only can learn a class by its name.")
    if not all(dataset.wordings[index] for index in dataset.lacking):
        raise dataset.lack_of_labels("A class without one needs a name or description in words.")
    if sum(map(bool, dataset.wordings)) < 2:
        raise dataset.lack_of_labels("Its name helps only if other classes are described too.")
