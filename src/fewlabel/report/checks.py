"""What deserves a person's look: doubtful labels, and groups of rows that fit no class."""

from collections.abc import Callable

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.evaluation.acquisition import clusters_of
from fewlabel.evaluation.label_issues import LabelIssue
from fewlabel.report.examples import first_distinct, shown_form
from fewlabel.report.facts import Facts
from fewlabel.report.predictions import Predictions

MOST_SHOWN = 30  # Further rows are listed without their text or picture.
_MOST_GROUPS, _SMALLEST_GROUP, _MOST_CLUSTERED = 8, 10, 5000
_EXAMPLES = 3


def doubt_facts(dataset: Dataset, doubts: list[LabelIssue], conflicts: list[np.ndarray]) -> Facts:
    """Labels that may be wrong, and equal rows with different labels."""

    def shown(place: int, row: int) -> Facts:
        text, picture = shown_form(dataset.inputs, row) if place < MOST_SHOWN else (None, None)
        return {"text": text, "picture": picture}

    return {
        "doubtful": [
            {"row": each.row, "given": each.given, "predicted": each.predicted}
            | {"confidence": round(float(each.confidence), 4)}
            | shown(place, each.row)
            for place, each in enumerate(doubts)
        ],
        "conflicts": [
            {"rows": rows.tolist(), "given": dataset.disputed(rows).tolist()}
            | shown(place, rows[0])
            for place, rows in enumerate(conflicts)
        ],
    }


def novel_facts(
    dataset: Dataset,
    predictions: Predictions,
    novelty: np.ndarray,
    vectors: Callable[[np.ndarray], np.ndarray],
    seed: int,
) -> Facts:
    """The number of novel unlabeled rows, and their clusters with typical examples."""
    pool = predictions.pool
    novel = pool[(novelty[pool] > 1) | np.isin(pool, dataset.foreign)]
    some, groups = novel[:: 1 + len(novel) // _MOST_CLUSTERED], []
    if len(some) >= _SMALLEST_GROUP:
        count = int(np.clip(np.sqrt(len(some) / 25), 1, _MOST_GROUPS))
        groups = [
            {
                "rows": round(len(members) * len(novel) / len(some)),
                "examples": first_distinct(dataset.inputs, predictions, some[members], _EXAMPLES),
            }
            for members in clusters_of(np.nan_to_num(vectors(some)), count, seed)
            if len(members) >= _SMALLEST_GROUP
        ]
    return {"rows": len(novel), "groups": groups}
