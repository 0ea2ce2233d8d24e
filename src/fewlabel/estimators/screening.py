"""Lays out the pool, without the rows that evidently belong to no labeled class."""

from dataclasses import dataclass, replace

import numpy as np

from fewlabel.encoders import Encoded
from fewlabel.estimators.cross_validation import CrossValidation
from fewlabel.estimators.foreign import Foreignness
from fewlabel.estimators.grounds import Ground, Names, lay_out
from fewlabel.estimators.novelty import Novelty
from fewlabel.estimators.training_rows import TrainingRows


@dataclass(frozen=True)
class Screened:
    rows: TrainingRows
    grounds: list[Ground]  # on its labeled rows and pool
    novelty: Novelty
    left_out: int


def screen_pool(
    encoded: Encoded,
    rows: TrainingRows,
    names: Names | None,
    validation: CrossValidation,
    may_leave_out: bool,
    seed: int,
) -> Screened:
    def grounds_of(rows: TrainingRows) -> list[Ground]:
        known = np.r_[rows.labeled, rows.pool]
        return lay_out(encoded, known, rows.probe, names, validation.lacking, seed)

    grounds, foreignness = grounds_of(rows), None
    main = grounds[0]
    # Without labels for a class, nothing says where its rows lie.
    if validation.is_possible and len(validation.lacking) == 0:
        foreignness = Foreignness.fit(main.space, validation.labels, validation.folds, rows.fair)
    novelty = Novelty.fit(main.view, main.space, foreignness)
    if not (foreignness and foreignness.is_evident and may_leave_out):
        return Screened(rows, grounds, novelty, 0)
    pool = rows.pool[foreignness.scores(main.space.rows)[len(rows.labeled) :] <= 1]
    probe = rows.probe[foreignness.scores(main.probe) <= 1]
    kept = replace(rows, pool=pool, probe=probe)
    return Screened(kept, grounds_of(kept), novelty, len(rows.pool) - len(pool))
