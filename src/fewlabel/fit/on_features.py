"""The fit of a method on frozen features, or of a blend of them."""

from dataclasses import replace

import numpy as np

from fewlabel.core import processes, progress
from fewlabel.core.stored import flatten, rebuild
from fewlabel.core.wording import counted, listed
from fewlabel.data import Dataset, row_fingerprints
from fewlabel.encoders import Encoder, FeatureStore, choose_encoders
from fewlabel.evaluation.assessment import Assessment
from fewlabel.evaluation.folds import assign_folds
from fewlabel.evaluation.label_issues import conflicts, contradicted
from fewlabel.evaluation.objective import Objective
from fewlabel.fit.assessment import assess_fit
from fewlabel.fit.context import FitContext, FitResult
from fewlabel.fit.duplicates import near_duplicate_groups
from fewlabel.fit.feature_spaces import Names, lay_out, timeless
from fewlabel.fit.fine_tuning import fine_tune, tunable_model
from fewlabel.fit.members import Lineup, fit_candidates, wants_pool
from fewlabel.fit.positive_unlabeled import reliable_negatives
from fewlabel.fit.splits import NestedSplits, Stack
from fewlabel.fit.time_budget import CostModel, Deadline
from fewlabel.fit.training_rows import TrainingRows, usual_pool
from fewlabel.methods import LabelsOnly
from fewlabel.methods.blends import ON_TUNED_FEATURES, BlendMethod
from fewlabel.model.model import Model, Predictions, StackedModel, ViewCache
from fewlabel.model.novelty import Novelty
from fewlabel.model.open_set import OpenSetDetector
from fewlabel.model.outliers import OutlierDetector

_ON_ONE_CLASS = (
    "Only one class has labels, so unlabeled rows unlike them stood in for the rest, and nothing "
    "can be checked. An audit or a test gives figures."
)


def fit_on_features(dataset: Dataset, context: FitContext) -> FitResult:
    inputs, method = dataset.inputs, context.config.method
    objective = context.config.objective(dataset)
    if objective.one_vs_rest or not (isinstance(method, BlendMethod) and method.names):
        dataset = replace(dataset, wordings=[])
    encoders = _encoders(dataset, context.config.encoders, objective)
    usual, blank = usual_pool(len(dataset.classes)), len(inputs) - len(dataset.labeled)
    wanted = min(method.get_params().get("pool_rows") or usual, blank) * wants_pool(method)
    pace = processes.on_first(
        lambda: CostModel.timed(encoders, inputs, context.test_rows, context.budget)
    )
    most, notes = processes.on_first(lambda: pace.planned(wanted, context.budget))

    rows = TrainingRows.of(dataset, most, context.config.seed)
    used = np.r_[rows.labeled, rows.pool, rows.probe]
    is_small = blank <= usual and context.labels_all
    encoded = FeatureStore.holding(encoders, inputs, np.arange(len(inputs)) if is_small else used)
    rows = rows.without(np.setdiff1d(encoded.held, encoded.readable), dataset)
    budget = pace.budget(context.budget, len(encoded.held), len(rows.pool))
    outcome = processes.on_first(lambda: _fit_held_rows(dataset, encoded, rows, context, budget))
    if context.labels_all:
        model, rest = outcome.model, np.setdiff1d(np.arange(len(inputs)), encoded.held)
        model.fill(outcome.predictions, FeatureStore(model.encoders, inputs), rest)
    return replace(outcome, encoded=encoded, notes=notes + outcome.notes)


