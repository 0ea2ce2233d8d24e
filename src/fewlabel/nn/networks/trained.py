"""A trained network as a model holds it: an encoder whose features include the class scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewlabel.core import processes, progress
from fewlabel.core.stored import stored
from fewlabel.data import Inputs
from fewlabel.encoders import FeatureBlock
from fewlabel.nn.networks.spec import NetworkSpec
from fewlabel.nn.networks.transforms import VectorTransform

FEATURES, SCORES = range(2)  # its blocks

_ROWS_READ_AT_ONCE = 2048


@stored("trained-network")
@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    """A trained network as a model stores it, in the role of an encoder.

    `blueprint` is its `NetworkSpec`, under the name that the model format gives it.
    """

    blueprint: NetworkSpec
    snapshots: list[dict[str, np.ndarray]]  # weights; the probabilities of several are averaged

    @property
    def label(self) -> str:
        """The network, and any encoders under it, as reports name them."""
        feed = self.blueprint.feed
        if isinstance(feed, VectorTransform):
            return f"{self.blueprint.label} on {' and '.join(e.label for e in feed.encoders)}"
        return self.blueprint.label

    @cached_property
    def networks(self) -> list[Any]:
        """The torch modules, in evaluation mode."""
        from fewlabel.nn.networks.inference import restored

        return [restored(self.blueprint, weights) for weights in self.snapshots]

    def outputs(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the last layer's input and the log probabilities, for transformed rows."""
        from fewlabel.nn.networks.inference import outputs

        parts = np.array_split(rows, min(processes.count(), len(rows)))
        found = processes.shared(lambda some: outputs(self.networks, some), parts)
        features, scores = (np.vstack(part) for part in zip(*found, strict=True))
        return features, scores

    def encode(self, inputs: Inputs) -> list[FeatureBlock]:
        """Return two blocks for the rows: their FEATURES and their class SCORES."""
        parts = []
        with progress.bar(f"Running {self.blueprint.label}", len(inputs)) as advance:
            for start in range(0, len(inputs), _ROWS_READ_AT_ONCE):
                some = np.arange(start, min(start + _ROWS_READ_AT_ONCE, len(inputs)))
                with progress.hidden():
                    fed = self.blueprint.feed.read(inputs.take(some))
                features, scores = self.outputs(fed.rows)
                features[~np.broadcast_to(fed.readable, len(some))] = np.nan
                parts.append((features, scores))
                advance(len(some))
        features, scores = (np.vstack(part) for part in zip(*parts, strict=True))
        return [
            FeatureBlock("features", "embedding", features),
            FeatureBlock("scores", "columns", scores),
        ]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "networks"}
