"""S4L (Zhai et al., 2019): a second output layer predicts how a picture was turned."""

from dataclasses import dataclass

from torch import Tensor, nn

from fewlabel.core.errors import FewLabelError
from fewlabel.core.settings import setting
from fewlabel.methods.trained.base import Regularizer
from fewlabel.methods.trained.losses import cross_entropy
from fewlabel.nn.augment.images import quarter_turns
from fewlabel.nn.networks.base import Embedded
from fewlabel.nn.networks.transforms import ImageTransform
from fewlabel.nn.training import Memory, Step, Terms, TrainData, Trainer


@dataclass
class S4L(Regularizer):
    """S4L with rotation prediction, for square pictures.

    A second output layer learns by how many quarter turns a picture was rotated, which needs no
    label.

    References
    ----------
    Zhai et al. (2019). S4L: Self-Supervised Semi-Supervised Learning.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import S4L
    >>> model = FewLabelClassifier(S4L(weight=0.5))
    >>> model.fit(images, y)  # doctest: +SKIP
    """

    name = "s4l"
    suits = "Pictures that have an upright."

    ramp_up: float = setting(0.0, "share of the run over which the unlabeled loss ramps up", 0, 1)
    classify_turned: bool = setting(False, "also classify rotated pictures; not for digits")

    def check_network(self, trainer: Trainer) -> None:
        super().check_network(trainer)
        spec = trainer.spec(self)
        transform = spec.feed
        if not (isinstance(transform, ImageTransform) and transform.height == transform.width):
            raise FewLabelError(
                f"s4l learns by turning square pictures, but {spec.label} does not get any "
                "here. Use it on images with a network such as convnet-small, or choose vat."
            )

    def memory(self, data: TrainData) -> Memory:
        return {"turns": rotation_head(data)}

    def loss(self, step: Step) -> Terms:
        every = self.classify_turned
        labeled, labeled_turns = quarter_turns(step.labeled, every)
        unlabeled, unlabeled_turns = quarter_turns(step.unlabeled, every)
        views = [
            step.weak(labeled),
            step.weak(unlabeled),
            *([] if every else [step.labeled_view()]),
        ]
        features = _features(step, *views)
        logits = step.network.head(features[0] if every else features[2])
        rotation = sum(
            cross_entropy(step.memory.turns(part), turns).mean() / 2
            for part, turns in zip(features, (labeled_turns, unlabeled_turns), strict=False)
        )
        return {
            "labeled": cross_entropy(logits, step.labels.repeat(4 if every else 1)).mean(),
            "rotation": self.weighted(step) * rotation,
        }


def rotation_head(data: TrainData) -> nn.Module:
    """Build the output layer that tells the four rotations apart."""
    return nn.Linear(data.network.width, 4)


def rotation_loss(step: Step, pictures: Tensor) -> Tensor:
    """Return the loss of predicting how each picture was rotated."""
    turned, turns = quarter_turns(pictures, every=False)
    with step.network.frozen_batch_norm():
        (features,) = _features(step, step.weak(turned))
    return cross_entropy(step.memory.turns(features), turns).mean()


def _features(step: Step, *views: Embedded) -> tuple[Tensor, ...]:
    with step.autocast():
        features = step.network.features(Embedded.joined(views))
    return features.float().split([len(view) for view in views])
