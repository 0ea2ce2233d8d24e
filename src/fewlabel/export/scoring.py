"""What a model computes from its blocks, for a graph's Values and for torch's tensors alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.encoders import Preprocessor, scaling
from fewlabel.export.values import joined
from fewlabel.methods.features.svm import KernelScorer
from fewlabel.methods.features.trees import Forest
from fewlabel.model import novelty
from fewlabel.model.model import Model, StackedModel
from fewlabel.model.scorers import base as scorers
from fewlabel.model.scorers.maps import GaussianKernel, Projection
from fewlabel.model.scorers.neighbors import NeighborVote


class Scoring:
    """`kept` gives, for a block of counts that comes with only some of its columns, which."""

    def __init__(self, blocks: Sequence[Any], kept: Mapping[int, np.ndarray] | None = None) -> None:
        self.blocks, self.kept = blocks, kept or {}
        self._known: dict[tuple[Preprocessor, Any], Any] = {}

    def predictions(self, model: Model) -> tuple[Any, Any]:
        """The probabilities and the novelty, as `Model.of_viewed` gives them."""
        chances = self.probabilities(model.blend)
        strange, outlier = (part.double() for part in self._novelty(model.novelty))
        if model.doubts_novel:
            if isinstance(model.novelty, novelty.Novelty):
                score, (knots, heights) = strange.where(strange > 1, outlier), novelty.CEILING
                slopes = np.diff(heights) / np.diff(knots)
                steps = zip(knots, knots[1:], slopes, strict=False)
                ceiling = sum((score.clamp(a, b) - a) * float(slope) for a, b, slope in steps) + 1
                neutral = 1 / len(model.class_values)
                lead = (chances.amax(1, True) - neutral) / (1 - neutral)
                trust = ceiling / lead.maximum(ceiling)
            else:
                trust = (novelty.TRUST_IN_NOVEL / strange.clamp(1, 10)).where(strange > 1, 1.0)
            chances = trust * chances + (1 - trust) * _neutral(chances, model.blend)
        return chances, strange

    def probabilities(self, blend: StackedModel) -> Any:
        mixer = blend.mixer
        mixed: Any = 1e-30
        members = zip(blend.views, blend.scorers, mixer.slopes, mixer.weights, strict=True)
        for view, scorer, slope, weight in members:
            scores = self.of(view, scorer).double()
            logits = scores * float(slope) + scores.new_tensor(np.log(mixer.prior))
            mixed = logits.softmax(1) * float(weight) + mixed
        mixed = (mixed.log() * mixer.sharpness + mixed.new_tensor(np.log(mixer.tilt))).softmax(1)
        return mixed * (1 - blend.unseen) + _neutral(mixed, blend) * blend.unseen

    def of(self, view: Preprocessor, part: Any = None) -> Any:
        """What a scorer or a map makes of the rows in this view. With none, the view itself."""
        if (view, part) not in self._known:
            self._known[view, part] = self._computed(view, part)
        return self._known[view, part]

    def _computed(self, view: Preprocessor, part: Any) -> Any:
        match part:
            case None:
                pairs = zip(view.blocks, view.scalers, strict=True)
                return joined([self._scaled(*pair) for pair in pairs]) / len(view.blocks) ** 0.5
            case Projection():
                x = self.of(view, part.source)
                x = (x - x.new_tensor(part.center)) @ x.new_tensor(part.matrix)
                return unit(x) if part.to_sphere else x
            case GaussianKernel():
                x = self.of(view)
                squared = (x * x).sum(1, True) + 2 * _farness(x, x.new_tensor(part.landmarks))
                return (squared.clamp(min=0) * -part.gamma).exp()
            case NeighborVote():
                return _vote(self.of(view, part.source), part)
            case Forest():
                return _votes_of_trees(self.of(view), part)
            case KernelScorer():
                x = self.of(view, part.kernel)
                return x @ x.new_tensor(part.weights)
            case scorers.LinearScorer():
                x = self.of(view, part.source)
                return x @ x.new_tensor(part.weights) + x.new_tensor(part.bias)
            case scorers.VoteScorer():
                weights, indices = self.of(view, part.vote)
                return (weights.new_tensor(part.values)[indices] * weights.unsqueeze(2)).sum(1)
            case scorers.LogScorer():
                return (self.of(view, part.shares) + part.floor).log()
            case scorers.SoftmaxScorer():
                return self.of(view, part.scorer).softmax(1)
            case scorers.SumScorer():
                terms = zip(part.parts, part.weights, strict=True)
                return sum(self.of(view, each) * float(weight) for each, weight in terms)
        raise FewLabelError(
            f"This needs a model of fewlabel's own parts, and {type(part).__name__} is none. Fit a "
            "copy of it with --method distillation --set teacher=RUN, and use that."
        )

    def _scaled(self, index: int, scaler: scaling.Scaler) -> Any:
        x = self.blocks[index]
        match scaler:
            case scaling.EmbeddingScaler():
                return unit((x - x.new_tensor(scaler.center)).float())
            case scaling.ColumnScaler() if len(scaler.columns) == 0:
                return x.narrow(1, 0, 1).eq(0).float() * 0
            case scaling.ColumnScaler():
                x = _columns(x, scaler.columns).double()
                x = without_gaps((x - x.new_tensor(scaler.center)) / x.new_tensor(scaler.spread))
                x = x.clamp(-1e100, 1e100)
                return (x / (1 + x * x / scaling.CLIP**2).sqrt() / scaler.length).float()
            case scaling.CountScaler():
                kept, columns = self.kept.get(index), scaler.columns
                x = _columns(x, columns if kept is None else kept.searchsorted(columns))
                x = without_gaps(x).float()
                x = unit(unit(x * x.new_tensor(scaler.rarity)) @ x.new_tensor(scaler.topics))
                return unit(x - x.new_tensor(scaler.center))
        return x

    def _novelty(self, part: novelty.Novelty | novelty.NeighborNovelty) -> Any:
        x = self.of(part.view)
        if isinstance(part, novelty.Novelty):
            found = part.outliers
            distance = _nearest(x, found.centers, 1)[0]
            stray = (distance - found.usual).clamp(min=0) / (found.limit - found.usual)
        else:
            stray = _nearest(x, part.reference, novelty.NEIGHBORS)[0].amax(1, True) / part.limit
        if (foreign := part.foreignness) is None:
            return stray, stray
        far = (_nearest(x, foreign.labeled, 1)[0] + foreign.offset).log() * foreign.weight
        remote = (far - self.of(part.view, foreign.flow) - foreign.limit).clamp(max=50).exp()
        return remote.maximum(stray.where(stray > 1, 0.0)), stray


def _neutral(like: Any, blend: StackedModel) -> Any:
    return like.new_tensor(1 / blend.weights / (1 / blend.weights).sum())


def unit(x: Any) -> Any:
    return x / (x * x).sum(1, True).clamp(min=1e-24).sqrt()


def without_gaps(x: Any) -> Any:
    return x.where(x.eq(x), 0.0)


def _whole(like: Any, numbers: np.ndarray) -> Any:
    return like.new_tensor(0).long().new_tensor(numbers)


def _columns(x: Any, columns: np.ndarray) -> Any:
    return x.index_select(1, _whole(x, columns))


def _farness(x: Any, points: Any) -> Any:
    """Half the squared distance to each point, less the row's own part."""
    return (points * points).sum(1) / 2 - x @ points.permute(1, 0)


