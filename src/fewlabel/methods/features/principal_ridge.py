"""Ridge regression that leans on the directions in which the pool varies most."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.matrices import typical_length
from fewlabel.methods.base import FeatureMethod, Problem, setting
from fewlabel.methods.geometry.scorers import LinearScorer


@dataclass
class PrincipalRidge(FeatureMethod):
    name = "principal-ridge"
    suits = "Classes that differ along a main direction but form no clusters, such as sentiment."
    uses_pool = True

    lean: float = setting(1.0, "power of its spread by which each direction is stretched", high=4)
    penalty: float = setting(0.3, "strength of the ridge penalty", low=1e-6)

    def fit(self, problem: Problem) -> LinearScorer:
        components = problem.space.components(0.0)
        spreads = problem.space.rows.through(components).std(axis=0).astype(np.float64)
        stretch = spreads**self.lean
        stretch /= typical_length((stretch * spreads)[None])
        features = problem.space.rows.through(components)[problem.labeled] * stretch
        # Centered between the classes, which the pool's mean is not if they differ in size.
        center = np.average(features, axis=0, weights=problem.balance)
        weighted = (features - center).T * problem.balance
        system = weighted @ (features - center) + self.penalty * np.eye(len(center))
        weights = np.linalg.solve(system, weighted @ problem.targets)
        return LinearScorer(components, stretch[:, None] * weights, -center @ weights)
