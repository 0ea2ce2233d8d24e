"""From a dataset to a model, a prediction for every row, and the report."""

import math
import time
from dataclasses import dataclass

import numpy as np

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.core.stored import flatten, rebuild
from fewlabel.data import UNLABELED, Dataset, Inputs, describe_row, row_fingerprints
from fewlabel.data.wording import counted, listed
from fewlabel.encoders import choose_encoders, encode, readable_rows
from fewlabel.estimators.auto import Lineup, fit_candidates
from fewlabel.estimators.cross_validation import Candidate, CrossValidation
from fewlabel.estimators.model import Blend, Model, Predictions, Viewed, in_batches
from fewlabel.estimators.novelty import Novelty
from fewlabel.estimators.settings import Settings
from fewlabel.evaluation.assessment import Assessment, CandidateScore, Estimate
from fewlabel.evaluation.folds import assign_folds, tie_together
from fewlabel.evaluation.intervals import wilson
from fewlabel.evaluation.shares import Shares, unseen_share
from fewlabel.evaluation.verdict import HeldOut
from fewlabel.methods import LabelsOnly
from fewlabel.report import Report, build_report

# Methods learn from a sample of a larger pool, since more rows add little. All rows get a label.
MOST_POOL_ROWS = 20_000
_MOST_POOL_SCORES = 2_000_000  # rows times classes
_TIME_FOR_CANDIDATES = 0.8  # of what encoding leaves; the rest is for labeling and the report


@dataclass(frozen=True)
class Fit:
    model: Model
    predictions: Predictions  # the model's own, for labeled rows too
    report: Report


def fit_model(dataset: Dataset, settings: Settings, name: str | None = None) -> Fit:
    method, seed = settings.method, settings.seed
    end = time.monotonic() + (settings.time_limit or math.inf)
    for note in dataset.notes:
        progress.notice(note)
    encoders = choose_encoders(dataset.inputs, dataset.labeled, settings.encoders)
    blocks = encode(encoders, dataset.inputs)
    readable = readable_rows(blocks)
    notes = unreadable_notes(dataset.inputs, readable)
    if (left := end - time.monotonic()) < 0:
        notes.append("Encoding the rows took longer than the time limit. A rerun can reuse it.")

    labeled = _readable_labeled(dataset, readable)
    unlabeled = np.flatnonzero(readable & (dataset.labels == UNLABELED))
    fingerprints = row_fingerprints(dataset.inputs)
    keys = [fingerprints] if dataset.groups is None else [fingerprints, dataset.groups]
    labels, units = dataset.labels[labeled], tie_together(*(key[labeled] for key in keys))
    validation = CrossValidation(labels, assign_folds(labels, units, seed))
    pool = _pool(labeled, unlabeled, fingerprints, len(dataset.classes), seed)
    deadline = time.monotonic() + _TIME_FOR_CANDIDATES * left
    lineup = fit_candidates(method, blocks, labeled, pool, validation, deadline, seed)

    notes += lineup.notes
    for note in notes:
        progress.notice(note)

    main = lineup.benches[0]
    model = Model(
        dataset.inputs.schema,
        dataset.classes.tolist(),
        dataset.classes.dtype.str,
        encoders,
        _blend(lineup.own, validation),
        _blend(lineup.baseline, validation) if lineup.baseline else None,
        Novelty.fit(main.view, main.space),
        np.unique(fingerprints[labeled]),
    )
    predictions = Predictions.blank(len(readable), len(dataset.classes))
    known = np.r_[labeled, pool][: len(main.space)]
    ready = {bench.view: bench.space.rows for bench in lineup.benches}
    with progress.bar("Labeling", int(readable.sum())) as advance:
        # The neighbors of these rows have been found already.
        model.fill(predictions, known, Viewed([block.take(known) for block in blocks], ready))
        advance(len(known))
        for rows, viewed in in_batches(blocks, np.flatnonzero(readable & ~predictions.readable)):
            model.fill(predictions, rows, viewed)
            advance(len(rows))

    shares = Shares.of_pool(predictions.probabilities[unlabeled], validation.counts)
    held_out = HeldOut(
        labels[validation.checked], units[validation.checked], validation.counts, shares
    )
    differs = (predictions.indices != predictions.baseline)[unlabeled]
    report = build_report(
        name=name,
        method=method.name,
        baseline=LabelsOnly.name if lineup.baseline else None,
        encoders=[encoder.label for encoder in encoders],
        dataset=dataset,
        probabilities=predictions.probabilities,
        vectors=lambda rows: main.view.vectors([block.take(rows) for block in blocks]),
        shares=shares.estimate,
        assessment=_assess(lineup, validation, held_out, differs),
        candidates=_scores(lineup.own, model.blend, validation, held_out),
        notes=notes,
        seed=seed,
    )
    # In its stored form, a model computes the same digits before saving as after loading.
    return Fit(rebuild(*flatten(model)), predictions, report)