def _fit_held_rows(
    dataset: Dataset,
    encoded: FeatureStore,
    rows: TrainingRows,
    context: FitContext,
    budget: Deadline,
) -> FitResult:
    method, seed = context.config.method, context.config.seed
    objective, given = context.config.objective(dataset), rows.labeled
    fingerprints = row_fingerprints(dataset.inputs)[given]
    torn = conflicts(given, dataset.labels[given], fingerprints)
    groups = near_duplicate_groups(encoded, given, rows.probe, seed)
    rows = rows.without_near_duplicates(groups, dataset)
    notes = _on_duplicates(len(given), len(rows.labeled))
    if objective.one_vs_rest:
        dataset, rows = _with_negatives(dataset, encoded, rows, seed)
    with progress.hidden():
        names = Names.encoded(dataset.wordings, encoded.encoders)
    labels = dataset.labels[rows.labeled]
    folds = assign_folds(labels, rows.units, seed)
    validation = NestedSplits(
        labels, folds, rows.fair, len(dataset.classes), dataset.shares, objective, names is not None
    )
    with_pool, lacking = [], validation.lacking
    if wants_pool(method) and len(rows.pool) > (len(dataset.classes) if len(lacking) else 0):
        known, open_set = np.r_[rows.labeled, rows.pool], method.get_params().get("drop_foreign")
        with_pool = lay_out(encoded, known, rows.probe, names, lacking, seed, bool(open_set))
    # Even scaling learns from rows, so whatever uses no pool gets views of its own.
    alone = lay_out(encoded, rows.labeled, rows.probe, names, lacking, seed)
    dates = (column for column in dataset.inputs.schema.columns if column.role == "date")
    spans_time = any("trend" in column.date_parts for column in dates)
    lineup = fit_candidates(method, alone, with_pool, validation, budget, spans_time)
    main = timeless(lineup.grounds)[0]
    lineup, encoded = _fine_tuned(lineup, encoded, dataset, rows, validation, context)

    shift = validation.label_shift(lineup.labels_only)
    foreignness, remote = None, 0.0
    # Without labels for a class, nothing says where its rows lie.
    if lineup.baseline and validation.is_possible and len(lacking) == 0:
        foreignness, remote = OpenSetDetector.fit(
            main.space, labels, folds, rows.fair, shift.shares
        )
    if context.config.classes or not validation.is_possible:  # A list of the classes is complete.
        shift = replace(shift, unseen=0.0)
    stack = validation.stack(lineup.own, lineup.baseline)
    model = Model(
        dataset.inputs.schema,
        dataset.classes.tolist(),
        dataset.classes.dtype.str,
        list(encoded.encoders),
        _blend(stack, shift.unseen),
        Novelty(main.view, OutlierDetector.fit(main.space.rows.vectors, seed), foreignness),
        np.unique(fingerprints),
        doubts_novel=bool(lineup.baseline),
        objective=objective,
    )
    predictions = compared = _label_held(model, lineup, encoded, rows)
    if lineup.baseline:
        blend = _blend(validation.stack(lineup.baseline, []), shift.unseen)
        baseline = replace(model, blend=blend, doubts_novel=False)
        model = replace(model, baseline=baseline)
        compared = _label_held(baseline, lineup, encoded, rows)

    unlabeled = np.intersect1d(rows.unlabeled, encoded.held)
    differs = predictions.take(unlabeled).indices != compared.take(unlabeled).indices
    assessment, candidates = assess_fit(
        predictions, differs, lineup, stack, validation, rows, shift, main, remote, objective
    )
    doubts = []
    if objective.one_vs_rest:
        assessment, candidates = Assessment("none", notes=[_ON_ONE_CLASS]), []
    elif validation.is_possible:
        checked, chances = validation.checked, validation.predict(lineup.own)[1]
        doubts = contradicted(rows.labeled[checked], labels[checked], chances)
    return FitResult(
        # In its stored form, a model computes the same digits before saving as after loading.
        rebuild(*flatten(model)),
        predictions,
        LabelsOnly.name,
        shift,
        assessment,
        notes + lineup.notes + _on_names(dataset, lineup.apt_names),
        candidates,
        torn,
        doubts,
    )


