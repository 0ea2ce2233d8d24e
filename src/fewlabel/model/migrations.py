"""Rebuilds the records of format 1 that today's classes do not read as they are."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from fewlabel.core.stored import stored
from fewlabel.model.model import Model
from fewlabel.model.novelty import NeighborNovelty
from fewlabel.model.stacked import StackedModel


@stored("blend")
class _Blend(SimpleNamespace):
    """Has `views`, `scorers`, `mixer` and `unseen`."""


@stored("novelty")
class _Novelty(SimpleNamespace):
    """Has `view`, `reference`, `limit` and `foreignness`."""


@stored("model")
class _Model:
    """Stands for a `Model` whose predictor is its blend with its novelty."""

    def __new__(  # type: ignore[misc]
        cls, blend: _Blend, novelty: _Novelty, doubts_novel: bool, **others: Any
    ) -> Model:
        predictor = StackedModel(
            blend.views,
            blend.scorers,
            blend.mixer,
            np.ones(len(others["class_values"])),
            blend.unseen,
            NeighborNovelty(novelty.view, novelty.reference, novelty.limit, doubts_novel),
            novelty.foreignness,
        )
        return Model(predictor=predictor, **others)