def unreadable_notes(inputs: Inputs, readable: np.ndarray) -> list[str]:
    rows = np.flatnonzero(~readable)
    if len(rows) == 0:
        return []
    names = listed([describe_row(inputs, int(row)) for row in rows])
    return [f"No prediction for {counted(len(rows), 'picture')} that could not be read: {names}."]


def _readable_labeled(dataset: Dataset, readable: np.ndarray) -> np.ndarray:
    labeled = dataset.labeled[readable[dataset.labeled]]
    if len(lost := np.delete(dataset.classes, dataset.labels[labeled])):
        raise FewLabelError(
            f"No labeled picture of {listed(lost)} could be read. "
            "Check that the files exist and open, or label other pictures."
        )
    return labeled


def _pool(
    labeled: np.ndarray, unlabeled: np.ndarray, fingerprints: np.ndarray, classes: int, seed: int
) -> np.ndarray:
    """Unlabeled rows to learn from. Copies are left out: they would be each other's neighbors."""
    rows = unlabeled[~np.isin(fingerprints[unlabeled], fingerprints[labeled])]
    rows = rows[np.unique(fingerprints[rows], return_index=True)[1]]
    most = min(MOST_POOL_ROWS, _MOST_POOL_SCORES // classes)
    return np.sort(np.random.default_rng(seed).permutation(np.sort(rows))[:most])


def _blend(candidates: list[Candidate], validation: CrossValidation) -> Blend:
    return Blend(
        [candidate.view for candidate in candidates],
        [candidate.scorer for candidate in candidates],
        validation.mixer(candidates),
        unseen_share(validation.counts) if validation.is_possible else 0.0,
    )


def _assess(
    lineup: Lineup, validation: CrossValidation, held_out: HeldOut, differs: np.ndarray
) -> Assessment:
    if not validation.is_possible:
        note = (
            "Too few labels can be held out for checking. Most classes need two or more labeled "
            "rows that are neither duplicates nor of one group."
        )
        return Assessment("none", notes=[note])
    predicted = validation.predictions(lineup.own)
    if not lineup.baseline:
        return held_out.assess(predicted, None, 0.0)
    most_disagreement = wilson(float(differs.mean()), len(differs))[1]
    return held_out.assess(predicted, validation.predictions(lineup.baseline), most_disagreement)


def _scores(
    candidates: list[Candidate], blend: Blend, validation: CrossValidation, held_out: HeldOut
) -> list[CandidateScore]:
    def accuracy(candidate: Candidate) -> Estimate:
        if not validation.is_possible:
            return Estimate()
        return held_out.accuracy(validation.predictions([candidate]))

    return [
        CandidateScore(candidate.name, candidate.uses_pool, float(weight), accuracy(candidate))
        for candidate, weight in zip(candidates, blend.mixer.weights, strict=True)
    ]