def _with_negatives(
    dataset: Dataset, encoded: FeatureStore, rows: TrainingRows, seed: int
) -> tuple[Dataset, TrainingRows]:
    """With pseudo-labels for the class that has no label, and the estimated shares as stated."""
    assert dataset.positive is not None
    negatives, share = reliable_negatives(encoded, rows.labeled, rows.probe, seed)
    labels = dataset.labels.copy()
    labels[negatives] = 1 - dataset.positive
    shares = np.where(np.arange(2) == dataset.positive, share, 1 - share)
    rows = replace(
        rows,
        labeled=np.r_[rows.labeled, negatives],
        units=np.r_[rows.units, rows.units.max() + 1 + np.arange(len(negatives))],
        fair=np.zeros(len(rows.labeled) + len(negatives), bool),
        pool=np.setdiff1d(rows.pool, negatives),
    )
    stated = shares if dataset.shares is None else dataset.shares
    return replace(dataset, labels=labels, shares=stated), rows


def _encoders(dataset: Dataset, asked: list[str], objective: Objective) -> list[Encoder]:
    if len(dataset.lacking) == 0 or objective.one_vs_rest:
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


def _fine_tuned(
    lineup: Lineup,
    encoded: FeatureStore,
    dataset: Dataset,
    rows: TrainingRows,
    validation: NestedSplits,
    context: FitContext,
) -> tuple[Lineup, FeatureStore]:
    """With candidates on a fine-tuned encoder, if the frozen features are weak.

    That is judged without the pool, so that auto's baseline is just what labels-only fits, and
    for each fold by its own training labels.
    """
    method, model = context.config.method, tunable_model(encoded.encoders)
    may = context.config.effort == "full" and isinstance(method, BlendMethod)
    has_use = any(c.method.name in ON_TUNED_FEATURES for c in lineup.labels_only)
    if not (may and has_use and model and validation.is_possible):
        return lineup, encoded
    is_weak = validation.splits_scoring_below(lineup.labels_only, method.get_params()["tune_below"])
    if not any(is_weak.values()):
        return lineup, encoded
    deadline, seed = lineup.budget.deadline, context.config.seed
    if not (tuned := fine_tune(model, dataset, rows, validation, encoded, deadline, seed)):
        lineup.notes.append("The time limit left out fine-tuning, as --effort fast does.")
        return lineup, encoded
    skipped_in = frozenset(index for index, weak in is_weak.items() if not weak)
    return lineup.with_tuned(tuned, skipped_in), encoded.joined(tuned.encoded) if is_weak[
        None
    ] else encoded


def _blend(stack: Stack, unseen: float) -> StackedModel:
    views, scorers = zip(*((c.view, c.scorer) for c in stack.candidates), strict=True)
    return StackedModel(list(views), list(scorers), stack.mixer, unseen, stack.decision_weights)


def _label_held(
    model: Model, lineup: Lineup, encoded: FeatureStore, rows: TrainingRows
) -> Predictions:
    """The rows that the methods learned from go first: their neighbors are known already."""
    predictions = Predictions.blank(len(encoded.inputs), model.blend.weights)
    if lineup.baseline:
        known = np.r_[rows.labeled, rows.pool]
        viewed = ViewCache(encoded.take(known))
        viewed.ready = {ground.view: ground.space.rows for ground in lineup.grounds}
        predictions.put(known, model.of_viewed(viewed))
    with progress.hidden():
        model.fill(predictions, encoded, encoded.held[~predictions.readable[encoded.held]])
    return predictions


def _on_duplicates(given: int, distinct: int) -> list[str]:
    if distinct > 0.9 * given:
        return []
    return [f"Near-duplicates count once, so {counted(given, 'label')} count as {distinct:,}."]


def _on_names(dataset: Dataset, apt: np.ndarray | None) -> list[str]:
    if apt is None:
        return []
    if not apt.any():
        return ["The classes' names do not fit the labeled texts, so they were not used."]
    others = f", except {listed(dataset.classes[~apt])}" if not apt.all() else ""
    return [f"What the classes' names say was used as evidence too{others}."]