def _nearest(x: Any, among: np.ndarray, count: int) -> tuple[Any, Any]:
    points = x.new_tensor(among)
    indices = _farness(x, points).topk(min(count, len(among)), largest=False)[1]
    steps = points[indices] - x.unsqueeze(1)
    return (steps * steps).sum(2).clamp(min=1e-20).sqrt(), indices


def _vote(x: Any, vote: NeighborVote) -> tuple[Any, Any]:
    distances, indices = _nearest(x, vote.points, vote.count + 1)
    closeness = distances.amax(1, True) - distances
    others = closeness.narrow(1, 1, min(vote.count, len(vote.points) - 1))
    first = closeness.narrow(1, 0, 1).minimum(others.narrow(1, 0, 1) * 2 + 1e-3)
    closeness = joined([first, others])
    weights = closeness * closeness
    weights = weights + (weights.sum(1, True) < 1e-12).float()
    return weights / weights.sum(1, True), indices


def _votes_of_trees(x: Any, forest: Forest) -> Any:
    """All trees go down a level at a time, and a leaf leads to itself."""
    nodes = np.arange(len(forest.children))
    is_branch = forest.children.min(axis=1) > nodes
    children = _whole(x, np.where(is_branch[:, None], forest.children, nodes[:, None]).ravel())
    feature, threshold = _whole(x, forest.feature * is_branch), x.new_tensor(forest.threshold)
    node, level = x.narrow(1, 0, 1).long() * 0 + _whole(x, forest.roots), forest.roots
    while len(level := level[is_branch[level]]):
        node = children[node * 2 + (x.gather(1, feature[node]) > threshold[node]).long()]
        level = np.unique(forest.children[level])
    votes = _whole(x, forest.vote)[node].unsqueeze(2)
    return votes.eq(_whole(x, np.arange(forest.classes))).float().mean(1)
