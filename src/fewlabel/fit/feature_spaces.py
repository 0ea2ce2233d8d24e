"""Lays encoded rows out for the methods: in views, with and without the pool."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from fewlabel.core.errors import FewLabelError
from fewlabel.core.matrices import unit_rows
from fewlabel.data import Inputs
from fewlabel.encoders import Encoder, FeatureBlock, FeatureStore, Preprocessor, fit_preprocessors
from fewlabel.encoders.block import stacked_blocks
from fewlabel.encoders.text import TextEncoder
from fewlabel.methods.base import Problem
from fewlabel.methods.geometry.space import Space
from fewlabel.methods.names import NamedProblem
from fewlabel.model.feature_cache import FeatureCache
from fewlabel.model.model import ViewCache

# A bare name lies far from whole sentences, so it is put into some as well.
_PHRASES = ("{}", "This text is about {}.", "It is {}.")


@dataclass(frozen=True)
class Names:
    """The classes' wordings, encoded like rows."""

    blocks: dict[str, FeatureBlock]  # by name; a row for each class
    worded: np.ndarray  # a mask of the classes that have a wording

    @classmethod
    def encoded(cls, wordings: Sequence[str], encoders: Sequence[Encoder]) -> "Names | None":
        worded = np.array([bool(wording) for wording in wordings], dtype=bool)
        readers = [encoder for encoder in encoders if isinstance(encoder, TextEncoder)]
        if worded.sum() < 2 or not readers:
            return None
        blocks = {}
        for encoder in readers:
            phrased = (Inputs.of_texts([p.format(w) for w in wordings]) for p in _PHRASES)
            first, *others = (encoder.encode(inputs)[0] for inputs in phrased)
            mean = sum((other.values for other in others), first.values) / len(_PHRASES)
            blocks[first.name] = replace(first, values=mean)
        return cls(blocks, worded)

    def below(self, block: FeatureBlock) -> FeatureBlock:
        """The block with the names as further rows."""
        return stacked_blocks([block, replace(block, values=self.of(block))])

    def of(self, block: FeatureBlock) -> np.ndarray | sparse.csr_array:
        """The names' values in the block's columns, which a pair of texts has twice."""
        if block.name not in self.blocks:
            zeros = sparse.csr_array((len(self.worded), block.values.shape[1]), dtype=np.float32)
            return zeros.toarray() if isinstance(block.values, np.ndarray) else zeros
        values = self.blocks[block.name].values
        copies = [values] * (block.values.shape[1] // values.shape[1])
        return np.hstack(copies) if isinstance(values, np.ndarray) else sparse.hstack(copies, "csr")

    def directions(self, view: Preprocessor, blocks: Sequence[FeatureBlock]) -> np.ndarray | None:
        """From the mean name to each. What all names share says nothing about a class."""
        vectors = view.vectors([replace(block, values=self.of(block)) for block in blocks])
        centered = (vectors - vectors[self.worded].mean(axis=0)) * self.worded[:, None]
        return unit_rows(centered).astype(np.float32) if abs(centered).max() > 1e-6 else None


@dataclass(frozen=True)
class FeatureSpace:
    """The labeled rows come first in the space. `probe` is a sample of the unlabeled rows."""

    view: Preprocessor
    space: Space
    probe: FeatureCache
    directions: np.ndarray | None  # of the classes' names
    has_time: bool
    open_set: bool

    def problem(
        self, labeled: np.ndarray, labels: np.ndarray, fair: np.ndarray, lacking: np.ndarray
    ) -> tuple[np.ndarray, Problem | NamedProblem]:
        """The classes that these labels and the names can teach, and the problem of just those."""
        classes = np.union1d(labels, lacking)
        renumbered = classes.searchsorted(labels)
        if self.directions is None:
            return classes, Problem(self.space, labeled, renumbered, self.open_set)
        return classes, NamedProblem(
            self.space, labeled, renumbered, self.directions[classes], fair, self.open_set
        )


def lay_out(
    encoded: FeatureStore,
    rows: np.ndarray,
    probe: np.ndarray,
    names: Names | None,
    lacking: np.ndarray,
    seed: int,
    open_set: bool = False,
) -> list[FeatureSpace]:
    """A ground for each view of these rows, the view of all blocks first."""
    part, probed = encoded.take(rows), ViewCache(encoded.take(probe))
    scaled_by = part
    if names is not None and len(lacking) and len(rows) < len(names.worded):
        scaled_by = part = [names.below(block) for block in part]  # too few rows to scale by
    elif names is not None:  # Counts keep only the terms that they are scaled by.
        scaled_by = [names.below(block) if block.form == "counts" else block for block in part]
    grounds = []
    for view in fit_preprocessors(scaled_by, seed):
        directions = names.directions(view, encoded.blocks) if names else None
        if directions is not None or len(lacking) == 0:
            space, has_time = (
                Space(view.vectors(part), seed),
                any(part[i].is_time for i in view.blocks),
            )
            grounds.append(FeatureSpace(view, space, probed[view], directions, has_time, open_set))
    if not grounds:
        raise FewLabelError("The encoder cannot tell the classes' names apart. Describe each.")
    return grounds


def timeless(grounds: list[FeatureSpace]) -> list[FeatureSpace]:
    """Those without dates, the widest first. A graph along time would only link rows by age."""
    return [ground for ground in grounds if not ground.has_time] or grounds
